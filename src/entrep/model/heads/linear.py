"""The affine map that every head is made of."""

from dataclasses import dataclass

import numpy as np

# So many rows come only when a whole library gets new heads, which dot products would take minutes over.
_ROWS_FOR_BLAS = 1024


@dataclass(frozen=True)
class Linear:
    """`weight` is outputs × inputs. Features past its inputs are other encoders', and are not read."""

    weight: np.ndarray
    bias: np.ndarray

    def __call__(self, x: np.ndarray) -> np.ndarray:
        x = x[..., : self.weight.shape[1]]
        if x.ndim == 2 and len(x) >= _ROWS_FOR_BLAS:
            return x @ self.weight.T + self.bias
        # Unlike a matrix product, dot products round a row the same way in any batch, and start no threads.
        # In Fortran order, each row of weights is read once for the whole batch.
        return np.add(np.vecdot(x[..., None, :], self.weight, order="F"), self.bias, order="C")


def l2_normalize(x: np.ndarray) -> np.ndarray:
    return x / np.maximum(np.linalg.norm(x, axis=-1, keepdims=True), 1e-12)


def log_softmax(logits: np.ndarray) -> np.ndarray:
    shifted = logits - logits.max(axis=-1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(axis=-1, keepdims=True))


def sigmoid(logits: np.ndarray) -> np.ndarray:
    return 0.5 + 0.5 * np.tanh(logits / 2)
