"""Turn a dataset into a model folder. The only package that imports torch."""
