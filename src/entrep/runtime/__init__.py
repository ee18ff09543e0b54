"""Run a model folder."""
