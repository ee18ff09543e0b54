"""Candidate generation by text: shortlist frames for some words."""

import numpy as np

from entrep.language.matching import StatementMatcher
from entrep.library.query.candidates.scopes import SPARE, Candidates, Neighbours, Scope, union
from entrep.library.query.snapshot import LibrarySnapshot
from entrep.retrieval.by_text import evidence_of_words
from entrep.retrieval.fusion import weighted_sum
from entrep.retrieval.text_query import TextQuery
from entrep.retrieval.top_k import top_k

# The text index's cosines are rough, so more frames are reranked than by image.
_SHORTLIST, _RERANKED = 400, 80


def _record_matches(
    snapshot: LibrarySnapshot, query: TextQuery, scope: Scope, nearest: np.ndarray, k: int
) -> Scope | None:
    """Return the frames whose records agree best, if few are among the `nearest`, which they can outrank."""

    def percent(records: StatementMatcher) -> np.ndarray:
        return np.round(100 * query.agreement(query.verdicts(records))).astype(np.int8)

    key = "agreement", query.statement
    agreement = snapshot.cache.by_row(key, lambda rows: snapshot.described.take(rows).of_records(percent, 0))

    def agreeing_best() -> Scope | None:
        best = (in_scope := agreement * scope.allowed).max(initial=0)
        return Scope((scope.key, key), in_scope == best) if best > 0 else None

    agreeing = snapshot.cache.get((scope.key, key), agreeing_best)
    return agreeing if agreeing and agreeing.allowed[nearest].sum() < 2 * k + SPARE else None


def _likeliest(snapshot: LibrarySnapshot, query: TextQuery, scope: Scope, count: int) -> Scope:
    """Return the best frames by findings and records alone."""

    def score(rows: np.ndarray) -> np.ndarray:
        evidence = evidence_of_words(snapshot.described.take(rows), query, np.zeros(0))
        return weighted_sum(snapshot.engine.heads.ranking.text_weights, evidence)

    return scope.top(snapshot, query.statement, count, score)


def _rank_approximately(
    snapshot: LibrarySnapshot, query: TextQuery, shortlists: list[Neighbours], k: int
) -> tuple[np.ndarray, bool]:
    """Rank by approximate cosines. Also say whether the first `k` frames fit the words."""
    rows, cosines = union(shortlists)
    gallery = snapshot.described.take(rows, text=cosines[:, None])
    evidence = evidence_of_words(gallery, query, np.ones(1))
    top = top_k(weighted_sum(snapshot.engine.heads.ranking.text_weights, evidence), 2 * k + _RERANKED)
    return rows[top], bool((evidence[1, top[:k]] >= np.log(0.5)).all())


def for_words(
    snapshot: LibrarySnapshot, query: TextQuery, vector: np.ndarray, k: int, scope: Scope
) -> Candidates:
    if not snapshot.large or not len(vector):
        return Candidates(snapshot.described, scope.allowed)
    count = _SHORTLIST + 4 * k
    shortlists = [scope.nearest(snapshot, "text", vector, count)]
    if agreeing := _record_matches(snapshot, query, scope, shortlists[0][0], k):
        shortlists.append(agreeing.nearest(snapshot, "text", vector, count))
    rows, fit = _rank_approximately(snapshot, query, shortlists, k)
    if not fit:  # Then the findings will decide the order more than nearness does.
        shortlists.append(_likeliest(snapshot, query, scope, count).nearest(snapshot, "text", vector, count))
        rows, _ = _rank_approximately(snapshot, query, shortlists, k)
    return Candidates.exact(snapshot, snapshot.described, "text", rows)
