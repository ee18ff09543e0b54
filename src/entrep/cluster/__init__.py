"""Index on many machines."""
