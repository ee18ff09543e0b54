"""The affine map that every head is made of."""

from dataclasses import dataclass

import numpy as np

# So many rows come only when a whole library gets new heads, which einsum would take minutes over.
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
        # Unlike BLAS, einsum rounds a row the same way in any batch, and starts no threads.
        return np.einsum("...i,oi->...o", x, self.weight) + self.bias


def l2_normalize(x: np.ndarray) -> np.ndarray:
    return x / np.maximum(np.linalg.norm(x, axis=-1, keepdims=True), 1e-12)


def log_softmax(logits: np.ndarray) -> np.ndarray:
    shifted = logits - logits.max(axis=-1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(axis=-1, keepdims=True))


def sigmoid(logits: np.ndarray) -> np.ndarray:
    return 0.5 + 0.5 * np.tanh(logits / 2)
