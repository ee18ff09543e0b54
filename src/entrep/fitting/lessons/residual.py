"""Residual (offset) logistic regression on PCA features, with the old head's logits as the offset.

The L2 penalty pulls towards the old head, so a few new labels do not make it forget.
"""

from dataclasses import dataclass

import numpy as np

from entrep.fitting.calibration import fit_temperature
from entrep.fitting.folds import fold_masks
from entrep.fitting.logistic import Loss
from entrep.fitting.pca import principal_axes
from entrep.fitting.solver import fit_linear_model
from entrep.fitting.standardise import Standardiser
from entrep.model.heads.linear import Linear

_MIN_FRAMES_TO_VALIDATE = 20
_L2_GRID = (3000.0, 1000.0, 300.0, 100.0, 30.0)
_DEFAULT_L2 = 300.0
_MAX_DIMENSIONS = 384
# The bias is penalised too: corrections are the hard frames, and say little about how common a class is.
_BIAS_INPUT = 8.0


@dataclass(frozen=True)
class PcaBasis:
    """`x` holds the frames' PCA scores, with a last column for the bias.

    `repeats` is the mean number of rows for a frame. A frame counts once, however many views it has.
    """

    standardise: Standardiser
    directions: np.ndarray
    x: np.ndarray
    repeats: float

    @classmethod
    def of(cls, features: np.ndarray, standardise: Standardiser, repeats: float) -> "PcaBasis":
        x = standardise(features)
        directions = principal_axes(x, _MAX_DIMENSIONS)[1]
        return cls(standardise, directions, np.c_[x @ directions.T, np.full(len(x), _BIAS_INPUT)], repeats)

    def linear(self, weight: np.ndarray) -> Linear:
        return self.standardise.then(weight[:, :-1] @ self.directions, _BIAS_INPUT * weight[:, -1])


def _fit(basis: PcaBasis, offset: np.ndarray, loss: Loss, rows: np.ndarray, l2: float) -> np.ndarray:
    start, offset, x = np.zeros((offset.shape[1], basis.x.shape[1])), offset[rows], basis.x[rows]
    return fit_linear_model(x, lambda logits: loss(offset + logits, rows), start, basis.repeats * l2)


def _temperature(logits: np.ndarray, loss: Loss, rows: np.ndarray) -> float:
    return fit_temperature(lambda temperature: loss(logits[rows] / temperature, rows)[0])[0]


@dataclass(frozen=True)
class Residual:
    """`out_of_fold` are the corrected logits of frames whose group was left out of the fit."""

    head: Linear
    out_of_fold: np.ndarray
    validated: bool


def fit_residual(
    basis: PcaBasis, offset: np.ndarray, loss: Loss, labelled: np.ndarray, folds: np.ndarray
) -> Residual:
    """`offset` holds the old head's logits. With all zeros there is none, and a temperature is fitted."""
    validated = bool(
        labelled.sum() >= basis.repeats * _MIN_FRAMES_TO_VALIDATE and len(set(folds[labelled])) > 1
    )
    trials = []
    for l2 in _L2_GRID if validated else (_DEFAULT_L2,):
        logits = offset.astype(float)
        for held_out in fold_masks(folds):
            logits[held_out] += basis.x[held_out] @ _fit(basis, offset, loss, labelled & ~held_out, l2).T
        scale = 1 / _temperature(logits, loss, labelled) if validated and not offset.any() else 1.0
        trials.append((loss(scale * logits[labelled], labelled)[0], l2, scale, scale * logits))
    _, l2, scale, logits = min(trials, key=lambda trial: trial[0])
    weight = scale * _fit(basis, offset, loss, labelled, l2)
    return Residual(basis.linear(weight), logits, validated)
