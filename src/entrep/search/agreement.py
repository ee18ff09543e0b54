"""How likely two frames are to show the same thing, from their probabilities."""

from collections.abc import Sequence

import numpy as np

_FLOOR = 0.01


def same_region(gallery: np.ndarray, query: np.ndarray, levels: Sequence[int] | None = None) -> np.ndarray:
    """Regions with one number in `levels` count as the same."""
    numbers = np.arange(len(query)) if levels is None else np.asarray(levels)
    return np.einsum("nr,r->n", gallery, (numbers[:, None] == numbers) @ query)


def case_evidence(
    cosines: np.ndarray, region: np.ndarray, findings: np.ndarray, query_findings: np.ndarray
) -> np.ndarray:
    """Return the three kinds of evidence that frames are cases like the query, as kinds × frames."""
    agree = findings * query_findings + (1 - findings) * (1 - query_findings)
    return np.array([cosines, np.log(region + _FLOOR), np.log(agree + _FLOOR).sum(axis=1)])
