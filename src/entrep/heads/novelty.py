"""Tell a picture that is unlike every training frame. No foreign picture is needed to fit this."""

from dataclasses import dataclass, replace

import numpy as np

from entrep.heads.linear import Linear, Standardiser, held_out

_DIRECTIONS = 64
LEAST_FRAMES = 20
QUANTILE, _MARGIN = 0.99, 1.25


@dataclass(frozen=True)
class Novelty:
    """The squared distance of standardised features from the subspace that training frames lie near."""

    mean: np.ndarray
    scale: np.ndarray
    directions: np.ndarray
    limit: np.ndarray

    def distance(self, features: np.ndarray) -> np.ndarray:
        x = (features[..., : len(self.mean)] - self.mean) / self.scale
        along = Linear(self.directions, np.zeros(1, np.float32))(x)
        return ((x**2).sum(axis=-1) - (along**2).sum(axis=-1)) / len(self.mean)

    def is_unfamiliar(self, features: np.ndarray) -> bool:
        return bool(self.distance(features) > self.limit[0])

    def reaching(self, distance: float) -> "Novelty":
        """Set the limit a margin beyond how far frames of unseen groups lie."""
        return replace(self, limit=np.array([_MARGIN * distance], np.float32))


def subspace(standardise: Standardiser, main: np.ndarray, frames: int) -> Novelty:
    """`main` holds the standardised features' main directions, the largest first."""
    count = max(1, min(_DIRECTIONS, frames // 4, main.shape[1] // 4))
    arrays = standardise.mean, standardise.scale, main[:count], np.zeros(1)
    return Novelty(*(np.ascontiguousarray(array, np.float32) for array in arrays))


def _subspace(features: np.ndarray) -> Novelty:
    standardise = Standardiser.fit(features)
    return subspace(standardise, np.linalg.svd(standardise(features), full_matrices=False)[2], len(features))


def fit_novelty(features: np.ndarray, folds: np.ndarray) -> Novelty | None:
    if len(features) < LEAST_FRAMES or len(set(folds)) < 2:
        return None
    distances = np.concatenate(
        [_subspace(features[~held]).distance(features[held]) for held in held_out(folds)]
    )
    return _subspace(features).reaching(np.quantile(distances, QUANTILE))
