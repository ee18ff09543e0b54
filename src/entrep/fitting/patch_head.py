"""Multiple-instance learning on patch tokens: a ReLU layer, max pooling over the patches, a linear layer.

Averaging patches dilutes a small sign, such as the slit of an open glottis. Here each hidden unit
reports its strongest patch. It is trained with AdamW and dropout, in NumPy.
"""

from collections.abc import Sequence

import numpy as np

from entrep.fitting.folds import fold_masks
from entrep.fitting.pca import Components
from entrep.fitting.tasks import UNKNOWN
from entrep.model.heads.linear import Linear, log_softmax

UNITS = 96
_COMPONENTS, _SAMPLED_VIEWS = 192, 400
_BATCH, _MAX_STEPS, _MAX_EPOCHS = 32, 700, 12
_LEARNING_RATE, _WEIGHT_DECAY, _DROPOUT, _WARM_UP = 4e-3, 1.0, 0.2, 0.3


def _gradients(
    weights: list[np.ndarray], x: np.ndarray, targets: np.ndarray, dropout: np.ndarray
) -> list[np.ndarray]:
    """Return the mean cross-entropy's gradients. Only each unit's strongest patch gets any."""
    hidden, output, bias = weights
    activations = (x.reshape(-1, x.shape[2]) @ hidden.T).reshape(*x.shape[:2], -1)
    pooled = activations.max(axis=1).clip(0) * dropout
    by_logit = np.exp(log_softmax(pooled @ output.T + bias))
    by_logit[np.arange(len(x)), targets] -= 1
    by_logit /= len(x)
    strongest = x[np.arange(len(x))[:, None], activations.argmax(axis=1)]
    by_unit = by_logit @ output * dropout * (pooled > 0)
    return [np.einsum("bu,bui->ui", by_unit, strongest), by_logit.T @ pooled, by_logit.sum(axis=0)]


class PatchHeadTrainer:
    """`tokens` holds frames × patches × values for each view. `targets` is views × frames."""

    def __init__(self, tokens: Sequence[np.ndarray], targets: np.ndarray, classes: int, seed: int) -> None:
        self._targets, self._classes, self._seed = targets, classes, seed
        step = 1 + targets.size // _SAMPLED_VIEWS
        sample = np.concatenate([view[::step] for view in tokens], dtype=np.float32)
        self._components = Components.fit(sample.reshape(-1, sample.shape[2]), _COMPONENTS)
        self._x = np.array(
            [[self._components(frame.astype(np.float32)) for frame in view] for view in tokens]
        )

    def _train(self, frames: np.ndarray) -> list[np.ndarray]:
        rng, examples = np.random.default_rng(self._seed), np.argwhere((self._targets != UNKNOWN) & frames)
        shapes = (UNITS, self._x.shape[3]), (self._classes, UNITS)
        weights = [(rng.uniform(-1, 1, shape) / shape[1] ** 0.5).astype(np.float32) for shape in shapes]
        weights.append(np.zeros(self._classes, np.float32))
        means, squares = ([np.zeros_like(weight) for weight in weights] for _ in range(2))
        steps = min(_MAX_STEPS, _MAX_EPOCHS * len(examples) // _BATCH)
        for step in range(1, steps + 1):
            batch = tuple(examples[rng.integers(len(examples), size=_BATCH)].T)
            dropout = (rng.random((_BATCH, UNITS)) > _DROPOUT) / np.float32(1 - _DROPOUT)
            gradients = _gradients(weights, self._x[batch], self._targets[batch], dropout)
            rate = _LEARNING_RATE * min(step / steps / _WARM_UP, (1 - step / steps) / (1 - _WARM_UP))
            for weight, gradient, mean, square in zip(weights, gradients, means, squares, strict=True):
                mean += 0.1 * (gradient - mean)
                square += 0.001 * (gradient**2 - square)
                update = mean / (1 - 0.9**step) / (np.sqrt(square / (1 - 0.999**step)) + 1e-8)
                weight -= rate * (update + _WEIGHT_DECAY * weight)
        return weights

    def fit(self) -> tuple[Linear, Linear]:
        """Return the layer on the tokens, and the one on its pooled units."""
        hidden, output, bias = self._train(np.ones(self._targets.shape[1], bool))
        return self._components.head(hidden), Linear(output, bias)

    def out_of_fold(self, folds: np.ndarray) -> np.ndarray:
        """Return frames × classes: the logits of each frame as taken, from a head that did not see it."""
        logits = np.zeros((len(folds), self._classes))
        for test in fold_masks(folds):
            hidden, output, bias = self._train(~test)
            logits[test] = (self._x[0, test] @ hidden.T).max(axis=1).clip(0) @ output.T + bias
        return logits
