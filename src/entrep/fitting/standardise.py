"""Standardise features, and fold that step into the linear head that follows it."""

from dataclasses import dataclass

import numpy as np

from entrep.model.heads.linear import Linear


@dataclass(frozen=True)
class Standardiser:
    mean: np.ndarray
    scale: np.ndarray

    @classmethod
    def fit(cls, x: np.ndarray) -> "Standardiser":
        return cls.of(x.mean(axis=0, dtype=np.float64), x.std(axis=0, dtype=np.float64))

    @classmethod
    def of(cls, mean: np.ndarray, spread: np.ndarray) -> "Standardiser":
        # The floor keeps a nearly dead feature from being blown up into noise.
        return cls(mean, np.maximum(spread, 0.05 * spread.mean() + 1e-8))

    def __call__(self, x: np.ndarray) -> np.ndarray:
        return (x - self.mean) / self.scale

    def then(self, weight: np.ndarray, bias: np.ndarray | float = 0.0) -> Linear:
        """Return one map that standardises and then applies `weight` and `bias`."""
        weight = weight / self.scale
        shifted_bias = bias - weight @ self.mean
        return Linear(np.ascontiguousarray(weight, np.float32), shifted_bias.astype(np.float32))
