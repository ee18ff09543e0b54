"""Ridge regression from frames to the text encoder's space, centred on the training descriptions."""

from collections.abc import Callable

import numpy as np

from entrep.fitting.folds import fold_masks
from entrep.fitting.solver import ridge
from entrep.fitting.standardise import Standardiser
from entrep.model.heads.bundle import TextSpace
from entrep.model.heads.linear import Linear, l2_normalize

L2_GRID = (10_000.0, 3000.0, 1000.0, 300.0, 100.0, 30.0)
DEFAULT_L2 = 100.0
TRANSLATION_L2 = 0.01

Fitted = tuple[TextSpace, np.ndarray | None, dict[str, float]]


def _cross_validate(
    fit: Callable[[np.ndarray, float], Linear], features: np.ndarray, targets: np.ndarray, folds: np.ndarray
) -> tuple[Linear, np.ndarray | None, dict[str, float]]:
    """`fit` takes a mask of frames and a penalty. Also return the out-of-fold vectors, if there are folds."""
    figures: dict[str, float] = {}
    l2, out_of_fold = DEFAULT_L2, None
    for trial in L2_GRID if len(set(folds)) > 1 else ():
        vectors = np.zeros_like(targets)
        for held_out in fold_masks(folds):
            vectors[held_out] = l2_normalize(fit(~held_out, trial)(features[held_out]))
        if (cosine := float((vectors * targets).sum(axis=1).mean())) > figures.get("cosine", -2):
            figures, l2, out_of_fold = {"cosine": cosine, "penalty": trial}, trial, vectors
    return fit(np.ones(len(folds), bool), l2), out_of_fold, figures


def fit_text_space(
    features: np.ndarray, targets: np.ndarray, wordings: np.ndarray, meanings: np.ndarray, folds: np.ndarray
) -> Fitted:
    """Regress each frame onto its description's vector, and each wording onto its meaning's.

    A general text encoder places clinical Vietnamese far from its English translation. So queries
    get the smallest correction that takes the training set's `wordings` to their `meanings`.
    """
    centre = targets.mean(axis=0)
    centred = l2_normalize(targets - centre)

    def fit(rows: np.ndarray, l2: float) -> Linear:
        standardise, mean = Standardiser.fit(features[rows]), centred[rows].mean(axis=0)
        return standardise.then(ridge(standardise(features[rows]), centred[rows] - mean, l2), mean)

    frames, out_of_fold, figures = _cross_validate(fit, features, centred, folds)
    weight = np.eye(len(centre)) + ridge(wordings - centre, meanings - wordings, TRANSLATION_L2)
    return TextSpace(frames, Standardiser(centre, np.ones_like(centre)).then(weight)), out_of_fold, figures


def correct_text_space(
    old: TextSpace, standardise: Standardiser, features: np.ndarray, targets: np.ndarray, folds: np.ndarray
) -> Fitted:
    """Regress only what the old space gets wrong about these frames. Words keep their places."""
    projected = l2_normalize(old.words(targets))
    errors = projected - old.frames(features)

    def fit(rows: np.ndarray, l2: float) -> Linear:
        change = standardise.then(ridge(standardise(features[rows]), errors[rows], l2))
        return Linear(old.frames.weight + change.weight, old.frames.bias + change.bias)

    frames, out_of_fold, figures = _cross_validate(fit, features, projected, folds)
    return TextSpace(frames, old.words), out_of_fold, figures
