"""Learn findings from reports, which do not mention all that is there."""

import numpy as np

from entrep.heads.classifier import LEAST_TO_CALIBRATE
from entrep.heads.linear import Linear, Standardiser, held_out

PRESENT, ABSENT, UNMENTIONED, UNJUDGED = 1, 0, -1, -2
# The assumed chance that a report names a finding that the frame shows. Reports alone cannot tell it.
MENTIONED = 0.8

STRENGTHS = (3000.0, 300.0, 30.0, 3.0)
UNVALIDATED_STRENGTH = 30.0
_MOST_DIMENSIONS = 768


def sigmoid(logits: np.ndarray) -> np.ndarray:
    return 0.5 + 0.5 * np.tanh(logits / 2)


def finding_loss(logits: np.ndarray, labels: np.ndarray) -> tuple[float, np.ndarray]:
    """Return the negative log-likelihood and its gradient.

    Silence has the chance 1 − MENTIONED·p. That stays likely however sure the finding is, so a frame
    that looks like the positive ones is not pushed to absent.
    """
    p = sigmoid(logits)
    silence = 1 - MENTIONED * p
    cases = [labels == PRESENT, labels == ABSENT, labels == UNMENTIONED]
    losses = np.select(cases, [np.logaddexp(0, -logits), np.logaddexp(0, logits), -np.log(silence)])
    return float(losses.sum()), np.select(cases, [p - 1, p, MENTIONED * p * (1 - p) / silence])


def _fit(x: np.ndarray, labels: np.ndarray, strengths: tuple[float, ...]) -> list[np.ndarray]:
    """Each fit starts from the one before. `x` has orthogonal columns, and then one for the bias."""
    from scipy.optimize import minimize

    fits, weight = [], np.zeros((labels.shape[1], x.shape[1]))
    for strength in strengths:
        penalty = np.r_[np.full(x.shape[1] - 1, strength), 0.05]
        # In these units the curvature is about the same in every direction, so few steps are needed.
        scale = (0.05 * (x**2).sum(axis=0) + penalty) ** -0.5

        def loss(flat: np.ndarray, penalty: np.ndarray, scale: np.ndarray) -> tuple[float, np.ndarray]:
            trial = flat.reshape(labels.shape[1], -1) * scale
            value, gradient = finding_loss(x @ trial.T, labels)
            return value + (penalty * trial**2).sum() / 2, (
                (gradient.T @ x + penalty * trial) * scale
            ).ravel()

        options = {"maxiter": 100, "ftol": 1e-6}
        best = minimize(loss, (weight / scale).ravel(), (penalty, scale), "L-BFGS-B", True, options=options)
        fits.append(weight := best.x.reshape(weight.shape) * scale)
    return fits


def _sharpness(centre: np.ndarray, logits: np.ndarray, labels: np.ndarray) -> tuple[float, float]:
    """Return the least loss that stretching the logits about `centre` gives, and that stretch."""
    from scipy.optimize import minimize_scalar

    best = minimize_scalar(
        # The pull towards 1 keeps a validation without errors from claiming certainty.
        lambda log: finding_loss(centre + np.exp(log) * (logits - centre), labels)[0] + log**2,
        bounds=(-3, 3),
        method="bounded",
    )
    return float(best.fun), float(np.exp(best.x))


def fit_findings(
    features: np.ndarray, labels: np.ndarray, folds: np.ndarray
) -> tuple[Linear, np.ndarray | None]:
    """`labels` is frames × findings. Also return out-of-fold probabilities, if it could be calibrated."""
    standardise = Standardiser.fit(features)
    main = np.linalg.svd(standardise(features), full_matrices=False)[2][:_MOST_DIMENSIONS]
    x = np.c_[standardise(features) @ main.T, np.ones(len(features))]
    judged = labels != UNJUDGED
    masks = list(held_out(folds))
    strength, stretch, chances, centre = UNVALIDATED_STRENGTH, 1.0, None, np.zeros(labels.shape[1])
    if masks and judged.any(axis=1).sum() >= LEAST_TO_CALIBRATE:
        logits = np.zeros((len(STRENGTHS), *labels.shape))
        for held in masks:
            logits[:, held] = [x[held] @ weight.T for weight in _fit(x[~held], labels[~held], STRENGTHS)]
        rate = ((labels == PRESENT).sum(axis=0) + 1) / (judged.sum(axis=0) + 2)
        centre = np.log(rate / (1 - rate))
        trials = [_sharpness(centre, trial, labels) for trial in logits]
        best = int(np.argmin([loss for loss, _ in trials]))
        strength, stretch = STRENGTHS[best], trials[best][1]
        chances = sigmoid(centre + stretch * (logits[best] - centre))
    weight = stretch * _fit(x, labels, tuple(s for s in STRENGTHS if s >= strength))[-1]
    return standardise.then(weight[:, :-1] @ main, weight[:, -1] + (1 - stretch) * centre), chances
