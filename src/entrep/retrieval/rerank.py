"""Late interaction (ColBERT's MaxSim) between two frames' patches. Ours averages both directions."""

import numpy as np

DEPTH = 10
MAX_PATCH_BYTES = 16_000


def max_sim(first: np.ndarray, second: np.ndarray) -> float:
    """Return the mean cosine of each patch with its best match in the other frame, wherever that lies."""
    a, b = (x / np.linalg.norm(x, axis=1, keepdims=True).clip(1) for x in (first, second))
    pairs = np.einsum("id,jd->ij", a, b)
    return float(pairs.max(axis=0).mean() + pairs.max(axis=1).mean()) / 2
