"""The second stage of image search: match patches, and join that order with the first."""

import numpy as np

DEPTH = 10
MOST_BYTES = 16_000


def max_sim(first: np.ndarray, second: np.ndarray) -> float:
    """Return the mean cosine of each patch with its best match in the other frame, wherever that lies."""
    a, b = (x / np.linalg.norm(x, axis=1, keepdims=True).clip(1) for x in (first, second))
    pairs = np.einsum("id,jd->ij", a, b)
    return float(pairs.max(axis=0).mean() + pairs.max(axis=1).mean()) / 2
