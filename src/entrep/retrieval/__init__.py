"""All that ranks. A library and an evaluation call the same functions."""
