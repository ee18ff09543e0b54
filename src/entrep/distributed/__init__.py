"""Index on many machines, with Ray."""
