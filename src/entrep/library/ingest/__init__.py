"""Bring files into a library: list them, read their records, encode them, store them."""
