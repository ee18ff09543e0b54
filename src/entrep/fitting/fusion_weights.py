"""Learn the weights of score fusion with a ListNet-style softmax loss, with a prior on their logarithms."""

from collections.abc import Sequence

import numpy as np

_L2 = 0.01
_MAX_LOG_RATIO = 3

# The items' evidence, kinds × items, and a mask of the relevant ones.
RankingList = tuple[np.ndarray, np.ndarray]


def fit_weights(lists: Sequence[RankingList], prior: tuple[float, ...]) -> tuple[float, ...]:
    """Weights stay positive and near `prior`, so a kind that these lists say nothing about still counts."""
    from scipy.optimize import minimize

    lists = [(evidence, relevant) for evidence, relevant in lists if relevant.any() and not relevant.all()]
    if not lists:
        return prior

    def loss(logs: np.ndarray) -> tuple[float, np.ndarray]:
        weights, value, gradient = prior * np.exp(logs), 0.0, np.zeros(len(prior))
        for evidence, relevant in lists:
            scores = weights @ evidence
            probabilities = np.exp(scores - scores.max())
            value += scores.max() + np.log(probabilities.sum()) - scores[relevant].mean()
            gradient += evidence @ (probabilities / probabilities.sum() - relevant / relevant.sum())
        return value / len(lists) + _L2 * logs @ logs, gradient * weights / len(lists) + 2 * _L2 * logs

    bounds = [(-_MAX_LOG_RATIO, _MAX_LOG_RATIO)] * len(prior)
    best = minimize(loss, np.zeros(len(prior)), jac=True, method="L-BFGS-B", bounds=bounds)
    return tuple((prior * np.exp(best.x)).tolist())
