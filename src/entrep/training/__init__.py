"""Turn a dataset into a model folder."""
