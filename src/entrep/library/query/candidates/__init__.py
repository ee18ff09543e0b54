"""Candidate generation, then exact reranking, for a large library.

The IVF index's approximate cosines give a shortlist, which `retrieval` ranks with the stored vectors. Unlike
a plain nearest-neighbour shortlist, it also takes in frames whose findings or records could outrank those.
"""
