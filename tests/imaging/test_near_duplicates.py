import tracemalloc

import numpy as np

from entrep.imaging.near_duplicates import near_duplicate_labels


def at_angles(degrees):
    """Two of these are near-duplicates if they lie within 5.7 degrees."""
    return np.column_stack([np.cos(np.radians(degrees)), np.sin(np.radians(degrees))]).astype(np.float32)


def test_copies_are_joined_through_others_however_far_apart_they_are_listed():
    signatures = np.zeros((1500, 2), np.float32)
    signatures[[0, 700, 1400, 1499, 3, 900]] = at_angles([0, 15, 5, 10, 90, 94])
    labels = near_duplicate_labels(signatures)
    assert np.flatnonzero(labels == labels[0]).tolist() == [0, 700, 1400, 1499]
    assert np.flatnonzero(labels == labels[3]).tolist() == [3, 900]
    assert len(set(labels)) == 1500 - 4


def test_thousands_of_copies_take_less_memory_than_their_pairs():
    near_duplicate_labels(at_angles([0, 0]))  # Its imports are not to be counted.
    tracemalloc.start()
    labels = near_duplicate_labels(at_angles([0] * 4000))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(set(labels)) == 1 and peak < 32 * 2**20
