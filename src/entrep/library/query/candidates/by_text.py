"""Candidate generation by text: shortlist frames for some words."""

from collections.abc import Iterator
from functools import reduce
from typing import NamedTuple

import numpy as np

from entrep.language.matching import StatementMatcher
from entrep.library.query.candidates.scopes import SPARE, Candidates, Neighbours, Scope, rough, union
from entrep.library.query.snapshot import LibrarySnapshot
from entrep.model.heads.outputs import HeadOutputs
from entrep.retrieval.by_text import evidence_of_words
from entrep.retrieval.conditions import EPSILON, Condition
from entrep.retrieval.fusion import weighted_sum
from entrep.retrieval.gallery import Gallery
from entrep.retrieval.text_query import QueryStatement, TextQuery
from entrep.retrieval.top_k import top_k

_SHORTLIST = 500
# The rough scores of so many conditions still add up within 16 bits.
_MAX_SUMMED = 256


def _agreement(gallery: Gallery, query: TextQuery) -> np.ndarray:
    """Return how far each frame's record agrees, in percent: −100 if it only contradicts."""

    def percent(records: StatementMatcher) -> np.ndarray:
        verdicts = query.verdicts(records)
        share = (100 * query.agreement(verdicts)).astype(np.int8)
        return share - ((share <= 0) & (verdicts < 0).any(axis=0)) * (share + 100)

    return gallery.cached(("agreement", query.statement), lambda frames: frames.of_records(percent, 0))


def _best_agreeing(agreement: np.ndarray, scope: Scope, k: int) -> Iterator[Scope]:
    """Yield the frames whose records agree best, and then the next best, until there are enough."""
    remaining, found = agreement * scope.allowed.view(np.int8), 0
    while found < k and (best := remaining.max(initial=0)) > 0:
        yield Scope(level := remaining == best)
        if (found := found + int(np.count_nonzero(level))) < k:
            remaining[level] = 0


def _model_scores(gallery: Gallery, query: TextQuery, condition: Condition) -> np.ndarray:
    """A model knows few conditions, so each one's log-probabilities serve many queries."""

    def of_block(outputs: HeadOutputs) -> np.ndarray:
        return rough(np.log(query.probability(condition, outputs) + EPSILON))

    def of_frames(frames: Gallery) -> np.ndarray:
        return np.where(frames.flagged, rough(np.log([EPSILON])), frames.vectors.outputs.in_blocks(of_block))

    return gallery.cached(("model", condition.scored_by), of_frames)


def model_scores(gallery: Gallery, query: TextQuery) -> np.ndarray:
    """Score every frame roughly by what the model sees, as if the conditions were independent."""
    nothing = np.zeros(len(gallery), np.int16 if len(query.conditions) < _MAX_SUMMED else np.int32)

    def of_alternative(alternative: QueryStatement) -> np.ndarray:
        conditions = (query.conditions[row] for row in alternative.rows)
        return sum((_model_scores(gallery, query, c) for c in conditions if c.rules), nothing)

    return sum((reduce(np.maximum, map(of_alternative, clause)) for clause in query.clauses), nothing)


class _ApproximateRanking(NamedTuple):
    rows: np.ndarray
    log_probability: np.ndarray
    agreement: np.ndarray


def _rank_approximately(
    snapshot: LibrarySnapshot, query: TextQuery, shortlists: list[Neighbours]
) -> _ApproximateRanking:
    rows, cosines = union(shortlists)
    evidence = evidence_of_words(snapshot.described.take(rows, text=cosines[:, None]), query, np.ones(1))
    order = top_k(weighted_sum(snapshot.engine.heads.ranking.text_weights, evidence))
    return _ApproximateRanking(rows[order], evidence[1, order], evidence[2, order])


def for_words(
    snapshot: LibrarySnapshot, query: TextQuery, vector: np.ndarray, k: int, scope: Scope
) -> Candidates:
    """Start with the nearest frames, and look further only where others could outrank those."""
    if not snapshot.large or not len(vector):
        return Candidates(snapshot.described, scope.allowed)
    gallery, count, enough = snapshot.described, _SHORTLIST + 4 * k, 2 * k + SPARE
    # The model leads to the frames whose records agree, unless it does not know what is asked for.
    is_known = all(condition.exact for condition in query.conditions) and not query.words
    shortlists = [scope.nearest(snapshot, "text", vector, count if is_known else count // 2)]
    ranked = _rank_approximately(snapshot, query, shortlists) if is_known else None
    if not ranked or np.count_nonzero(ranked.agreement == 1) < enough:
        levels = _best_agreeing(_agreement(gallery, query), scope, k)
        shortlists += [level.nearest(snapshot, "text", vector, count // 2) for level in levels]
        ranked = _rank_approximately(snapshot, query, shortlists)
    # Where some of the best do not fit, findings decide the order more than nearness does.
    if (ranked.log_probability[:k] < np.log(0.5) + query.log_prior).any():
        # A record overrules the model. As a rough score, a percentage is worth about that much.
        likeliest = scope.best(model_scores(gallery, query) + _agreement(gallery, query), count // 2)
        shortlists += [part.nearest(snapshot, "text", vector, count) for part in likeliest]
        ranked = _rank_approximately(snapshot, query, shortlists)
    return Candidates.exact(snapshot, gallery, "text", ranked.rows[: k + SPARE])
