"""Synthetic frames with real handedness, for demos and tests."""
