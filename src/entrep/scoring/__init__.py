"""The challenge's metrics and submission files."""
