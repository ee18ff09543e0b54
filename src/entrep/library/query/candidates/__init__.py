"""Candidate generation: narrow a large library to the frames worth ranking exactly."""
