"""Fit heads from records and features, without torch."""
