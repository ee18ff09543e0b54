"""An out-of-distribution score. `fitting/novelty.py` says how it is made."""

from dataclasses import dataclass

import numpy as np

from entrep.model.heads.linear import Linear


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

    def is_unfamiliar(self, features: np.ndarray) -> bool:
        return bool(self.distance(features) > self.limit[0])
