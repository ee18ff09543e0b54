"""Fit the out-of-distribution score, a PCA reconstruction error, from in-distribution frames alone."""

from dataclasses import replace

import numpy as np

from entrep.fitting.folds import fold_masks
from entrep.fitting.standardise import Standardiser
from entrep.model.heads.novelty import Novelty

_DIRECTIONS = 64
MIN_FRAMES = 20
QUANTILE, _MARGIN = 0.99, 1.25


def subspace(standardise: Standardiser, components: np.ndarray, frames: int) -> Novelty:
    """`components` holds the standardised features' principal axes, the largest first."""
    count = max(1, min(_DIRECTIONS, frames // 4, components.shape[1] // 4))
    arrays = standardise.mean, standardise.scale, components[:count], np.zeros(1)
    return Novelty(*(np.ascontiguousarray(array, np.float32) for array in arrays))


def with_limit(novelty: Novelty, distance: float) -> Novelty:
    """Set the limit a margin beyond how far frames of unseen groups lie."""
    return replace(novelty, limit=np.array([_MARGIN * distance], np.float32))


def _subspace(features: np.ndarray) -> Novelty:
    standardise = Standardiser.fit(features)
    return subspace(standardise, np.linalg.svd(standardise(features), full_matrices=False)[2], len(features))


def fit_novelty(features: np.ndarray, folds: np.ndarray) -> Novelty | None:
    if len(features) < MIN_FRAMES or len(set(folds)) < 2:
        return None
    distances = [_subspace(features[~test]).distance(features[test]) for test in fold_masks(folds)]
    return with_limit(_subspace(features), np.quantile(np.concatenate(distances), QUANTILE))
