"""Fuse rankings: by a weighted sum of their scores, or by their positions."""

from collections.abc import Sequence

import numpy as np

_DECAY = 0.8
_BY_POSITION = 0.6


def weighted_sum(weights: Sequence[float], scores: np.ndarray) -> np.ndarray:
    """`scores` has a row for each kind of evidence. Training fits the weights on held-out queries."""
    return np.einsum("k,k...->...", weights, scores)


def fuse_by_position(matches: Sequence[float], share: float) -> np.ndarray:
    """Score candidates from 0 to 1, given their `matches` in the first stage's order.

    (1 − share)·p(r₁) + share·(0.6·p(r₂) + 0.4·c), where p(r) = 0.8^(r − 1) for each stage's rank and c
    is the match scaled to 0..1.
    """
    values = np.asarray(matches)
    by_rank = _DECAY ** np.arange(len(values))
    second = by_rank[np.argsort(np.argsort(-values, kind="stable"))]
    scaled = (values - values.min()) / max(float(np.ptp(values)), 1e-9)
    return (1 - share) * by_rank + share * (_BY_POSITION * second + (1 - _BY_POSITION) * scaled)
