"""Figures that sweep a threshold: ROC AUC, and selective prediction's accuracy against coverage."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike


@dataclass(frozen=True)
class OperatingPoint:
    """The share of all frames that are answered with at least this confidence, and the accuracy on them."""

    confidence: float
    coverage: float
    accuracy: float


def roc_auc(positive: ArrayLike, scores: ArrayLike) -> float:
    """The Mann-Whitney probability that a positive outscores a negative, with a tie as a half.

    It is NaN without both positives and negatives.
    """
    positive, scores = np.asarray(positive, bool), np.asarray(scores, float)
    positives, negatives = scores[positive], np.sort(scores[~positive])
    if not (len(positives) and len(negatives)):
        return np.nan
    below, not_above = negatives.searchsorted(positives, "left"), negatives.searchsorted(positives, "right")
    return float((below + not_above).mean() / (2 * len(negatives)))


def accuracy_by_coverage(confidences: ArrayLike, right: ArrayLike, frames: int) -> list[OperatingPoint]:
    """Return a point for each distinct confidence, the highest first. `frames` includes the unanswered."""
    levels, level_of = np.unique(-np.asarray(confidences, float), return_inverse=True)
    answered = np.bincount(level_of).cumsum()
    correct = np.bincount(level_of, np.asarray(right, float)).cumsum()
    return [
        OperatingPoint(*point) for point in np.c_[-levels, answered / frames, correct / answered].tolist()
    ]
