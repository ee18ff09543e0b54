import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from entrep.search.gallery import Gallery


def test_a_query_is_left_out_by_id_even_when_it_does_not_rank_first():
    gallery = Gallery(["twin", "query", "other"], ["1", "2", "3"], np.array([[1.0, 0], [1, 0], [0, 1]]))
    assert gallery.rank(np.array([1.0, 0]), exclude="query") == [("twin", 1), ("other", 0)]


@given(st.lists(st.integers(-2, 2), min_size=1, max_size=9), st.integers(1, 10), st.randoms())
def test_the_top_k_is_by_score_and_then_by_digest_in_any_order(scores, k, random):
    ids = random.sample(range(len(scores)), len(scores))
    gallery = Gallery(ids, [str(n) for n in ids], np.array([[float(scores[n])] for n in ids]))
    assert [n for n, _ in gallery.rank(np.ones(1), k)] == sorted(ids, key=lambda n: (-scores[n], n))[:k]
