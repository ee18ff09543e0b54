"""Weigh several kinds of evidence so that relevant items rank first."""

from collections.abc import Sequence

import numpy as np

_PULL = 0.01
_RANGE = 3


def fit_weights(
    lists: Sequence[tuple[np.ndarray, np.ndarray]], usual: tuple[float, ...]
) -> tuple[float, ...]:
    """Each list is its items' evidence, kinds × items, and a mask of the relevant ones.

    The loss is the cross-entropy of a softmax over each list. Weights stay positive and near `usual`,
    so a kind that these lists cannot judge still counts.
    """
    from scipy.optimize import minimize

    lists = [(evidence, relevant) for evidence, relevant in lists if relevant.any() and not relevant.all()]
    if not lists:
        return usual

    def loss(logs: np.ndarray) -> tuple[float, np.ndarray]:
        weights, value, gradient = usual * np.exp(logs), 0.0, np.zeros(len(usual))
        for evidence, relevant in lists:
            scores = weights @ evidence
            probabilities = np.exp(scores - scores.max())
            value += scores.max() + np.log(probabilities.sum()) - scores[relevant].mean()
            gradient += evidence @ (probabilities / probabilities.sum() - relevant / relevant.sum())
        return value / len(lists) + _PULL * logs @ logs, gradient * weights / len(lists) + 2 * _PULL * logs

    bounds = [(-_RANGE, _RANGE)] * len(usual)
    best = minimize(loss, np.zeros(len(usual)), jac=True, method="L-BFGS-B", bounds=bounds)
    return tuple((usual * np.exp(best.x)).tolist())
