"""Variance-reduction active learning: choose the frames whose labels would teach a linear head the most.

The variance is that of a Bayesian ridge regression, which stands in for the head, and picks are greedy.
Unlike the usual criterion, each frame's gain is weighted by the square of the classifier's uncertainty about
it. On training folds, that did better than the uncertainty itself.
"""

import numpy as np

_NOISE_VARIANCE = 0.5


def select_informative(
    candidates: np.ndarray, labelled: np.ndarray, uncertainty: np.ndarray, count: int
) -> list[int]:
    """Return rows of `candidates`. Both arrays hold unit vectors.

    The variance depends only on which frames have labels. Each pick lowers it most over all candidates, so
    near-duplicates get one prompt, but two frames that differ in a way that many others do get two.
    """
    covariance = candidates @ candidates.T
    if len(labelled):
        cross = candidates @ labelled.T
        gram = labelled @ labelled.T + _NOISE_VARIANCE * np.eye(len(labelled), dtype=labelled.dtype)
        covariance -= cross @ np.linalg.solve(gram, cross.T)
    picks: list[int] = []
    for _ in range(min(count, len(candidates))):
        variance = covariance.diagonal() + _NOISE_VARIANCE
        gains = uncertainty**2 * (np.einsum("ij,ij->i", covariance, covariance) / variance + 1e-9)
        gains[picks] = -1
        picks.append(pick := int(gains.argmax()))
        covariance -= np.outer(covariance[pick], covariance[pick] / variance[pick])
    return picks


def scatter(ids: np.ndarray) -> np.ndarray:
    """Give each frame a fixed number from 0 to 1 that is as good as random: Fibonacci hashing."""
    return ids * 0.6180339887 % 1
