"""Fit the out-of-distribution score. No foreign picture is needed."""

from dataclasses import replace

import numpy as np

from entrep.fitting.folds import fold_masks
from entrep.fitting.standardise import Standardiser
from entrep.model.heads.novelty import Novelty

_DIRECTIONS = 64
LEAST_FRAMES = 20
QUANTILE, _MARGIN = 0.99, 1.25


def subspace(standardise: Standardiser, main: np.ndarray, frames: int) -> Novelty:
    """`main` holds the standardised features' main directions, the largest first."""
    count = max(1, min(_DIRECTIONS, frames // 4, main.shape[1] // 4))
    arrays = standardise.mean, standardise.scale, main[:count], np.zeros(1)
    return Novelty(*(np.ascontiguousarray(array, np.float32) for array in arrays))


def with_limit(novelty: Novelty, distance: float) -> Novelty:
    """Set the limit a margin beyond how far frames of unseen groups lie."""
    return replace(novelty, limit=np.array([_MARGIN * distance], np.float32))


def _subspace(features: np.ndarray) -> Novelty:
    standardise = Standardiser.fit(features)
    return subspace(standardise, np.linalg.svd(standardise(features), full_matrices=False)[2], len(features))


def fit_novelty(features: np.ndarray, folds: np.ndarray) -> Novelty | None:
    if len(features) < LEAST_FRAMES or len(set(folds)) < 2:
        return None
    distances = np.concatenate(
        [_subspace(features[~held]).distance(features[held]) for held in fold_masks(folds)]
    )
    return with_limit(_subspace(features), np.quantile(distances, QUANTILE))
