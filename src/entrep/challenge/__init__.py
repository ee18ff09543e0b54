"""Host a challenge: its pack, submissions and rankings. It loads no model."""
