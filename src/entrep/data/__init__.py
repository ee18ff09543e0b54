"""Datasets, splits and phantoms."""
