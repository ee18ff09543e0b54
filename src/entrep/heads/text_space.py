"""A space that frames and words share: the text encoder's own, centred on the training descriptions."""

from dataclasses import dataclass

import numpy as np

from entrep.heads.linear import Linear, Standardiser, held_out, ridge, unit

_STRENGTHS = (10_000.0, 3000.0, 1000.0, 300.0, 100.0, 30.0)
_UNVALIDATED_STRENGTH = 100.0
_TRANSLATION_STRENGTH = 0.01


@dataclass(frozen=True)
class TextSpace:
    frames: Linear
    words: Linear


def _regression(features: np.ndarray, targets: np.ndarray, strength: float) -> Linear:
    standardise = Standardiser.fit(features)
    mean = targets.mean(axis=0)
    return standardise.then(ridge(standardise(features), targets - mean, strength), mean)


def fit_text_space(
    features: np.ndarray, targets: np.ndarray, wordings: np.ndarray, meanings: np.ndarray, folds: np.ndarray
) -> tuple[TextSpace, np.ndarray | None, dict[str, float]]:
    """Regress each frame onto its description's vector, and each wording onto its meaning's.

    A general text encoder places clinical Vietnamese far from its English translation. So queries
    get the least correction that takes the training set's `wordings` to their `meanings`.
    Also return the frames' out-of-fold vectors, if there are folds.
    """
    centre = targets.mean(axis=0)
    centred = unit(targets - centre)
    figures: dict[str, float] = {}
    strength, out_of_fold = _UNVALIDATED_STRENGTH, None
    for trial in _STRENGTHS if len(set(folds)) > 1 else ():
        vectors = np.zeros_like(centred)
        for held in held_out(folds):
            vectors[held] = unit(_regression(features[~held], centred[~held], trial)(features[held]))
        if (cosine := float((vectors * centred).sum(axis=1).mean())) > figures.get("cosine", -2):
            figures, strength, out_of_fold = {"cosine": cosine, "penalty": trial}, trial, vectors
    weight = np.eye(len(centre)) + ridge(wordings - centre, meanings - wordings, _TRANSLATION_STRENGTH)
    words = Standardiser(centre, np.ones_like(centre)).then(weight)
    return TextSpace(_regression(features, centred, strength), words), out_of_fold, figures
