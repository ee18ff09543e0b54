"""Shortlist frames for some words."""

from functools import partial

import numpy as np

from entrep.library.query.candidates.scopes import (
    SPARE,
    Candidates,
    Near,
    Scope,
    best_of,
    exactly,
    joined,
    nearest_in,
    part_of,
)
from entrep.library.query.snapshot import LibrarySnapshot
from entrep.retrieval.by_text import evidence_of_words
from entrep.retrieval.fusion import weighted_sum
from entrep.retrieval.text_query import TextQuery
from entrep.retrieval.top_k import top_k

_ROUGH = 400


def _record_matches(
    snapshot: LibrarySnapshot, query: TextQuery, scope: Scope, nearest: np.ndarray, k: int
) -> Scope | None:
    """Return the frames whose records agree best, if few are among the `nearest`, which they can outrank."""
    records, record_of = snapshot.described.records, snapshot.columns["stated"].codes
    used = snapshot.cached(
        ("records", scope.key), lambda: np.bincount(record_of[scope.allowed], minlength=len(records)) > 0
    )
    agreement = query.verdicts(records).sum(axis=0) * used
    agreeing = agreement == agreement.max(initial=1)
    if not agreeing.any() or agreeing[record_of[nearest]].sum() >= 2 * k + SPARE:
        return None
    key = scope.key, np.packbits(agreeing).tobytes()
    return snapshot.cached(("vouched", key), lambda: Scope(key, agreeing[record_of] & scope.allowed))


def _likeliest(snapshot: LibrarySnapshot, query: TextQuery, scope: Scope, count: int) -> Scope:
    """Return the best frames by findings and records alone."""

    def score(rows: np.ndarray) -> np.ndarray:
        evidence = evidence_of_words(part_of(snapshot, snapshot.described, rows), query, np.zeros(0))
        return weighted_sum(snapshot.engine.heads.ranking.words, evidence)

    return best_of(snapshot, scope, query.statement, count, score)


def _roughly_best(
    snapshot: LibrarySnapshot, query: TextQuery, found: list[Near], k: int
) -> tuple[np.ndarray, bool]:
    """Rank by the index's own cosines. Also say whether the first `k` frames fit the words."""
    rows, cosines = joined(found)
    evidence = evidence_of_words(
        part_of(snapshot, snapshot.described, rows, text=cosines[:, None]), query, np.ones(1)
    )
    top = top_k(weighted_sum(snapshot.engine.heads.ranking.words, evidence), 2 * k + SPARE)
    return rows[top], bool((evidence[1, top[:k]] >= np.log(0.5)).all())


def for_words(
    snapshot: LibrarySnapshot, query: TextQuery, vector: np.ndarray, k: int, scope: Scope
) -> Candidates:
    if not snapshot.large or not len(vector):
        return Candidates(snapshot.described, scope.allowed)
    nearest = partial(nearest_in, snapshot, "text", vector, _ROUGH + 4 * k)
    found = [nearest(scope)]
    if vouched := _record_matches(snapshot, query, scope, found[0][0], k):
        found.append(nearest(vouched))
    rows, fit = _roughly_best(snapshot, query, found, k)
    if not fit:  # Then the findings will decide the order more than nearness does.
        found.append(nearest(_likeliest(snapshot, query, scope, _ROUGH + 4 * k)))
        rows, _ = _roughly_best(snapshot, query, found, k)
    return exactly(snapshot, snapshot.described, "text", rows)
