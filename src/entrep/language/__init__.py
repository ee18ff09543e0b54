"""Normalise and compare text."""
