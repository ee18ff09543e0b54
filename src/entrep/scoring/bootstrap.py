"""Paired cluster bootstrap of class scores and of means: every entry gets the same draws of groups."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from entrep.scoring.uncertainty import RESAMPLES

_MAX_BATCH_VALUES = 2**21


def _drawn_sums(values: np.ndarray, groups: Sequence[int]) -> np.ndarray:
    """Return each column's sum in each draw of whole groups. `values` is queries × columns."""
    _, group_of = np.unique(groups, return_inverse=True)
    count, rng, parts = group_of.max() + 1, np.random.default_rng(0), []
    sums = np.zeros((count, values.shape[1]))
    np.add.at(sums, group_of, values)
    step = max(1, _MAX_BATCH_VALUES // count)
    for start in range(0, RESAMPLES, step):
        draws = rng.integers(count, size=(min(step, RESAMPLES - start), count))
        parts.append(np.array([np.bincount(draw, minlength=count) for draw in draws], float) @ sums)
    return np.concatenate(parts)


def bootstrap_class_scores(truth: Sequence[str], answers: Sequence[str], groups: Sequence[int]) -> np.ndarray:
    """Return draws × (accuracy, precision, recall, F1), by the formulas of `class_scores`."""
    classes = np.unique(truth)
    is_true, is_predicted = (np.array(names)[:, None] == classes for names in (truth, answers))
    sums = _drawn_sums(np.hstack([is_true, is_predicted, is_true & is_predicted]), groups)
    support, predicted, correct = np.split(sums, 3, axis=1)
    precision = support * correct / predicted.clip(1)
    f1 = 2 * support * correct / (support + predicted).clip(1)
    return np.array([m.sum(axis=1) / support.sum(axis=1) for m in (correct, precision, correct, f1)]).T


def bootstrap_means(values: np.ndarray, groups: Sequence[int]) -> np.ndarray:
    """Return each column's mean in each draw. `values` is queries × columns."""
    sums = _drawn_sums(np.c_[values, np.ones(len(values))], groups)
    return sums[:, :-1] / sums[:, -1:]


def bootstrap_rank_scores(ranks: Sequence[Any], groups: Sequence[int]) -> np.ndarray:
    """Return draws × (Recall@1, MRR). A rank is None where nothing relevant was found."""
    reciprocals = 1 / np.array([rank or np.inf for rank in ranks])
    return bootstrap_means(np.c_[reciprocals == 1, reciprocals], groups)


def percentile_intervals(draws: np.ndarray) -> list[tuple[float, float]]:
    """Return each column's 95% interval. That of two entries' difference is a paired interval."""
    return [(low, high) for low, high in np.percentile(draws, (2.5, 97.5), axis=0).T.tolist()]


def clearly_better(first: np.ndarray, second: np.ndarray) -> bool:
    """Does the 95% interval of the difference in the ranking figure lie above zero?"""
    return percentile_intervals(first - second)[0][0] > 1e-12
