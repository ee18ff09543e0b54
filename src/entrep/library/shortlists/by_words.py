"""Shortlist frames for some words."""

from functools import partial

import numpy as np

from entrep.library.shelf import Shelf
from entrep.library.shortlists.parts import (
    SPARE,
    Near,
    Scope,
    Shortlist,
    best_of,
    exactly,
    joined,
    nearest_in,
    part_of,
)
from entrep.runtime.by_words import evidence_of_words
from entrep.runtime.query import Query
from entrep.search.order import best

_ROUGH = 400


def _vouched(shelf: Shelf, query: Query, scope: Scope, nearest: np.ndarray, k: int) -> Scope | None:
    """Return the frames whose records agree best, if few are among the `nearest`, which they can outrank."""
    records, record_of = shelf.described.records, shelf.columns["stated"].codes
    used = shelf.remembered(
        ("records", scope.key), lambda: np.bincount(record_of[scope.allowed], minlength=len(records)) > 0
    )
    agreement = query.verdicts(records).sum(axis=0) * used
    agreeing = agreement == agreement.max(initial=1)
    if not agreeing.any() or agreeing[record_of[nearest]].sum() >= 2 * k + SPARE:
        return None
    key = scope.key, np.packbits(agreeing).tobytes()
    return shelf.remembered(("vouched", key), lambda: Scope(key, agreeing[record_of] & scope.allowed))


def _likeliest(shelf: Shelf, query: Query, scope: Scope, count: int) -> Scope:
    """Return the best frames by findings and records alone."""

    def score(rows: np.ndarray) -> np.ndarray:
        evidence = evidence_of_words(part_of(shelf, shelf.described, rows), query, np.zeros(0))
        return np.einsum("k,kn->n", shelf.engine.heads.ranking.words, evidence)

    return best_of(shelf, scope, query.statement, count, score)


def _roughly_best(shelf: Shelf, query: Query, found: list[Near], k: int) -> tuple[np.ndarray, bool]:
    """Rank by the index's own cosines. Also say whether the first `k` frames fit the words."""
    rows, cosines = joined(found)
    evidence = evidence_of_words(
        part_of(shelf, shelf.described, rows, text=cosines[:, None]), query, np.ones(1)
    )
    top = best(np.einsum("k,kn->n", shelf.engine.heads.ranking.words, evidence), 2 * k + SPARE)
    return rows[top], bool((evidence[1, top[:k]] >= np.log(0.5)).all())


def for_words(shelf: Shelf, query: Query, vector: np.ndarray, k: int, scope: Scope) -> Shortlist:
    if not shelf.large or not len(vector):
        return Shortlist(shelf.described, scope.allowed)
    nearest = partial(nearest_in, shelf, "text", vector, _ROUGH + 4 * k)
    found = [nearest(scope)]
    if vouched := _vouched(shelf, query, scope, found[0][0], k):
        found.append(nearest(vouched))
    rows, fit = _roughly_best(shelf, query, found, k)
    if not fit:  # Then the findings will decide the order more than nearness does.
        found.append(nearest(_likeliest(shelf, query, scope, _ROUGH + 4 * k)))
        rows, _ = _roughly_best(shelf, query, found, k)
    return exactly(shelf, shelf.described, "text", rows)
