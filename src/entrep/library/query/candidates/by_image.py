"""Shortlist other views of a frame, or cases like it."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from entrep.library.query.candidates.scopes import (
    ROWS_AT_ONCE,
    SPARE,
    Candidates,
    Near,
    Scope,
    best_of,
    exactly,
    id_filter_of,
    joined,
    nearest_in,
)
from entrep.library.query.filters import Filter, matching
from entrep.library.query.snapshot import LibrarySnapshot
from entrep.model.heads.outputs import FrameVectors
from entrep.retrieval.by_image import evidence_of_cases, same_patient
from entrep.retrieval.fusion import weighted_sum
from entrep.retrieval.top_k import top_k

_ROUGH, _ROUGH_PATIENTS_A_HIT, _CASES_A_HIT = 2000, 8, 3
_MARGIN, _FAR = 0.25, 0.5
_SOME_SHORTFALL, _GREAT_SHORTFALL = 0.3, 1.5


def for_view(snapshot: LibrarySnapshot, query: FrameVectors, k: int, scope: Scope) -> Candidates:
    if not snapshot.large:
        return Candidates(snapshot.images, scope.allowed.copy())
    spare = SPARE * (3 if snapshot.engine.heads.ranking.gate else 1)
    rows, _ = nearest_in(snapshot, "image", query.image, k + spare, scope, _MARGIN)
    return exactly(snapshot, snapshot.images, "image", rows)


def _case_scores(
    snapshot: LibrarySnapshot, query: FrameVectors, frames: FrameVectors, cosines: np.ndarray | None = None
) -> np.ndarray:
    """Without cosines, score by the region and the findings alone."""
    heads, near = snapshot.engine.heads, np.zeros(len(frames.outputs)) if cosines is None else cosines
    # A vector of one value times 1 is that value, so the usual formulas take the rough cosines as they are.
    evidence = evidence_of_cases(
        heads, replace(frames, image=near[:, None]), replace(query, image=np.ones(1))
    )
    return weighted_sum(heads.ranking.cases, evidence)


def _lookalikes(snapshot: LibrarySnapshot, query: FrameVectors) -> np.ndarray:
    """Return the patients who may be the query's own, also by frames that a filter hides."""
    id_filter = id_filter_of(snapshot, "image", Scope(Filter(), matching(snapshot, Filter())))
    ids = snapshot.index("image").above(query.image, snapshot.engine.heads.ranking.same_patient, id_filter)
    patients = snapshot.columns["patient"].codes[snapshot.rows_by_id[ids]]
    return patients[patients > 0]


def _roughly_alike(
    snapshot: LibrarySnapshot, query: FrameVectors, group: int, lookalikes: np.ndarray, *found: Near
) -> tuple[np.ndarray, np.ndarray]:
    """Rank other patients' frames by the index's own cosines. Also return the first of each patient."""
    rows, cosines = joined(found)
    patients, limit = snapshot.columns["patient"].codes[rows], snapshot.engine.heads.ranking.same_patient
    others = ~same_patient(cosines, patients, group, limit) & ~np.isin(patients, lookalikes)
    order = top_k(_case_scores(snapshot, query, snapshot.vectors.row(rows), cosines), None, others)
    groups = np.where(patients[order] > 0, patients[order], -1 - np.arange(len(order)))
    return rows[order], rows[order[np.sort(np.unique(groups, return_index=True)[1])]]


def _shortfall(snapshot: LibrarySnapshot, query: FrameVectors, rows: np.ndarray) -> float:
    """Return how much worse these frames' regions and findings suit the query than its own do."""
    own = _case_scores(snapshot, query, replace(query, outputs=query.outputs[None]))[0]
    return float(own - _case_scores(snapshot, query, snapshot.vectors.row(rows)).mean()) if len(rows) else 0


def _most_alike(snapshot: LibrarySnapshot, query: FrameVectors, scope: Scope, count: int) -> Scope:
    """Go by the query's likely regions and findings alone, so that the result serves other queries too."""
    concepts = snapshot.engine.heads.concepts
    probabilities = query.outputs.regions
    region = (likely := probabilities >= probabilities.max() / 2) / likely.sum()
    values = np.r_[region, concepts.learnt(query.outputs) > 0.5].astype(np.float32)
    plain = replace(query, outputs=replace(query.outputs, values=values))
    key = "alike", values.tobytes()
    return best_of(
        snapshot, scope, key, count, lambda rows: _case_scores(snapshot, plain, snapshot.vectors.row(rows))
    )


def for_cases(
    snapshot: LibrarySnapshot, query: FrameVectors, group: int, k: int, scope: Scope
) -> Iterator[Candidates]:
    """Give ever longer lists, since frames that look like one patient's make only one case between them.

    Like cases go by findings too, and leave out the very nearest frames, so many more are looked at.
    """
    if not snapshot.large:
        yield Candidates(snapshot.images, scope.allowed.copy())
        return
    count, taken = _ROUGH, _CASES_A_HIT * k
    nearest = partial(nearest_in, snapshot, "image", query.image)
    lookalikes = np.zeros(0, int) if group or scope.key == Filter() else _lookalikes(snapshot, query)
    rank = partial(_roughly_alike, snapshot, query, group, lookalikes)
    while True:
        rows, cosines = near = nearest(count, scope)
        ranked, firsts = rank(near)
        if not (whole := len(rows) < count):
            if (shortfall := _shortfall(snapshot, query, firsts[:k])) > _SOME_SHORTFALL:
                # The more that findings decide, the fewer frames can make up for theirs by nearness.
                more = count // 4 if shortfall > _GREAT_SHORTFALL else 2 * count
                ranked, firsts = rank(near, nearest(more, _most_alike(snapshot, query, scope, more)))
            elif cosines[0] < _FAR:
                ranked, firsts = rank(nearest(count, scope, _MARGIN))
        if whole or len(firsts) >= _ROUGH_PATIENTS_A_HIT * k:
            yield exactly(snapshot, snapshot.images, "image", np.r_[ranked[:taken], firsts[:taken]])
            if (whole and taken >= len(firsts)) or (taken := 4 * taken) > ROWS_AT_ONCE:
                return
        count *= 1 if whole else 4
