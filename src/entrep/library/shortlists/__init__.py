"""Narrow a large library to the frames worth ranking exactly. A small one is ranked whole."""
