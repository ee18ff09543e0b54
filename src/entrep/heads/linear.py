"""The affine map that every head is made of."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Linear:
    """`weight` is outputs × inputs. Features past its inputs are other encoders', and are not read."""

    weight: np.ndarray
    bias: np.ndarray

    def __call__(self, x: np.ndarray) -> np.ndarray:
        # Unlike BLAS, einsum rounds a row the same way in any batch, and starts no threads.
        return np.einsum("...i,oi->...o", x[..., : self.weight.shape[1]], self.weight) + self.bias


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
        return Linear(
            np.ascontiguousarray(weight, np.float32), (bias - weight @ self.mean).astype(np.float32)
        )


def unit(x: np.ndarray) -> np.ndarray:
    return x / np.maximum(np.linalg.norm(x, axis=-1, keepdims=True), 1e-12)


def ridge(x: np.ndarray, y: np.ndarray, strength: float) -> np.ndarray:
    """Return the weight, outputs × inputs, that minimises |x·Wᵀ − y|² + strength·|W|²."""
    if len(x) < x.shape[1]:
        return np.linalg.solve(x @ x.T + strength * np.eye(len(x)), y).T @ x
    return np.linalg.solve(x.T @ x + strength * np.eye(x.shape[1]), x.T @ y).T


def held_out(folds: np.ndarray) -> Iterator[np.ndarray]:
    """Yield each fold's mask, unless there is only one and nothing would be left to fit on."""
    numbers = np.unique(folds)
    if len(numbers) > 1:
        yield from (folds == number for number in numbers)
