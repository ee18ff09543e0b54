"""A space that frames and words share: the text encoder's own, centred on the training descriptions."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from entrep.heads.linear import Linear, Standardiser, held_out, ridge, unit

STRENGTHS = (10_000.0, 3000.0, 1000.0, 300.0, 100.0, 30.0)
UNVALIDATED_STRENGTH = 100.0
TRANSLATION_STRENGTH = 0.01


@dataclass(frozen=True)
class TextSpace:
    frames: Linear
    words: Linear


Fitted = tuple[TextSpace, np.ndarray | None, dict[str, float]]


def _validated(
    fit: Callable[[np.ndarray, float], Linear], features: np.ndarray, targets: np.ndarray, folds: np.ndarray
) -> tuple[Linear, np.ndarray | None, dict[str, float]]:
    """`fit` takes a mask of frames and a penalty. Also return the out-of-fold vectors, if there are folds."""
    figures: dict[str, float] = {}
    strength, out_of_fold = UNVALIDATED_STRENGTH, None
    for trial in STRENGTHS if len(set(folds)) > 1 else ():
        vectors = np.zeros_like(targets)
        for held in held_out(folds):
            vectors[held] = unit(fit(~held, trial)(features[held]))
        if (cosine := float((vectors * targets).sum(axis=1).mean())) > figures.get("cosine", -2):
            figures, strength, out_of_fold = {"cosine": cosine, "penalty": trial}, trial, vectors
    return fit(np.ones(len(folds), bool), strength), out_of_fold, figures


def fit_text_space(
    features: np.ndarray, targets: np.ndarray, wordings: np.ndarray, meanings: np.ndarray, folds: np.ndarray
) -> Fitted:
    """Regress each frame onto its description's vector, and each wording onto its meaning's.

    A general text encoder places clinical Vietnamese far from its English translation. So queries
    get the least correction that takes the training set's `wordings` to their `meanings`.
    """
    centre = targets.mean(axis=0)
    centred = unit(targets - centre)

    def fit(rows: np.ndarray, strength: float) -> Linear:
        standardise, mean = Standardiser.fit(features[rows]), centred[rows].mean(axis=0)
        return standardise.then(ridge(standardise(features[rows]), centred[rows] - mean, strength), mean)

    frames, out_of_fold, figures = _validated(fit, features, centred, folds)
    weight = np.eye(len(centre)) + ridge(wordings - centre, meanings - wordings, TRANSLATION_STRENGTH)
    return TextSpace(frames, Standardiser(centre, np.ones_like(centre)).then(weight)), out_of_fold, figures


def correct_text_space(
    old: TextSpace, standardise: Standardiser, features: np.ndarray, targets: np.ndarray, folds: np.ndarray
) -> Fitted:
    """Regress only what the old space gets wrong about these frames. Words keep their places."""
    wanted = unit(old.words(targets))
    errors = wanted - old.frames(features)

    def fit(rows: np.ndarray, strength: float) -> Linear:
        change = standardise.then(ridge(standardise(features[rows]), errors[rows], strength))
        return Linear(old.frames.weight + change.weight, old.frames.bias + change.bias)

    frames, out_of_fold, figures = _validated(fit, features, wanted, folds)
    return TextSpace(frames, old.words), out_of_fold, figures
