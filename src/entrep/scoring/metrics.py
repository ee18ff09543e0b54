"""The challenge's equations. Every figure is a share from 0 to 1."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

Relevant = Mapping[str, Collection[str]]
Rankings = Mapping[str, Sequence[str]]


@dataclass(frozen=True)
class ClassScores:
    accuracy: float
    precision: float
    recall: float
    f1: float
    queries: int
    unanswered: int


@dataclass(frozen=True)
class RankScores:
    recall_at_1: float
    mrr: float
    queries: int
    unanswered: int


def class_scores(truth: Mapping[str, str], answers: Mapping[str, str]) -> ClassScores:
    """Accuracy, and Σ (n_c / n)·m_c for m = precision, recall and F1, where class c has n_c frames.

    An unanswered frame is wrong, and a class that is never answered has a precision of 0.
    """
    support = Counter(truth.values())
    answered = Counter(answers[key] for key in truth if key in answers)
    right = Counter(name for key, name in truth.items() if answers.get(key) == name)
    total = len(truth)
    return ClassScores(
        accuracy=right.total() / total,
        precision=sum(support[c] * right[c] / answered[c] for c in right) / total,
        # Weighting each class's recall by its support cancels the denominators.
        recall=right.total() / total,
        f1=sum(support[c] * 2 * right[c] / (support[c] + answered[c]) for c in right) / total,
        queries=total,
        unanswered=total - answered.total(),
    )


def first_relevant(relevant: Collection[str], ranking: Sequence[str]) -> int | None:
    """Return r, the rank from 1 of the first relevant frame."""
    wanted = set(relevant)
    return next((rank for rank, frame in enumerate(ranking, 1) if frame in wanted), None)


def recall_at_1(truth: Relevant, rankings: Rankings) -> float:
    """The share of queries with r = 1."""
    return sum(first_relevant(truth[query], rankings.get(query, ())[:1]) == 1 for query in truth) / len(truth)


def mean_reciprocal_rank(truth: Relevant, rankings: Rankings) -> float:
    """The mean of 1/r, with 0 where no relevant frame is found."""
    ranks = (first_relevant(truth[query], rankings.get(query, ())) for query in truth)
    return sum(1 / rank for rank in ranks if rank) / len(truth)


def rank_scores(truth: Relevant, rankings: Rankings) -> RankScores:
    unanswered = sum(not rankings.get(query) for query in truth)
    return RankScores(
        recall_at_1(truth, rankings), mean_reciprocal_rank(truth, rankings), len(truth), unanswered
    )
