"""The challenge app: registration, submissions and leaderboards."""
