"""Temperature scaling (Guo and others, 2017), fitted on out-of-fold logits.

Ours is regularised, so that a validation without errors does not claim certainty.
"""

from collections.abc import Callable

import numpy as np

from entrep.model.heads.linear import log_softmax

MAX_LOG_TEMPERATURE = 3


def fit_temperature(loss_at: Callable[[float], float], prior: float = 1) -> tuple[float, float]:
    """Return the temperature T that minimises loss_at(T) + prior·(log T)², and that minimum."""
    from scipy.optimize import minimize_scalar

    bounds = -MAX_LOG_TEMPERATURE, MAX_LOG_TEMPERATURE
    best = minimize_scalar(lambda log: loss_at(np.exp(log)) + prior * log**2, bounds=bounds, method="bounded")
    return float(np.exp(best.x)), float(best.fun)


def calibrate_classes(logits: np.ndarray, targets: np.ndarray, brier: bool = False) -> tuple[float, float]:
    """Return the temperature and its mean loss, with labels smoothed by one error in n + 2.

    The loss is the cross-entropy, or the Brier score. That is bounded, so a few wrong labels do not make
    the model unsure of every other frame.
    """
    error, classes = 1 / (len(targets) + 2), logits.shape[1]
    smoothed = np.where(np.eye(classes, dtype=bool)[targets], 1 - error, error / (classes - 1))

    def loss_at(temperature: float) -> float:
        logs = log_softmax(logits / temperature)
        return float(((np.exp(logs) - smoothed) ** 2 if brier else -smoothed * logs).sum(axis=1).mean())

    return fit_temperature(loss_at, prior=0)
