"""A library that counts as large answers through its indexes, and must answer as a small one does."""

import numpy as np
import pytest

from entrep import Library
from entrep.heads.linear import unit
from entrep.library.library import state_of
from entrep.search.approximate import Approximate


@pytest.fixture
def large(filled, model, monkeypatch):
    monkeypatch.setattr("entrep.library.indexes.EXACT_BELOW", 10)
    with Library.open(state_of(filled).store.folder, model=model) as library:
        yield library


@pytest.mark.parametrize("filters", [{}, {"region": "throat"}, {"type": "normal"}, {"device": "none"}])
def test_hits_are_those_of_an_exact_search(filled, large, frames, filters):
    assert state_of(large).shelf().large and not state_of(filled).shelf().large
    for words in ("otitis media", "mũi, không polyp", "cholesteatoma"):
        assert large.search(words, 3, **filters) == filled.search(words, 3, **filters)
    for cases in (False, True):
        ours, exact = (own.similar(frames[0], 3, other_patients=cases, **filters) for own in (large, filled))
        assert ours == exact


@pytest.mark.parametrize("k", [1, 4, 100])
def test_similar_cases_look_further_until_they_have_enough(filled, large, frames, monkeypatch, k):
    for name, value in (("_ROUGH_CASES", 1), ("_ROUGH_PATIENTS_A_HIT", 0), ("_CASES_A_HIT", 1)):
        monkeypatch.setattr(f"entrep.library.shortlists.{name}", value)
    ours, exact = (own.similar(frames[0], k, other_patients=True) for own in (large, filled))
    assert len(ours) == len(exact) == len({hit.patient for hit in ours}) > 0


def test_a_record_that_agrees_is_found_beyond_the_nearest_frames(filled, large, monkeypatch):
    monkeypatch.setattr("entrep.library.shortlists._ROUGH", 0)
    far = filled.search("throat", len(filled))[-1].frame
    filled.correct(far, description="throat, laryngeal papilloma")
    for library in (filled, large):
        assert library.search("throat, papilloma", 1)[0].frame == far


def test_additions_removals_lessons_and_a_lost_file_need_no_rebuild(filled, large, frames, phantoms, model):
    folder, new = state_of(large).store.folder, sorted((phantoms / "train/imgs").iterdir())[:2]
    first = large.similar(frames[0], 1)[0].frame
    large.add(new[0])
    assert large.similar(new[1], 30) == filled.similar(new[1], 30)
    large.remove([first])
    [path] = folder.glob("indexes/image-*")
    assert first not in Approximate.read(path).ids()
    large.accept(large.learn().id)
    path.write_bytes(b"damaged")
    with Library.open(folder, model=model) as again:
        for library in (large, again):
            assert library.similar(frames[0], 30) == filled.similar(frames[0], 30)
            assert library.search("ear", 5) == filled.search("ear", 5)


def test_a_filter_far_from_the_query_still_gives_its_nearest():
    rng = np.random.default_rng(0)
    centres = np.repeat(rng.normal(size=(400, 32)), 50, axis=0)
    vectors = unit(centres + 0.5 * rng.normal(size=centres.shape)).astype(np.float32)
    index = Approximate.trained(vectors[::3].copy(), len(vectors))
    index.add(ids := np.arange(len(vectors)), vectors)
    for allowed in (ids, ids[::7], np.flatnonzero(unit(centres) @ vectors[0] < -0.2), ids[-3:]):
        found, _ = index.nearest(vectors[0], 30, index.sieve(allowed))
        assert set(allowed[np.argsort(-vectors[allowed] @ vectors[0])[:10]]) <= set(found) <= set(allowed)
