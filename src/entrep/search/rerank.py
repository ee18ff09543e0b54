"""The second stage of image search: match patches, and join that order with the first."""

from collections.abc import Sequence

import numpy as np

DEPTH = 10
MOST_BYTES = 16_000
_DECAY = 0.8
_BY_POSITION = 0.6


def pack(patches: np.ndarray) -> np.ndarray:
    """Return a byte a value. Only each patch's direction is kept."""
    peaks = np.abs(patches).max(axis=-1, keepdims=True).clip(1e-12)
    return np.round(127 * patches / peaks).astype(np.int8)


def match(first: np.ndarray, second: np.ndarray) -> float:
    """Return the mean cosine of each patch with its best match in the other frame, wherever that lies."""
    a, b = (x / np.linalg.norm(x, axis=1, keepdims=True).clip(1) for x in (first, second))
    pairs = np.einsum("id,jd->ij", a, b)
    return float(pairs.max(axis=0).mean() + pairs.max(axis=1).mean()) / 2


def fuse(matches: Sequence[float], share: float) -> np.ndarray:
    """Score candidates from 0 to 1, given their `matches` in the first stage's order.

    (1 − share)·p(r₁) + share·(0.6·p(r₂) + 0.4·c), where p(r) = 0.8^(r − 1) for each stage's rank and c
    is the match scaled to 0..1.
    """
    values = np.asarray(matches)
    by_rank = _DECAY ** np.arange(len(values))
    second = by_rank[np.argsort(np.argsort(-values, kind="stable"))]
    scaled = (values - values.min()) / max(float(np.ptp(values)), 1e-9)
    return (1 - share) * by_rank + share * (_BY_POSITION * second + (1 - _BY_POSITION) * scaled)
