"""The challenge's metrics: weighted precision, recall and F1, Recall@k, MRR, mAP and nDCG, from 0 to 1."""

import math
from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass

Relevant = Mapping[str, Collection[str]]
Rankings = Mapping[str, Sequence[str]]
Gains = Callable[[str], Mapping[str, float]]

_NDCG_DEPTH = 10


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
    recall_at_5: float
    recall_at_10: float
    precision_at_10: float
    map: float
    ndcg: float


def class_scores(truth: Mapping[str, str], answers: Mapping[str, str]) -> ClassScores:
    """Accuracy, and Σ (n_c / n)·m_c for m = precision, recall and F1, where class c has n_c frames.

    An unanswered frame is wrong, and a class that is never answered has a precision of 0.
    """
    support = Counter(truth.values())
    predicted = Counter(answers[key] for key in truth if key in answers)
    correct = Counter(name for key, name in truth.items() if answers.get(key) == name)
    total = len(truth)
    return ClassScores(
        accuracy=correct.total() / total,
        precision=sum(support[c] * correct[c] / predicted[c] for c in correct) / total,
        # Weighting each class's recall by its support cancels the denominators.
        recall=correct.total() / total,
        f1=sum(support[c] * 2 * correct[c] / (support[c] + predicted[c]) for c in correct) / total,
        queries=total,
        unanswered=total - predicted.total(),
    )


def first_relevant(relevant: Collection[str], ranking: Sequence[str]) -> int | None:
    """Return r, the rank from 1 of the first relevant frame."""
    relevant = set(relevant)
    return next((rank for rank, frame in enumerate(ranking, 1) if frame in relevant), None)


def recall_and_mrr(ranks: Sequence[int | None]) -> dict[str, float]:
    """The challenge's two figures, from each query's r."""
    return {"recall_at_1": ranks.count(1) / len(ranks), "mrr": sum(1 / r for r in ranks if r) / len(ranks)}


def average_precision(relevant: Collection[str], ranking: Sequence[str]) -> float:
    """The mean over relevant frames of the precision at each one's rank, with 0 for one that is not found."""
    relevant = set(relevant)
    ranks = [rank for rank, frame in enumerate(ranking, 1) if frame in relevant]
    return sum(hits / rank for hits, rank in enumerate(ranks, 1)) / len(relevant)


def ndcg(gains: Mapping[str, float], ranking: Sequence[str]) -> float:
    """Σ gain / log₂(rank + 1) over the first ten, as a share of the best order's."""

    def discounted(values: Sequence[float]) -> float:
        return sum(gain / math.log2(rank + 1) for rank, gain in enumerate(values, 1))

    ideal = discounted(sorted(gains.values(), reverse=True)[:_NDCG_DEPTH])
    return discounted([gains.get(frame, 0) for frame in ranking[:_NDCG_DEPTH]]) / ideal


def query_scores(truth: Relevant, rankings: Rankings, gains: Gains | None = None) -> list[dict[str, float]]:
    """Return each query's figures. Recall@k is 1 where r ≤ k, as the challenge defines Recall@1.

    The reciprocal rank is 1/r, and 0 where no relevant frame is found. Without `gains`, nDCG counts
    only the relevant frames.
    """
    scores = []
    for query, relevant in truth.items():
        ranking = rankings.get(query, ())
        rank = first_relevant(relevant, ranking) or math.inf
        row = {f"recall_at_{k}": float(rank <= k) for k in (1, 5, 10)}
        row["mrr"] = 1 / rank
        row["precision_at_10"] = len(set(ranking[:10]) & set(relevant)) / 10
        row["map"] = average_precision(relevant, ranking)
        row["ndcg"] = ndcg(gains(query) if gains else dict.fromkeys(relevant, 1), ranking)
        scores.append(row)
    return scores


def rank_scores(truth: Relevant, rankings: Rankings, gains: Gains | None = None) -> RankScores:
    rows = query_scores(truth, rankings, gains)
    means = {name: sum(row[name] for row in rows) / len(rows) for name in rows[0]}
    return RankScores(queries=len(truth), unanswered=sum(not rankings.get(q) for q in truth), **means)
