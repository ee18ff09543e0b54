"""Federated L-BFGS on summed gradients. The sum is the pooled gradient, however the sites differ."""

from collections.abc import Iterable, Sequence
from functools import partial

import numpy as np
from scipy.interpolate import CubicSpline

from entrep.federation.aggregation import SharedEncoder, Sites
from entrep.federation.site import TEMPERATURES, FoldHeads
from entrep.fitting.calibration import fit_temperature
from entrep.fitting.solver import minimise_l2
from entrep.model.heads.linear import Linear

_BIAS_PENALTY = 0.01


def calibrate_trials(trials: Iterable[np.ndarray]) -> tuple[int, float]:
    """Each trial holds its losses at `TEMPERATURES`. Return the best trial, and its temperature."""
    fits = [fit_temperature(CubicSpline(TEMPERATURES, losses)) for losses in trials]
    best = int(np.argmin([loss for _, loss in fits]))
    return best, fits[best][0]


def fit_linear(
    sites: Sites, view: SharedEncoder, task: str, outputs: int, held: Sequence[int], l2_grid: Sequence[float]
) -> list[list[Linear]]:
    """Return a head for each fold left out and each penalty. They share rounds, since a network is slow."""
    standardise, count = view.pca.standardise, view.pca.count
    squares, directions = view.pca.squares[:count], view.pca.directions[:count]
    axes = directions / standardise.scale
    penalty = np.array([np.r_[np.full(len(axes), l2), _BIAS_PENALTY] for l2 in l2_grid])[:, None]
    shape = len(held), len(l2_grid), outputs, len(axes) + 1
    gradient = partial(sites.total, "gradient", view=view.name, task=task, held=[*held])

    def product(stack: np.ndarray, matrix: np.ndarray) -> np.ndarray:
        return (stack.reshape(-1, len(matrix)) @ matrix).reshape(*shape[:3], -1)

    def on_features(trial: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        weight = product(trial[..., :-1], axes).astype(np.float32)
        return weight, trial[..., -1] - weight @ standardise.mean

    def objective(trial: np.ndarray) -> tuple[float, np.ndarray]:
        weight, bias = on_features(trial)
        value, by_weight, by_bias = gradient(weight=weight, bias=bias)
        by_axis = product(by_weight - by_bias[..., None] * standardise.mean, axes.T)
        return value, np.concatenate([by_axis, by_bias[..., None]], axis=-1)

    tolerance = 1e-5 / (len(held) * len(l2_grid))
    solution = minimise_l2(objective, np.zeros(shape), penalty, np.r_[squares, count], tolerance)
    weight, bias = on_features(solution)
    return [[*map(Linear, *fold)] for fold in zip(weight, bias.astype(np.float32), strict=True)]


def fit_fold_heads(
    sites: Sites, views: Sequence[SharedEncoder], task: str, outputs: int, l2_grid: Sequence[float]
) -> list[FoldHeads]:
    """`views` has one for each fold. Return, for each penalty, every fold's head that did not see it."""
    by_l2: list[FoldHeads] = [[] for _ in l2_grid]
    for name, view in {view.name: view for view in views}.items():
        held = [fold for fold, other in enumerate(views) if other is view]
        for fold, heads in zip(held, fit_linear(sites, view, task, outputs, held, l2_grid), strict=True):
            for fold_heads, head in zip(by_l2, heads, strict=True):
                fold_heads.append({"view": name, "fold": fold, "head": head})
    return by_l2
