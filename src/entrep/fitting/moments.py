"""Sufficient statistics for standardisation and PCA, which can be merged across sites."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from entrep.fitting.standardise import Standardiser


@dataclass(frozen=True)
class Moments:
    """`scatter` is the sum of (x − mean)(x − mean)ᵀ."""

    count: int
    mean: np.ndarray
    scatter: np.ndarray

    @classmethod
    def of(cls, x: np.ndarray) -> "Moments":
        mean = x.sum(axis=0, dtype=np.float64) / max(len(x), 1)
        centred = (x - mean).astype(np.float32)
        return cls(len(x), mean, centred.T @ centred)

    @classmethod
    def joined(cls, parts: Iterable["Moments"]) -> "Moments":
        parts = list(parts)
        count = sum(part.count for part in parts)
        mean = np.sum([part.count * part.mean for part in parts], axis=0) / max(count, 1)
        shifts = np.array([part.count**0.5 * (part.mean - mean) for part in parts])
        return cls(count, mean, sum((part.scatter for part in parts), shifts.T @ shifts))

    def first(self, width: int) -> "Moments":
        return Moments(self.count, self.mean[:width], self.scatter[:width, :width])

    def standardiser(self) -> Standardiser:
        return Standardiser.of(self.mean, np.sqrt(self.scatter.diagonal().clip(0) / max(self.count, 1)))

    def pca(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the sums of squares and the directions of the standardised features, the largest first."""
        scale = self.standardiser().scale
        squares, directions = np.linalg.eigh(self.scatter / np.outer(scale, scale))
        return squares[::-1].clip(0), np.ascontiguousarray(directions.T[::-1])
