"""Positive-unlabelled learning of findings: logistic regression on PCA features.

A report does not name all that a frame shows. The label frequency, `MENTIONED`, is assumed, not estimated.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from entrep.fitting.calibration import fit_temperature
from entrep.fitting.folds import MIN_FRAMES_TO_CALIBRATE, fold_masks
from entrep.fitting.pca import Components
from entrep.fitting.solver import fit_linear_model
from entrep.model.heads.concepts import MENTIONED
from entrep.model.heads.linear import Linear, sigmoid

PRESENT, ABSENT, UNMENTIONED, UNLABELLED = 1, 0, -1, -2

L2_GRID = (3000.0, 1000.0, 300.0, 100.0, 30.0)
DEFAULT_L2 = 30.0
_COMPONENTS = 384
# The share of a weight's prior variance that related findings have in common, where sharing helps.
_SHARED = 0.5


class Block(NamedTuple):
    """Outputs that share a penalty and a temperature.

    `relatedness` is their correlation matrix. As a multi-task prior it lets a rare one borrow from its
    relatives.
    """

    columns: np.ndarray
    relatedness: np.ndarray | None = None


def finding_loss(logits: np.ndarray, labels: np.ndarray) -> tuple[float, np.ndarray]:
    """Return the negative log-likelihood and its gradient.

    An unmentioned finding has the likelihood 1 − MENTIONED·p. That is well above zero even at p = 1, so a
    frame that looks like the positive ones is not pushed to absent.
    """
    labelled, gradient = labels != UNLABELLED, np.zeros_like(logits)
    logits, labels = logits[labelled], labels[labelled]
    p, unmentioned = sigmoid(logits), labels == UNMENTIONED
    omitted = 1 - MENTIONED * p
    stated = np.maximum(np.where(labels == PRESENT, -logits, logits), 0) + np.log1p(np.exp(-abs(logits)))
    gradient[labelled] = np.where(unmentioned, MENTIONED * p * (1 - p) / omitted, p - labels)
    return float(np.where(unmentioned, -np.log(omitted), stated).sum()), gradient


def _fit(x: np.ndarray, labels: np.ndarray, l2_grid: Sequence[float], mixing: np.ndarray) -> list[np.ndarray]:
    """Fit the regularisation path, with warm starts. The last value of `x` is for the bias.

    The weights are `mixing` times independent ones, so their prior covariance is mixing·mixingᵀ.
    """
    views, rows = len(x), (labels != UNLABELLED).any(axis=2)
    x, labels, path = x[rows], labels[rows], [np.zeros((labels.shape[2], x.shape[2]))]

    def loss(latent: np.ndarray) -> tuple[float, np.ndarray]:
        value, gradient = finding_loss(latent @ mixing.T, labels)
        return value, gradient @ mixing

    for l2 in l2_grid:
        path.append(
            fit_linear_model(x, loss, path[-1], views * np.r_[np.full(x.shape[1] - 1, l2), 0.05], 1e-5)
        )
    return [mixing @ weight for weight in path[1:]]


def prior_log_odds(labels: np.ndarray) -> np.ndarray:
    """`labels` is frames × findings."""
    rate = ((labels == PRESENT).sum(axis=0) + 1) / ((labels != UNLABELLED).sum(axis=0) + 2)
    return np.log(rate / (1 - rate))


def calibrate_findings(centre: np.ndarray, logits: np.ndarray, labels: np.ndarray) -> tuple[float, float]:
    """Temperature scaling about `centre`, each finding's prior log-odds."""
    return fit_temperature(lambda t: finding_loss(centre + (logits - centre) / t, labels)[0])


def _mixings(relatedness: np.ndarray | None, count: int) -> list[np.ndarray]:
    independent = np.eye(count)
    if relatedness is None:
        return [independent]
    return [np.linalg.cholesky((1 - _SHARED) * independent + _SHARED * relatedness), independent]


def _cross_validate(
    x: np.ndarray, labels: np.ndarray, folds: np.ndarray, mixings: Sequence[np.ndarray]
) -> tuple[np.ndarray, np.ndarray]:
    """Choose the prior, the penalty and the temperature. Return the weights and the out-of-fold logits."""
    logits = np.zeros((len(mixings), len(L2_GRID), *labels.shape[1:]))
    for test in fold_masks(folds):
        for trial, mixing in zip(logits, mixings, strict=True):
            trial[:, test] = [x[0, test] @ w.T for w in _fit(x[:, ~test], labels[:, ~test], L2_GRID, mixing)]
    centre = prior_log_odds(labels[0])
    fits = {t: calibrate_findings(centre, logits[t], labels[0]) for t in np.ndindex(logits.shape[:2])}
    prior, penalty = best = min(fits, key=lambda trial: fits[trial][1])
    weight = _fit(x, labels, L2_GRID[: penalty + 1], mixings[prior])[-1] / fits[best][0]
    weight[:, -1] += (1 - 1 / fits[best][0]) * centre
    return weight, centre + (logits[best] - centre) / fits[best][0]


def fit_findings(
    features: np.ndarray,
    labels: np.ndarray,
    folds: np.ndarray,
    blocks: Sequence[Block] = (),
    emphasis: np.ndarray | float = 1,
) -> tuple[Linear, np.ndarray | None]:
    """Return the head and, if it could be calibrated, the first view's out-of-fold logits.

    `features` and `labels` are views × frames × values or findings. By default these are one block.
    """
    labelled = (labels != UNLABELLED).any(axis=2)
    components = Components.fit(features[labelled], _COMPONENTS, emphasis)
    x, validated = components(features), len(set(folds)) > 1 and labelled[0].sum() >= MIN_FRAMES_TO_CALIBRATE
    weight, logits = np.zeros((labels.shape[2], x.shape[2])), np.zeros(labels.shape[1:])
    for columns, relatedness in blocks or [Block(np.arange(labels.shape[2]))]:
        mixings = _mixings(relatedness, len(columns))
        if validated:
            weight[columns], logits[:, columns] = _cross_validate(x, labels[..., columns], folds, mixings)
        else:
            [weight[columns]] = _fit(x, labels[..., columns], [DEFAULT_L2], mixings[0])
    return components.head(weight), logits if validated else None
