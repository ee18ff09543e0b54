"""Logistic regression whose probabilities are calibrated on out-of-fold predictions."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from entrep.heads.linear import Linear, Standardiser, held_out

_STRENGTHS = (3000.0, 1000.0, 300.0, 100.0, 10.0)
_UNVALIDATED_STRENGTH = 10.0
_LEAST_TO_CALIBRATE = 20


def log_softmax(logits: np.ndarray) -> np.ndarray:
    shifted = logits - logits.max(axis=-1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(axis=-1, keepdims=True))


@dataclass(frozen=True)
class Classifier:
    classes: tuple[str, ...]
    logits: Linear
    calibrated: bool

    def probabilities(self, features: np.ndarray) -> np.ndarray:
        return np.exp(log_softmax(self.logits(features)))


def fit_logistic(features: np.ndarray, targets: np.ndarray, classes: int, strength: float) -> Linear:
    """Minimise the summed cross-entropy plus strength·|W|²/2, on standardised features."""
    from scipy.optimize import minimize  # Slow to import, and only fitting needs it.

    standardise = Standardiser.fit(features)
    x = np.c_[standardise(features), np.ones(len(features))]
    wanted = np.eye(classes)[targets]
    penalty = np.r_[np.full(features.shape[1], strength), 1e-3]

    def loss(flat: np.ndarray) -> tuple[float, np.ndarray]:
        weight = flat.reshape(classes, -1)
        logs = log_softmax(x @ weight.T)
        gradient = (np.exp(logs) - wanted).T @ x + penalty * weight
        return (-(wanted * logs).sum() + (penalty * weight**2).sum() / 2) / len(x), gradient.ravel() / len(x)

    start = np.zeros(classes * x.shape[1])
    weight = minimize(loss, start, jac=True, method="L-BFGS-B", options={"maxiter": 200}).x.reshape(
        classes, -1
    )
    return standardise.then(weight[:, :-1], weight[:, -1])


def fit_temperature(logits: np.ndarray, targets: np.ndarray) -> tuple[float, float]:
    """Return the temperature with the least cross-entropy, and that cross-entropy.

    Targets are softened by one error in n + 2, so that a validation without errors does not
    claim certainty.
    """
    from scipy.optimize import minimize_scalar

    doubt = 1 / (len(targets) + 2)
    wanted = np.where(np.eye(logits.shape[1], dtype=bool)[targets], 1 - doubt, doubt / (logits.shape[1] - 1))
    best = minimize_scalar(
        lambda log: -(wanted * log_softmax(logits / np.exp(log))).sum(axis=1).mean(),
        bounds=(-3, 3),
        method="bounded",
    )
    return float(np.exp(best.x)), float(best.fun)


def fit_classifier(
    features: np.ndarray, labels: Sequence[str], folds: np.ndarray
) -> tuple[Classifier, dict[str, float]]:
    """Choose the penalty and the temperature across folds. Return the head and its validation figures."""
    names, targets = np.unique(labels, return_inverse=True)
    classes = tuple(names.tolist())
    # A frame whose class lies wholly in its own fold cannot be predicted, and would only teach doubt.
    judged = np.zeros(len(targets), bool)
    for held in held_out(folds):
        judged[held] = np.isin(targets[held], targets[~held])
    if judged.sum() < _LEAST_TO_CALIBRATE:
        return Classifier(
            classes, fit_logistic(features, targets, len(classes), _UNVALIDATED_STRENGTH), False
        ), {}

    trials = []
    for strength in _STRENGTHS:
        logits = np.zeros((len(targets), len(classes)))
        for held in held_out(folds):
            logits[held] = fit_logistic(features[~held], targets[~held], len(classes), strength)(
                features[held]
            )
        temperature, loss = fit_temperature(logits[judged], targets[judged])
        trials.append((loss, strength, temperature, float((logits.argmax(axis=1) == targets).mean())))
    _, strength, temperature, accuracy = min(trials)
    final = fit_logistic(features, targets, len(classes), strength)
    head = Classifier(classes, Linear(final.weight / temperature, final.bias / temperature), True)
    return head, {"accuracy": accuracy, "penalty": strength, "temperature": temperature}
