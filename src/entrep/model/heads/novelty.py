"""An out-of-distribution score. `fitting/novelty.py` says how it is made."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from entrep.model.heads.linear import Linear

# The distance is multiplied by odds ** -_DISCOUNT, down to about three quarters at these log-odds.
_DISCOUNT, _MAX_LOG_ODDS = 1 / 30, 9


def organ_discount(probabilities: np.ndarray, organs: Sequence[int]) -> np.ndarray:
    """Return the factor on the distance of frames with these region probabilities.

    An odd frame of a known organ lies as far out as one of another organ, but the model is sure of it.
    `organs` numbers the first classes' organs. Any later class, which a lesson added, is its own.
    """
    numbers = np.r_[organs, len(organs) + np.arange(probabilities.shape[-1] - len(organs))]
    likeliest = (probabilities @ (numbers[:, None] == numbers)).max(axis=-1).clip(0.5, 1 - 1e-6)
    return np.exp(-_DISCOUNT * np.minimum(np.log(likeliest / (1 - likeliest)), _MAX_LOG_ODDS))


@dataclass(frozen=True)
class Novelty:
    """The squared length of the scaled features, less the part that lies along `directions`."""

    mean: np.ndarray
    scale: np.ndarray
    directions: np.ndarray
    limit: np.ndarray

    def distance(self, features: np.ndarray) -> np.ndarray:
        x = (features[..., : len(self.mean)] - self.mean) / self.scale
        projected = Linear(self.directions, np.zeros(1, np.float32))(x)
        return ((x**2).sum(axis=-1) - (projected**2).sum(axis=-1)) / len(self.mean)

    def is_unfamiliar(self, features: np.ndarray, discount: float = 1) -> bool:
        return bool(discount * self.distance(features) > self.limit[0])
