import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from entrep.model.encoders import quantise_patches
from entrep.retrieval.by_image import same_region
from entrep.retrieval.fusion import fuse_by_position
from entrep.retrieval.rerank import max_sim
from entrep.retrieval.top_k import top_k


@given(st.lists(st.tuples(st.integers(-2, 2), st.booleans()), min_size=1, max_size=9), st.integers(1, 10))
def test_the_top_k_is_of_the_allowed_rows_by_score_and_then_by_row(rows, k):
    scores, allowed = map(np.array, zip(*rows, strict=True))
    expected = sorted(np.flatnonzero(allowed), key=lambda row: (-scores[row], row))[:k]
    assert top_k(scores, k, allowed).tolist() == expected


def test_fusion_joins_both_ranks_and_the_match():
    # First: 0.4·1 + 0.6·(0.6·0.8 + 0.4·0). Second: 0.4·0.8 + 0.6·(0.6·1 + 0.4·1).
    assert fuse_by_position([0.2, 0.7], 0.6) == pytest.approx([0.688, 0.92])


def test_patches_match_wherever_they_have_moved():
    patches, others = np.random.default_rng(0).normal(size=(2, 9, 64))
    assert max_sim(quantise_patches(patches), quantise_patches(5 * patches[::-1])) == pytest.approx(1)
    assert max_sim(quantise_patches(patches), quantise_patches(others)) < 0.3


def test_at_the_organs_level_open_and_closed_cords_agree():
    gallery, query = np.array([[1.0, 0, 0], [0, 0, 1]]), np.array([0.1, 0.9, 0])
    assert same_region(gallery, query).tolist() == [0.1, 0]
    assert same_region(gallery, query, [0, 1, 1]).tolist() == [0.1, 0.9]
