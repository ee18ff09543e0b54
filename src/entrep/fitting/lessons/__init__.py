"""Refit a trained model's heads on the labels in a library."""
