"""Multinomial logistic regression, with its L2 penalty chosen by cross-validation."""

from collections.abc import Callable, Sequence

import numpy as np

from entrep.fitting.calibration import calibrate_classes
from entrep.fitting.folds import fold_masks
from entrep.fitting.pca import Components
from entrep.fitting.solver import fit_linear_model
from entrep.fitting.tasks import UNKNOWN
from entrep.model.heads.linear import Linear, log_softmax

L2_GRID = (3000.0, 1000.0, 300.0, 100.0, 10.0)
_COMPONENTS = 384
DEFAULT_L2 = 10.0

# Takes some frames' logits and their mask. Gives the summed loss, and its gradient.
Loss = Callable[[np.ndarray, np.ndarray], tuple[float, np.ndarray]]


def class_loss(allowed: np.ndarray) -> Loss:
    """The cross-entropy where a label allows several classes, as "ear" allows both ears."""

    def loss(logits: np.ndarray, rows: np.ndarray) -> tuple[float, np.ndarray]:
        logs = log_softmax(logits)
        within = np.where(allowed[rows], logs, -np.inf)
        log_likelihood = np.logaddexp.reduce(within, axis=1, keepdims=True)
        return -float(log_likelihood.sum()), np.exp(logs) - np.exp(within - log_likelihood)

    return loss


class LogisticRegression:
    """`features` is views × frames × values, and `targets` views × frames, with UNKNOWN for no label.

    A frame counts once however many views it has, and all its views are held out with it.
    """

    def __init__(
        self, features: np.ndarray, targets: np.ndarray, classes: int, emphasis: np.ndarray | float = 1
    ) -> None:
        self._targets, self._classes = targets, classes
        self._components = Components.fit(features[targets != UNKNOWN], _COMPONENTS, emphasis)
        self._x = self._components(features)

    def _path(self, frames: np.ndarray, l2_grid: Sequence[float]) -> list[np.ndarray]:
        """Minimise the summed cross-entropy plus l2·|W|²/2 for each penalty, with warm starts."""
        rows = (self._targets != UNKNOWN) & frames
        x, loss = self._x[rows], class_loss(np.eye(self._classes, dtype=bool)[self._targets[rows]])
        path, every = [np.zeros((self._classes, x.shape[1]))], np.ones(len(x), bool)
        for l2 in l2_grid:
            penalty = len(self._x) * np.r_[np.full(x.shape[1] - 1, l2), 1e-2]
            path.append(fit_linear_model(x, lambda logits: loss(logits, every), path[-1], penalty, 1e-6))
        return path[1:]

    def fit(self, l2: float) -> Linear:
        return self._components.head(self._path(np.ones(self._x.shape[1], bool), [l2])[0])

    def logits_after(self, frames: np.ndarray, l2: float) -> np.ndarray:
        """Return the logits of every frame as taken, from a head that is fitted on some frames only."""
        return self._x[0] @ self._path(frames, [l2])[0].T

    def out_of_fold(self, folds: np.ndarray, l2_grid: Sequence[float]) -> np.ndarray:
        """Return penalties × views × frames × classes: logits from the heads that did not see the frame."""
        logits = np.zeros((len(l2_grid), *self._targets.shape, self._classes))
        for test in fold_masks(folds):
            logits[:, :, test] = [self._x[:, test] @ weight.T for weight in self._path(~test, l2_grid)]
        return logits

    def choose_l2(self, folds: np.ndarray, validated: np.ndarray) -> tuple[float, np.ndarray]:
        """Return the penalty that suits all views of the `validated` frames, and its out-of-fold logits."""
        if not validated.any():
            return DEFAULT_L2, np.zeros((*self._targets.shape, self._classes))
        trials, rows = self.out_of_fold(folds, L2_GRID), (self._targets != UNKNOWN) & validated
        best = int(np.argmin([calibrate_classes(logits[rows], self._targets[rows])[1] for logits in trials]))
        return L2_GRID[best], trials[best]
