"""Candidate generation by image: shortlist other views of a frame, or cases like it."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from entrep.library.query.candidates.scopes import (
    SPARE,
    Candidates,
    Neighbours,
    Scope,
    rough,
    scope_of,
    union,
)
from entrep.library.query.filters import Filter
from entrep.library.query.snapshot import LibrarySnapshot
from entrep.model.heads.outputs import FrameVectors, HeadOutputs
from entrep.retrieval.by_image import case_scores_without_image, same_patient

_SHORTLIST, _PATIENTS_PER_HIT, _CASES_PER_HIT = 1000, 4, 3
_MAX_LOOKALIKES, _MAX_RERANKED = 300, 50_000
_MARGIN, _LOW_COSINE = 0.25, 0.5
_MAX_SHORTFALL = 0.3


def for_view(snapshot: LibrarySnapshot, query: FrameVectors, k: int, scope: Scope) -> Candidates:
    if not snapshot.large:
        return Candidates(snapshot.images, scope.allowed.copy())
    spare = SPARE * (3 if snapshot.engine.heads.ranking.gate else 1)
    rows, _ = scope.nearest(snapshot, "image", query.image, k + spare, _MARGIN)
    return Candidates.exact(snapshot, snapshot.images, "image", rows)


def _lookalikes(snapshot: LibrarySnapshot, query: FrameVectors) -> np.ndarray:
    """Return the patients who may be the query's own, also by frames that a filter hides."""
    rows, cosines = scope_of(snapshot, Filter()).nearest(snapshot, "image", query.image, _MAX_LOOKALIKES)
    patients = snapshot.columns["patient"].codes[rows[cosines > snapshot.engine.heads.ranking.same_patient]]
    return patients[patients > 0]


def _rank_approximately(
    snapshot: LibrarySnapshot, query: FrameVectors, group: int, lookalikes: np.ndarray, *lists: Neighbours
) -> tuple[np.ndarray, np.ndarray]:
    """Rank other patients' frames by approximate cosines. Also return the first of each patient."""
    (rows, cosines), heads = union(lists), snapshot.engine.heads
    patients = snapshot.columns["patient"].codes[rows]
    own = same_patient(cosines, patients, group, heads.ranking.same_patient) | np.isin(patients, lookalikes)
    scores = case_scores_without_image(heads, snapshot.vectors.outputs[rows], query.outputs)
    order = np.argsort(-scores - heads.ranking.cases[0] * cosines)
    order = order[~own[order]]
    groups = np.where(patients[order] > 0, patients[order], -1 - np.arange(len(order)))
    return rows[order], rows[order[np.sort(np.unique(groups, return_index=True)[1])]]


def _shortfall(snapshot: LibrarySnapshot, query: HeadOutputs, rows: np.ndarray) -> float:
    """Return how much worse these frames' regions and findings suit the query than its own do."""
    values = np.vstack([query.values, snapshot.vectors.outputs.values[rows]])
    scores = case_scores_without_image(snapshot.engine.heads, replace(query, values=values), query)
    return float(scores[0] - scores[1:].mean()) if len(rows) else 0


def suitability(snapshot: LibrarySnapshot, query: HeadOutputs) -> np.ndarray:
    """Score every frame roughly by the query's likely regions and findings, to serve other queries too."""
    heads, outputs = snapshot.engine.heads, snapshot.vectors.outputs
    region = (likely := query.regions >= query.regions.max() / 2) / likely.sum()
    coarse = replace(query, values=np.r_[region, heads.concepts.learnt(query) > 0.5].astype(np.float32))
    return snapshot.cache.by_row(
        ("suitability", coarse.values.tobytes()),
        lambda rows: rough(case_scores_without_image(heads, outputs[rows], coarse)),
    )


def _well_suited(
    snapshot: LibrarySnapshot, query: FrameVectors, scope: Scope, nearest: np.ndarray
) -> Iterator[Neighbours]:
    """Yield the frames whose regions and findings suit best, unless the `nearest` hold many of them."""
    count = len(nearest) // 4
    for suited in scope.best(suitability(snapshot, query.outputs), count):
        if suited.allowed[nearest].sum() < count // 2 + SPARE:
            yield suited.nearest(snapshot, "image", query.image, 2 * count)


def for_cases(
    snapshot: LibrarySnapshot, query: FrameVectors, group: int, k: int, scope: Scope
) -> Iterator[Candidates]:
    """Yield ever longer shortlists, since frames that look like one patient's make only one case.

    Similar cases go by findings too, and leave out the very nearest frames, so many more are scored.
    """
    if not snapshot.large:
        yield Candidates(snapshot.images, scope.allowed.copy())
        return
    count, taken = _SHORTLIST, _CASES_PER_HIT * k
    lookalikes = np.zeros(0, int) if group or scope.key == Filter() else _lookalikes(snapshot, query)
    rank = partial(_rank_approximately, snapshot, query, group, lookalikes)
    while True:
        rows, cosines = neighbours = scope.nearest(snapshot, "image", query.image, count)
        ranked, firsts = rank(neighbours)
        if not (exhausted := len(rows) < count):
            if _shortfall(snapshot, query.outputs, firsts[:k]) > _MAX_SHORTFALL:
                ranked, firsts = rank(neighbours, *_well_suited(snapshot, query, scope, rows))
            elif cosines[0] < _LOW_COSINE:
                ranked, firsts = rank(scope.nearest(snapshot, "image", query.image, count, _MARGIN))
        if exhausted or len(firsts) >= _PATIENTS_PER_HIT * k:
            yield Candidates.exact(snapshot, snapshot.images, "image", np.r_[ranked[:taken], firsts[:taken]])
            if (exhausted and taken >= len(firsts)) or (taken := 4 * taken) > _MAX_RERANKED:
                return
        count *= 1 if exhausted else 4
