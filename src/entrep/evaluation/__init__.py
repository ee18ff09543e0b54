"""Run a model on a dataset, and score answers against one."""
