"""Logistic regression and temperature scaling."""

import numpy as np

from entrep.heads.linear import Linear, Standardiser, held_out

STRENGTHS = (3000.0, 1000.0, 300.0, 100.0, 10.0)
UNVALIDATED_STRENGTH = 10.0


def log_softmax(logits: np.ndarray) -> np.ndarray:
    shifted = logits - logits.max(axis=-1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(axis=-1, keepdims=True))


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


def fit_across_folds(
    features: np.ndarray, targets: np.ndarray, classes: int, folds: np.ndarray, judged: np.ndarray
) -> tuple[Linear, list[Linear]]:
    """Choose the penalty on the `judged` frames. Return the head of all frames, and each fold's head."""
    if not judged.any():
        return fit_logistic(features, targets, classes, UNVALIDATED_STRENGTH), []
    trials = {}
    for strength in STRENGTHS:
        heads = [fit_logistic(features[~held], targets[~held], classes, strength) for held in held_out(folds)]
        logits = out_of_fold(heads, features, folds)
        trials[strength] = fit_temperature(logits[judged], targets[judged])[1], heads
    strength = min(trials, key=lambda trial: trials[trial][0])
    return fit_logistic(features, targets, classes, strength), trials[strength][1]


def out_of_fold(heads: list[Linear], features: np.ndarray, folds: np.ndarray) -> np.ndarray:
    """Answer each frame with the head that did not see it."""
    logits = np.zeros((len(features), len(heads[0].bias)))
    for head, held in zip(heads, held_out(folds), strict=True):
        logits[held] = head(features[held])
    return logits
