"""Choose the frames whose labels would teach a linear head the most."""

import numpy as np

_NOISE = 0.5


def select_informative(
    candidates: np.ndarray, answered: np.ndarray, uncertainty: np.ndarray, count: int
) -> list[int]:
    """Return rows of `candidates`. Both arrays hold unit vectors.

    A ridge regression's uncertainty depends only on which frames have labels. Each pick is the frame whose
    label would lower it most over all candidates, times the frame's own doubt. So a burst of like frames
    gets one prompt, but two frames that differ in a way that many others do get two.
    """
    covariance = candidates @ candidates.T
    if len(answered):
        shared = candidates @ answered.T
        known = answered @ answered.T + _NOISE * np.eye(len(answered), dtype=answered.dtype)
        covariance -= shared @ np.linalg.solve(known, shared.T)
    picks: list[int] = []
    for _ in range(min(count, len(candidates))):
        spread = covariance.diagonal() + _NOISE
        gains = uncertainty * (np.einsum("ij,ij->i", covariance, covariance) / spread + 1e-9)
        gains[picks] = -1
        picks.append(pick := int(gains.argmax()))
        covariance -= np.outer(covariance[pick], covariance[pick] / spread[pick])
    return picks
