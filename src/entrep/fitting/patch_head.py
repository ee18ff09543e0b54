"""Multiple-instance learning on patch tokens: a ReLU layer, max pooling over the patches, a linear layer.

Averaging patches dilutes a small sign, such as the slit of an open glottis. Here each hidden unit
reports its strongest patch. It is trained with AdamW and dropout, in NumPy.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from entrep.fitting.folds import fold_masks
from entrep.fitting.pca import Components
from entrep.model.heads.linear import Linear, log_softmax

UNITS = 96
_COMPONENTS, _SAMPLED_VIEWS = 192, 400
_BATCH, _MAX_EPOCHS = 32, 12
_DROPOUT, _WARM_UP = 0.2, 0.3
MIN_FRAMES = 60
# The shares that the patch head may get in a product of experts with a linear head.
SHARES = (0.0, 0.15, 0.3, 0.5, 0.7)


@dataclass(frozen=True)
class PatchTask:
    """`targets` starts with views × frames, and `labelled` marks those to learn from.

    `gradient` takes some logits and their targets, and gives the summed loss's gradient by the logits.
    """

    targets: np.ndarray
    labelled: np.ndarray
    gradient: Callable[[np.ndarray, np.ndarray], np.ndarray]
    initial_bias: np.ndarray
    max_steps: int = 700
    learning_rate: float = 4e-3
    weight_decay: float = 1.0


def cross_entropy_gradient(logits: np.ndarray, classes: np.ndarray) -> np.ndarray:
    gradient = np.exp(log_softmax(logits))
    gradient[np.arange(len(logits)), classes] -= 1
    return gradient


def _gradients(
    weights: list[np.ndarray], x: np.ndarray, task: PatchTask, targets: np.ndarray, dropout: np.ndarray
) -> list[np.ndarray]:
    """Return the mean loss's gradients. Only each unit's strongest patch gets any."""
    hidden, output, bias = weights
    activations = (x.reshape(-1, x.shape[2]) @ hidden.T).reshape(*x.shape[:2], -1)
    pooled = activations.max(axis=1).clip(0) * dropout
    by_logit = task.gradient(pooled @ output.T + bias, targets) / len(x)
    strongest = x[np.arange(len(x))[:, None], activations.argmax(axis=1)]
    by_unit = by_logit @ output * dropout * (pooled > 0)
    return [np.einsum("bu,bui->ui", by_unit, strongest), by_logit.T @ pooled, by_logit.sum(axis=0)]


class PatchHeadTrainer:
    """`tokens` holds frames × patches × values for each view."""

    def __init__(self, tokens: Sequence[np.ndarray], task: PatchTask, seed: int) -> None:
        self._task, self._seed = task, seed
        step = 1 + task.labelled.size // _SAMPLED_VIEWS
        sample = np.concatenate([view[::step] for view in tokens], dtype=np.float32)
        self._components = Components.fit(sample.reshape(-1, sample.shape[2]), _COMPONENTS)
        self._x = np.array(
            [[self._components(frame.astype(np.float32)) for frame in view] for view in tokens]
        )

    def _train(self, frames: np.ndarray) -> list[np.ndarray]:
        task = self._task
        rng, examples = np.random.default_rng(self._seed), np.argwhere(task.labelled & frames)
        shapes = (UNITS, self._x.shape[3]), (len(task.initial_bias), UNITS)
        weights = [(rng.uniform(-1, 1, shape) / shape[1] ** 0.5).astype(np.float32) for shape in shapes]
        weights.append(task.initial_bias.astype(np.float32))
        means, squares = ([np.zeros_like(weight) for weight in weights] for _ in range(2))
        steps = min(task.max_steps, _MAX_EPOCHS * len(examples) // _BATCH)
        for step in range(1, steps + 1):
            batch = tuple(examples[rng.integers(len(examples), size=_BATCH)].T)
            dropout = (rng.random((_BATCH, UNITS)) > _DROPOUT) / np.float32(1 - _DROPOUT)
            gradients = _gradients(weights, self._x[batch], task, task.targets[batch], dropout)
            rate = task.learning_rate * min(step / steps / _WARM_UP, (1 - step / steps) / (1 - _WARM_UP))
            for weight, gradient, mean, square in zip(weights, gradients, means, squares, strict=True):
                mean += 0.1 * (gradient - mean)
                square += 0.001 * (gradient**2 - square)
                update = mean / (1 - 0.9**step) / (np.sqrt(square / (1 - 0.999**step)) + 1e-8)
                weight -= rate * (update + task.weight_decay * weight)
        return weights

    def fit(self) -> tuple[Linear, Linear]:
        """Return the layer on the tokens, and the one on its pooled units."""
        hidden, output, bias = self._train(np.ones(self._x.shape[1], bool))
        return self._components.head(hidden), Linear(output, bias)

    def out_of_fold(self, folds: np.ndarray) -> np.ndarray:
        """Return frames × outputs: the logits of each frame as taken, from a head that did not see it."""
        logits = np.zeros((len(folds), len(self._task.initial_bias)))
        for test in fold_masks(folds):
            hidden, output, bias = self._train(~test)
            logits[test] = (self._x[0, test] @ hidden.T).max(axis=1).clip(0) @ output.T + bias
        return logits
