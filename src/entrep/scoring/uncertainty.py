"""Confidence intervals by the cluster bootstrap, reliability diagrams and expected calibration error."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass

import numpy as np

RESAMPLES = 1000
_BINS = 10


@dataclass(frozen=True)
class Bin:
    confidence: float
    accuracy: float
    count: int


def bootstrap(figures: Callable[[np.ndarray], Sequence[float]], groups: Sequence[Hashable]) -> np.ndarray:
    """Return each figure's 95% percentile interval, as figures × 2.

    Errors come in whole patients and videos, so whole groups are drawn. `figures` gets the
    positions of the items in a draw, and gives NaN for a figure that the draw leaves undefined.
    """
    positions: dict[Hashable, list[int]] = {}
    for position, group in enumerate(groups):
        positions.setdefault(group, []).append(position)
    members = [np.array(group) for group in positions.values()]
    draws = np.random.default_rng(0).integers(len(members), size=(RESAMPLES, len(members)))
    values = [figures(np.concatenate([members[group] for group in draw])) for draw in draws]
    return np.nanpercentile(values, (2.5, 97.5), axis=0).T


def reliability(confidences: Sequence[float], right: Sequence[bool]) -> list[Bin]:
    """Sort answers into ten equal ranges of confidence, (0, 0.1] to (0.9, 1], and drop the empty ones."""
    confidence, correct = np.asarray(confidences, float), np.asarray(right, float)
    bins = np.searchsorted(np.linspace(0, 1, _BINS + 1)[1:-1], confidence)
    masks = (bins == number for number in np.unique(bins))
    return [Bin(float(confidence[m].mean()), float(correct[m].mean()), int(m.sum())) for m in masks]


def calibration_error(confidences: Sequence[float], right: Sequence[bool]) -> float:
    """Expected calibration error: Σ (n_b / n)·|accuracy_b − confidence_b| over the bins."""
    return sum(b.count * abs(b.accuracy - b.confidence) for b in reliability(confidences, right)) / len(right)
