"""Rank vectors."""
