"""Shortlist other views of a frame, or cases like it."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from entrep.library.filters import Filter, matching
from entrep.library.shelf import Shelf
from entrep.library.shortlists.parts import (
    ROWS_AT_ONCE,
    SPARE,
    Near,
    Scope,
    Shortlist,
    best_of,
    exactly,
    joined,
    nearest_in,
    sieve_of,
)
from entrep.runtime.by_image import evidence_of_cases, same_patient
from entrep.runtime.gallery import Vectors
from entrep.search.order import best

_ROUGH, _ROUGH_PATIENTS_A_HIT, _CASES_A_HIT = 2000, 8, 3
_MARGIN, _FAR = 0.25, 0.5
_SOME_SHORTFALL, _GREAT_SHORTFALL = 0.3, 1.5


def for_view(shelf: Shelf, query: Vectors, k: int, scope: Scope) -> Shortlist:
    if not shelf.large:
        return Shortlist(shelf.images, scope.allowed.copy())
    spare = SPARE * (3 if shelf.engine.heads.ranking.gate else 1)
    rows, _ = nearest_in(shelf, "image", query.image, k + spare, scope, _MARGIN)
    return exactly(shelf, shelf.images, "image", rows)


def _case_scores(
    shelf: Shelf, query: Vectors, frames: Vectors, cosines: np.ndarray | None = None
) -> np.ndarray:
    """Without cosines, score by the region and the findings alone."""
    heads, near = shelf.engine.heads, np.zeros(len(frames.evidence)) if cosines is None else cosines
    # A vector of one value times 1 is that value, so the usual formulas take the rough cosines as they are.
    evidence = evidence_of_cases(
        heads, replace(frames, image=near[:, None]), replace(query, image=np.ones(1))
    )
    return np.einsum("k,kn->n", heads.ranking.cases, evidence)


def _lookalikes(shelf: Shelf, query: Vectors) -> np.ndarray:
    """Return the patients who may be the query's own, also by frames that a filter hides."""
    sieve = sieve_of(shelf, "image", Scope(Filter(), matching(shelf, Filter())))
    ids = shelf.index("image").above(query.image, shelf.engine.heads.ranking.same_patient, sieve)
    patients = shelf.columns["patient"].codes[shelf.rows_by_id[ids]]
    return patients[patients > 0]


def _roughly_alike(
    shelf: Shelf, query: Vectors, group: int, lookalikes: np.ndarray, *found: Near
) -> tuple[np.ndarray, np.ndarray]:
    """Rank other patients' frames by the index's own cosines. Also return the first of each patient."""
    rows, cosines = joined(found)
    patients, limit = shelf.columns["patient"].codes[rows], shelf.engine.heads.ranking.same_patient
    others = ~same_patient(cosines, patients, group, limit) & ~np.isin(patients, lookalikes)
    order = best(_case_scores(shelf, query, shelf.vectors.row(rows), cosines), None, others)
    groups = np.where(patients[order] > 0, patients[order], -1 - np.arange(len(order)))
    return rows[order], rows[order[np.sort(np.unique(groups, return_index=True)[1])]]


def _shortfall(shelf: Shelf, query: Vectors, rows: np.ndarray) -> float:
    """Return how much worse these frames' regions and findings suit the query than its own do."""
    own = _case_scores(shelf, query, replace(query, evidence=query.evidence[None]))[0]
    return float(own - _case_scores(shelf, query, shelf.vectors.row(rows)).mean()) if len(rows) else 0


def _most_alike(shelf: Shelf, query: Vectors, scope: Scope, count: int) -> Scope:
    """Go by the query's likely regions and findings alone, so that the result serves other queries too."""
    concepts = shelf.engine.heads.concepts
    chances = query.evidence[: concepts.regions]
    region = (likely := chances >= chances.max() / 2) / likely.sum()
    plain = replace(query, evidence=np.r_[region, concepts.learnt(query.evidence) > 0.5].astype(np.float32))
    key = "alike", plain.evidence.tobytes()
    return best_of(shelf, scope, key, count, lambda rows: _case_scores(shelf, plain, shelf.vectors.row(rows)))


def for_cases(shelf: Shelf, query: Vectors, group: int, k: int, scope: Scope) -> Iterator[Shortlist]:
    """Give ever longer lists, since frames that look like one patient's make only one case between them.

    Like cases go by findings too, and leave out the very nearest frames, so many more are looked at.
    """
    if not shelf.large:
        yield Shortlist(shelf.images, scope.allowed.copy())
        return
    count, taken = _ROUGH, _CASES_A_HIT * k
    nearest = partial(nearest_in, shelf, "image", query.image)
    lookalikes = np.zeros(0, int) if group or scope.key == Filter() else _lookalikes(shelf, query)
    rank = partial(_roughly_alike, shelf, query, group, lookalikes)
    while True:
        rows, cosines = near = nearest(count, scope)
        ranked, firsts = rank(near)
        if not (whole := len(rows) < count):
            if (shortfall := _shortfall(shelf, query, firsts[:k])) > _SOME_SHORTFALL:
                # The more that findings decide, the fewer frames can make up for theirs by nearness.
                more = count // 4 if shortfall > _GREAT_SHORTFALL else 2 * count
                ranked, firsts = rank(near, nearest(more, _most_alike(shelf, query, scope, more)))
            elif cosines[0] < _FAR:
                ranked, firsts = rank(nearest(count, scope, _MARGIN))
        if whole or len(firsts) >= _ROUGH_PATIENTS_A_HIT * k:
            yield exactly(shelf, shelf.images, "image", np.r_[ranked[:taken], firsts[:taken]])
            if (whole and taken >= len(firsts)) or (taken := 4 * taken) > ROWS_AT_ONCE:
                return
        count *= 1 if whole else 4
