"""Candidate generation by image: shortlist other views of a frame, or cases like it."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from entrep.library.query.candidates.scopes import SPARE, Candidates, Neighbours, Scope, union
from entrep.library.query.filters import Filter, matching
from entrep.library.query.snapshot import LibrarySnapshot
from entrep.model.heads.outputs import FrameVectors
from entrep.retrieval.by_image import evidence_of_cases, same_patient
from entrep.retrieval.fusion import weighted_sum
from entrep.retrieval.top_k import top_k

_SHORTLIST, _PATIENTS_PER_HIT, _CASES_PER_HIT = 2000, 8, 3
_MAX_RERANKED = 50_000
_MARGIN, _LOW_COSINE = 0.25, 0.5
_SMALL_SHORTFALL, _LARGE_SHORTFALL = 0.3, 1.5


def for_view(snapshot: LibrarySnapshot, query: FrameVectors, k: int, scope: Scope) -> Candidates:
    if not snapshot.large:
        return Candidates(snapshot.images, scope.allowed.copy())
    spare = SPARE * (3 if snapshot.engine.heads.ranking.gate else 1)
    rows, _ = scope.nearest(snapshot, "image", query.image, k + spare, _MARGIN)
    return Candidates.exact(snapshot, snapshot.images, "image", rows)


def _case_scores(
    snapshot: LibrarySnapshot, query: FrameVectors, frames: FrameVectors, cosines: np.ndarray | None = None
) -> np.ndarray:
    """Without cosines, score by the region and the findings alone."""
    heads, cosines = snapshot.engine.heads, np.zeros(len(frames.outputs)) if cosines is None else cosines
    # A vector of one value times 1 is that value, so the usual formulas take these cosines as they are.
    frames, query = replace(frames, image=cosines[:, None]), replace(query, image=np.ones(1))
    return weighted_sum(heads.ranking.cases, evidence_of_cases(heads, frames, query))


def _lookalikes(snapshot: LibrarySnapshot, query: FrameVectors) -> np.ndarray:
    """Return the patients who may be the query's own, also by frames that a filter hides."""
    id_filter = Scope(Filter(), matching(snapshot, Filter())).id_filter(snapshot, "image")
    ids = snapshot.index("image").above(query.image, snapshot.engine.heads.ranking.same_patient, id_filter)
    patients = snapshot.columns["patient"].codes[snapshot.rows_by_id[ids]]
    return patients[patients > 0]


def _rank_approximately(
    snapshot: LibrarySnapshot, query: FrameVectors, group: int, lookalikes: np.ndarray, *lists: Neighbours
) -> tuple[np.ndarray, np.ndarray]:
    """Rank other patients' frames by approximate cosines. Also return the first of each patient."""
    rows, cosines = union(lists)
    patients, limit = snapshot.columns["patient"].codes[rows], snapshot.engine.heads.ranking.same_patient
    others = ~same_patient(cosines, patients, group, limit) & ~np.isin(patients, lookalikes)
    order = top_k(_case_scores(snapshot, query, snapshot.vectors.row(rows), cosines), None, others)
    groups = np.where(patients[order] > 0, patients[order], -1 - np.arange(len(order)))
    return rows[order], rows[order[np.sort(np.unique(groups, return_index=True)[1])]]


def _shortfall(snapshot: LibrarySnapshot, query: FrameVectors, rows: np.ndarray) -> float:
    """Return how much worse these frames' regions and findings suit the query than its own do."""
    ideal = _case_scores(snapshot, query, replace(query, outputs=query.outputs[None]))[0]
    return float(ideal - _case_scores(snapshot, query, snapshot.vectors.row(rows)).mean()) if len(rows) else 0


def _top_by_findings(snapshot: LibrarySnapshot, query: FrameVectors, scope: Scope, count: int) -> Scope:
    """Go by the query's likely regions and findings alone, so that the result serves other queries too."""
    concepts = snapshot.engine.heads.concepts
    probabilities = query.outputs.regions
    region = (likely := probabilities >= probabilities.max() / 2) / likely.sum()
    values = np.r_[region, concepts.learnt(query.outputs) > 0.5].astype(np.float32)
    coarse = replace(query, outputs=replace(query.outputs, values=values))
    key, frames = ("findings", values.tobytes()), snapshot.vectors
    return scope.top(snapshot, key, count, lambda rows: _case_scores(snapshot, coarse, frames.row(rows)))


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
            if (shortfall := _shortfall(snapshot, query, firsts[:k])) > _SMALL_SHORTFALL:
                # The more that findings decide, the fewer frames can make up for theirs by nearness.
                more = count // 4 if shortfall > _LARGE_SHORTFALL else 2 * count
                suited = _top_by_findings(snapshot, query, scope, more)
                ranked, firsts = rank(neighbours, suited.nearest(snapshot, "image", query.image, more))
            elif cosines[0] < _LOW_COSINE:
                ranked, firsts = rank(scope.nearest(snapshot, "image", query.image, count, _MARGIN))
        if exhausted or len(firsts) >= _PATIENTS_PER_HIT * k:
            yield Candidates.exact(snapshot, snapshot.images, "image", np.r_[ranked[:taken], firsts[:taken]])
            if (exhausted and taken >= len(firsts)) or (taken := 4 * taken) > _MAX_RERANKED:
                return
        count *= 1 if exhausted else 4
