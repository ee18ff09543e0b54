"""Randomised PCA (Halko and others, 2011). Heads are fitted on the components, which is far quicker."""

from dataclasses import dataclass

import numpy as np

from entrep.fitting.standardise import Standardiser
from entrep.model.heads.linear import Linear


def principal_axes(centred: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the variances and the axes, as rows, of up to `count` components, the largest first."""
    centred = centred.astype(np.float32, copy=False)
    basis = np.random.default_rng(0).standard_normal(
        (centred.shape[1], min(count, *centred.shape)), np.float32
    )
    for _ in range(2):
        basis = np.linalg.qr(centred.T @ (centred @ basis))[0]
    projected = centred @ basis
    variances, rotation = np.linalg.eigh(projected.T @ projected / len(centred))
    return variances[::-1].clip(0), (basis @ rotation[:, ::-1]).T


@dataclass(frozen=True)
class Components:
    """A map from features to their standardised principal components, with a last 1 for the bias."""

    projection: Linear

    @classmethod
    def fit(cls, features: np.ndarray, count: int, emphasis: np.ndarray | float = 1) -> "Components":
        standardise = Standardiser.fit(features)
        return cls(standardise.then(principal_axes(standardise(features) * emphasis, count)[1] * emphasis))

    def __call__(self, features: np.ndarray) -> np.ndarray:
        values = features @ self.projection.weight.T + self.projection.bias
        return np.concatenate([values, np.ones((*values.shape[:-1], 1), values.dtype)], axis=-1)

    def head(self, weight: np.ndarray) -> Linear:
        """Return the head on the features that `weight` is on the components."""
        bias = weight[:, :-1] @ self.projection.bias + weight[:, -1]
        return Linear((weight[:, :-1] @ self.projection.weight).astype(np.float32), bias.astype(np.float32))
