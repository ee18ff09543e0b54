"""Positive-unlabelled learning of findings: logistic regression on PCA features.

A report does not name all that a frame shows. The label frequency, `MENTIONED`, is assumed, not estimated.
"""

from functools import partial

import numpy as np

from entrep.fitting.calibration import fit_temperature
from entrep.fitting.folds import MIN_FRAMES_TO_CALIBRATE, fold_masks
from entrep.fitting.solver import fit_linear_model
from entrep.fitting.standardise import Standardiser
from entrep.model.heads.concepts import MENTIONED
from entrep.model.heads.linear import Linear, sigmoid

PRESENT, ABSENT, UNMENTIONED, UNLABELLED = 1, 0, -1, -2

L2_GRID = (3000.0, 300.0, 30.0, 3.0)
DEFAULT_L2 = 30.0
_MAX_DIMENSIONS = 768


def finding_loss(logits: np.ndarray, labels: np.ndarray) -> tuple[float, np.ndarray]:
    """Return the negative log-likelihood and its gradient.

    An unmentioned finding has the likelihood 1 − MENTIONED·p. That is well above zero even at p = 1, so a
    frame that looks like the positive ones is not pushed to absent.
    """
    p = sigmoid(logits)
    omitted = 1 - MENTIONED * p
    cases = [labels == PRESENT, labels == ABSENT, labels == UNMENTIONED]
    losses = np.select(cases, [np.logaddexp(0, -logits), np.logaddexp(0, logits), -np.log(omitted)])
    return float(losses.sum()), np.select(cases, [p - 1, p, MENTIONED * p * (1 - p) / omitted])


def _fit(x: np.ndarray, labels: np.ndarray, l2_grid: tuple[float, ...]) -> list[np.ndarray]:
    """Fit the regularisation path, with warm starts. The last column of `x` is for the bias."""
    path = [np.zeros((labels.shape[1], x.shape[1]))]
    for l2 in l2_grid:
        penalty = np.r_[np.full(x.shape[1] - 1, l2), 0.05]
        path.append(fit_linear_model(x, partial(finding_loss, labels=labels), path[-1], penalty, 1e-6))
    return path[1:]


def _calibrate(centre: np.ndarray, logits: np.ndarray, labels: np.ndarray) -> tuple[float, float]:
    """Temperature scaling about `centre`, each finding's prior log-odds."""
    return fit_temperature(lambda t: finding_loss(centre + (logits - centre) / t, labels)[0])


def fit_findings(
    features: np.ndarray, labels: np.ndarray, folds: np.ndarray
) -> tuple[Linear, np.ndarray | None]:
    """`labels` is frames × findings. Also return out-of-fold probabilities, if it could be calibrated."""
    standardise = Standardiser.fit(features)
    axes = np.linalg.svd(standardise(features), full_matrices=False)[2][:_MAX_DIMENSIONS]
    x = np.c_[standardise(features) @ axes.T, np.ones(len(features))]
    labelled = labels != UNLABELLED
    l2, scale, probabilities, centre = DEFAULT_L2, 1.0, None, np.zeros(labels.shape[1])
    if len(set(folds)) > 1 and labelled.any(axis=1).sum() >= MIN_FRAMES_TO_CALIBRATE:
        logits = np.zeros((len(L2_GRID), *labels.shape))
        for test in fold_masks(folds):
            logits[:, test] = [x[test] @ weight.T for weight in _fit(x[~test], labels[~test], L2_GRID)]
        rate = ((labels == PRESENT).sum(axis=0) + 1) / (labelled.sum(axis=0) + 2)
        centre = np.log(rate / (1 - rate))
        trials = [_calibrate(centre, trial, labels) for trial in logits]
        best = int(np.argmin([loss for _, loss in trials]))
        l2, scale = L2_GRID[best], 1 / trials[best][0]
        probabilities = sigmoid(centre + scale * (logits[best] - centre))
    weight = scale * _fit(x, labels, tuple(s for s in L2_GRID if s >= l2))[-1]
    return standardise.then(weight[:, :-1] @ axes, weight[:, -1] + (1 - scale) * centre), probabilities
