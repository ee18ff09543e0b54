"""Federated L-BFGS on summed gradients. The sum is the pooled gradient, however the sites differ."""

from collections.abc import Iterable, Sequence
from functools import partial

import numpy as np
from scipy.interpolate import CubicSpline

from entrep.federation.aggregation import Sites
from entrep.federation.components import SharedEncoder
from entrep.federation.site import TEMPERATURES, FoldHeads
from entrep.fitting.calibration import fit_temperature
from entrep.fitting.pca import Components
from entrep.fitting.solver import minimise_l2
from entrep.model.heads.linear import Linear

_BIAS_PENALTY = 0.01


def calibrate_trials(trials: Iterable[np.ndarray]) -> tuple[int, float]:
    """Each trial holds its losses at `TEMPERATURES`. Return the best trial, and its temperature."""
    fits = [fit_temperature(CubicSpline(TEMPERATURES, losses)) for losses in trials]
    best = int(np.argmin([loss for _, loss in fits]))
    return best, fits[best][0]


def fit_linear(
    sites: Sites,
    encoder: SharedEncoder,
    task: str,
    outputs: int,
    held: Sequence[int],
    l2_grid: Sequence[float],
) -> list[list[Linear]]:
    """Return a head for each fold left out and each penalty. They share rounds, since a network is slow."""
    squares = encoder.pca.count * np.r_[encoder.pca.variances, 1]
    penalty = np.array([np.r_[np.full(len(squares) - 1, l2), _BIAS_PENALTY] for l2 in l2_grid])[:, None]
    start = np.zeros((len(held), len(l2_grid), outputs, len(squares)))
    gradient = partial(sites.total, "gradient", encoder=encoder.name, task=task, held=[*held])

    def objective(weight: np.ndarray) -> tuple[float, np.ndarray]:
        value, by_weight = gradient(weight=weight.astype(np.float32))
        return value, by_weight

    solution = minimise_l2(objective, start, penalty, squares, 1e-6 / (len(held) * len(l2_grid)))
    components = Components(encoder.pca.projection)
    return [[*map(components.head, fold)] for fold in solution]


def fit_fold_heads(
    sites: Sites, encoders: Sequence[SharedEncoder], task: str, outputs: int, l2_grid: Sequence[float]
) -> list[FoldHeads]:
    """`encoders` has one for each fold. Return, for each penalty, every fold's head that did not see it."""
    by_l2: list[FoldHeads] = [[] for _ in l2_grid]
    for name, encoder in {encoder.name: encoder for encoder in encoders}.items():
        held = [fold for fold, other in enumerate(encoders) if other is encoder]
        for fold, heads in zip(held, fit_linear(sites, encoder, task, outputs, held, l2_grid), strict=True):
            for fold_heads, head in zip(by_l2, heads, strict=True):
                fold_heads.append({"encoder": name, "fold": fold, "head": head})
    return by_l2
