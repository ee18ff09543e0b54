"""Put scores in order."""

import numpy as np


def top_k(scores: np.ndarray, k: int | None = None, allowed: np.ndarray | None = None) -> np.ndarray:
    """Return the rows of the `k` highest allowed scores, or of all. Ties go to the lower row."""
    rows = np.arange(len(scores)) if allowed is None else np.flatnonzero(allowed)
    if k is not None and k < len(rows):
        rows = rows[scores[rows] >= np.partition(scores[rows], -k)[-k]]
    return rows[np.argsort(-scores[rows], kind="stable")][:k]


def cosines(vectors: np.ndarray, query: np.ndarray) -> np.ndarray:
    """Unlike BLAS, einsum rounds a row the same way wherever it stands."""
    return np.einsum("ni,i->n", vectors, query)
