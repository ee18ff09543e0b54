"""Multinomial logistic regression, with its L2 penalty chosen by cross-validation."""

from collections.abc import Callable

import numpy as np

from entrep.fitting.calibration import calibrate_classes
from entrep.fitting.folds import fold_masks
from entrep.fitting.solver import fit_linear_model
from entrep.fitting.standardise import Standardiser
from entrep.model.heads.linear import Linear, log_softmax

L2_GRID = (3000.0, 1000.0, 300.0, 100.0, 10.0)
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


def fit_logistic(features: np.ndarray, targets: np.ndarray, classes: int, l2: float) -> Linear:
    """Minimise the summed cross-entropy plus l2·|W|²/2, on standardised features."""
    standardise, loss = Standardiser.fit(features), class_loss(np.eye(classes, dtype=bool)[targets])
    x, all_rows = np.c_[standardise(features), np.ones(len(features))], np.ones(len(features), bool)
    start, penalty = np.zeros((classes, x.shape[1])), np.r_[np.full(features.shape[1], l2), 1e-3]
    weight = fit_linear_model(x, lambda logits: loss(logits, all_rows), start, penalty, 1e-9)
    return standardise.then(weight[:, :-1], weight[:, -1])


def fit_across_folds(
    features: np.ndarray, targets: np.ndarray, classes: int, folds: np.ndarray, validated: np.ndarray
) -> tuple[Linear, list[Linear]]:
    """Choose the penalty on the `validated` frames. Return the head of all frames, and each fold's head."""
    if not validated.any():
        return fit_logistic(features, targets, classes, DEFAULT_L2), []
    trials = {}
    for l2 in L2_GRID:
        heads = [fit_logistic(features[~test], targets[~test], classes, l2) for test in fold_masks(folds)]
        logits = out_of_fold(heads, features, folds)
        trials[l2] = calibrate_classes(logits[validated], targets[validated])[1], heads
    l2 = min(trials, key=lambda trial: trials[trial][0])
    return fit_logistic(features, targets, classes, l2), trials[l2][1]


def out_of_fold(heads: list[Linear], features: np.ndarray, folds: np.ndarray) -> np.ndarray:
    """Return each frame's logits from the head that did not see it."""
    logits = np.zeros((len(features), len(heads[0].bias)))
    for head, test in zip(heads, fold_masks(folds), strict=True):
        logits[test] = head(features[test])
    return logits
