"""Fit what to add to a head's logits, so that a few new labels teach it without making it forget."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from entrep.heads.linear import Linear, Standardiser, held_out
from entrep.heads.logistic import log_softmax

# Takes some frames' logits and their mask. Gives the summed loss, and its gradient.
Loss = Callable[[np.ndarray, np.ndarray], tuple[float, np.ndarray]]

LEAST_TO_VALIDATE = 20
_STRENGTHS = (3000.0, 1000.0, 300.0, 100.0, 30.0)
_UNVALIDATED_STRENGTH = 300.0
_MOST_DIMENSIONS = 384
# The bias is held back too: corrections are the hard frames, and say little about how common a class is.
_BIAS_INPUT = 8.0


@dataclass(frozen=True)
class Basis:
    """Frames in few dimensions, with a last column for the bias, and the way back to their features."""

    standardise: Standardiser
    directions: np.ndarray
    x: np.ndarray

    @classmethod
    def of(cls, features: np.ndarray, standardise: Standardiser) -> "Basis":
        plain = standardise(features)
        directions = np.linalg.svd(plain, full_matrices=False)[2][:_MOST_DIMENSIONS]
        return cls(standardise, directions, np.c_[plain @ directions.T, np.full(len(plain), _BIAS_INPUT)])

    def linear(self, weight: np.ndarray) -> Linear:
        return self.standardise.then(weight[:, :-1] @ self.directions, _BIAS_INPUT * weight[:, -1])


def class_loss(allowed: np.ndarray) -> Loss:
    """The cross-entropy where a label allows several classes, as "ear" allows both ears."""

    def loss(logits: np.ndarray, rows: np.ndarray) -> tuple[float, np.ndarray]:
        logs = log_softmax(logits)
        within = np.where(allowed[rows], logs, -np.inf)
        chance = np.logaddexp.reduce(within, axis=1, keepdims=True)
        return -float(chance.sum()), np.exp(logs) - np.exp(within - chance)

    return loss


def _fit(x: np.ndarray, offset: np.ndarray, loss: Loss, rows: np.ndarray, strength: float) -> np.ndarray:
    from scipy.optimize import minimize

    x, offset = x[rows], offset[rows]
    # In these units the curvature is about the same in every direction, so few steps are needed.
    scale = (0.05 * (x**2).sum(axis=0) + strength) ** -0.5

    def penalised(flat: np.ndarray) -> tuple[float, np.ndarray]:
        weight = flat.reshape(offset.shape[1], -1) * scale
        value, gradient = loss(offset + x @ weight.T, rows)
        return value + strength * (weight**2).sum() / 2, (
            (gradient.T @ x + strength * weight) * scale
        ).ravel()

    start = np.zeros(offset.shape[1] * x.shape[1])
    best = minimize(penalised, start, jac=True, method="L-BFGS-B", options={"maxiter": 100, "ftol": 1e-7})
    return best.x.reshape(offset.shape[1], -1) * scale


def _stretch(logits: np.ndarray, loss: Loss, rows: np.ndarray) -> float:
    from scipy.optimize import minimize_scalar

    # The pull towards 1 keeps a validation without errors from claiming certainty.
    best = minimize_scalar(
        lambda log: loss(np.exp(log) * logits[rows], rows)[0] + log**2, bounds=(-3, 3), method="bounded"
    )
    return float(np.exp(best.x))


@dataclass(frozen=True)
class Correction:
    """`out_of_fold` are the corrected logits of frames whose group was left out of the fit."""

    head: Linear
    out_of_fold: np.ndarray
    validated: bool


def fit_correction(
    basis: Basis, offset: np.ndarray, loss: Loss, labelled: np.ndarray, folds: np.ndarray
) -> Correction:
    """`offset` holds the old head's logits. All zeros mean that there is none, and free the scale."""
    masks = list(held_out(folds))
    validated = bool(labelled.sum() >= LEAST_TO_VALIDATE and len(set(folds[labelled])) > 1)
    trials = []
    for strength in _STRENGTHS if validated else (_UNVALIDATED_STRENGTH,):
        logits = offset.astype(float)
        for held in masks:
            logits[held] += basis.x[held] @ _fit(basis.x, offset, loss, labelled & ~held, strength).T
        stretch = _stretch(logits, loss, labelled) if validated and not offset.any() else 1.0
        trials.append((loss(stretch * logits[labelled], labelled)[0], strength, stretch, stretch * logits))
    _, strength, stretch, logits = min(trials, key=lambda trial: trial[0])
    weight = stretch * _fit(basis.x, offset, loss, labelled, strength)
    return Correction(basis.linear(weight), logits, validated)
