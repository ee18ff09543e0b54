"""Fit a linear projection by symmetric InfoNCE with hard negatives, penalised towards the identity."""

import numpy as np

from entrep.model.heads.linear import l2_normalize

_TEMPERATURE = 0.07
_NEGATIVES = 32
_MAX_PAIRS = 1000
_ROUNDS, _STEPS_PER_ROUND = 2, 8


def hard_negatives(scores: np.ndarray, allowed: np.ndarray, count: int) -> np.ndarray:
    """Mark each row's `count` highest scores among those allowed."""
    scores = np.where(allowed, scores, -np.inf)
    count = min(count, scores.shape[1])
    return allowed & (scores >= np.partition(scores, -count, axis=1)[:, -count, None])


def info_nce(
    projection: np.ndarray, x: np.ndarray, pairs: np.ndarray, negatives: np.ndarray
) -> tuple[float, np.ndarray]:
    """Return the mean cross-entropy of finding each pair's second frame from its first, and its gradient."""
    raw = x @ projection.T
    z, (first, second), rows = l2_normalize(raw), pairs.T, np.arange(len(pairs))
    scores = z[first] @ z.T / _TEMPERATURE
    probabilities = np.exp(scores) * negatives
    probabilities[rows, second] = np.exp(scores[rows, second])
    probabilities /= probabilities.sum(axis=1, keepdims=True)
    value = -np.log(probabilities[rows, second]).mean()
    probabilities[rows, second] -= 1
    grad_z = probabilities.T @ z[first]
    np.add.at(grad_z, first, probabilities @ z)
    norms = np.linalg.norm(raw, axis=1)[:, None].clip(1e-9)
    grad_raw = (grad_z - z * (grad_z * z).sum(axis=1, keepdims=True)) / norms
    return float(value), grad_raw.T @ x / (_TEMPERATURE * len(pairs))


def fit_projection(x: np.ndarray, pairs: np.ndarray, groups: np.ndarray, l2: float) -> np.ndarray:
    """Return a square map near the identity. Frames of one group are never each other's negatives."""
    from scipy.optimize import minimize

    pairs = np.unique(np.sort(pairs, axis=1), axis=0)
    pairs = np.random.default_rng(0).permutation(pairs)[:_MAX_PAIRS]
    used, renumbered = np.unique(pairs, return_inverse=True)
    pairs = np.r_[renumbered.reshape(-1, 2), renumbered.reshape(-1, 2)[:, ::-1]]
    x, groups = x[used].astype(np.float32), groups[used]
    projection = identity = np.eye(x.shape[1], dtype=np.float32)

    def loss(flat: np.ndarray, negatives: np.ndarray) -> tuple[float, np.ndarray]:
        trial = flat.reshape(identity.shape).astype(np.float32)
        value, gradient = info_nce(trial, x, pairs, negatives)
        change = trial - identity
        return value + l2 * float((change**2).sum()) / 2, (gradient + l2 * change).ravel()

    for _ in range(_ROUNDS):
        z = l2_normalize(x @ projection.T)
        negatives = hard_negatives(z[pairs[:, 0]] @ z.T, groups[pairs[:, 0], None] != groups, _NEGATIVES)
        options = {"maxiter": _STEPS_PER_ROUND, "maxcor": 4}
        best = minimize(loss, projection.ravel(), (negatives,), "L-BFGS-B", True, options=options)
        projection = best.x.reshape(identity.shape).astype(np.float32)
    return projection
