"""Fit linear heads on the sum of the sites' gradients: the pooled gradient, however unlike they are."""

from collections.abc import Sequence

import numpy as np
from scipy.optimize import minimize

from entrep.cluster.federation.site import Ballot
from entrep.cluster.federation.sites import Sites, View
from entrep.heads.linear import Linear

_BIAS_PENALTY = 0.01
_MOST_STEPS = 100
# Factors on held-out logits. The pull towards 1 keeps a validation without errors from claiming certainty.
STRETCHES = np.exp(np.linspace(-3, 3, 121))
PULL = np.log(STRETCHES) ** 2


def fit_linear(
    sites: Sites, view: View, task: str, outputs: int, held: Sequence[int], strengths: Sequence[float]
) -> list[list[Linear]]:
    """Return a head for each fold left out and each penalty. They share rounds, since a network is slow."""
    standardise, count = view.whole.standardise, view.whole.count
    squares, directions = view.whole.squares[:count], view.whole.directions[:count]
    axes = directions / standardise.scale
    penalty = np.array([np.r_[np.full(len(axes), own), _BIAS_PENALTY] for own in strengths])[:, None]
    # In these units the curvature is about the same in every direction, so few steps are needed.
    scale = (0.05 * np.r_[squares, count] + penalty) ** -0.5
    shape = len(held), len(strengths), outputs, len(axes) + 1

    def product(stack: np.ndarray, matrix: np.ndarray) -> np.ndarray:
        return (stack.reshape(-1, len(matrix)) @ matrix).reshape(*shape[:3], -1)

    def on_features(trial: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        weight = product(trial[..., :-1], axes).astype(np.float32)
        return weight, trial[..., -1] - weight @ standardise.mean

    def loss(flat: np.ndarray) -> tuple[float, np.ndarray]:
        weight, bias = on_features(trial := flat.reshape(shape) * scale)
        value, by_weight, by_bias = sites.total(
            "gradient", view=view.name, task=task, held=[*held], weight=weight, bias=bias
        )
        by_axis = product(by_weight - by_bias[..., None] * standardise.mean, axes.T)
        gradient = np.concatenate([by_axis, by_bias[..., None]], axis=-1) + penalty * trial
        return value + (penalty * trial**2).sum() / 2, (gradient * scale).ravel()

    options = {"maxiter": _MOST_STEPS, "ftol": 1e-5 / (len(held) * len(strengths))}
    best = minimize(loss, np.zeros(shape).ravel(), jac=True, method="L-BFGS-B", options=options)
    weight, bias = on_features(best.x.reshape(shape) * scale)
    return [[*map(Linear, *own)] for own in zip(weight, bias.astype(np.float32), strict=True)]


def ballots(
    sites: Sites, views: Sequence[View], task: str, outputs: int, strengths: Sequence[float]
) -> list[Ballot]:
    """`views` has one for each fold. Return, for each penalty, every fold's head that did not see it."""
    found: list[Ballot] = [[] for _ in strengths]
    for name, view in {view.name: view for view in views}.items():
        held = [fold for fold, own in enumerate(views) if own is view]
        for fold, heads in zip(held, fit_linear(sites, view, task, outputs, held, strengths), strict=True):
            for ballot, head in zip(found, heads, strict=True):
                ballot.append({"view": name, "fold": fold, "head": head})
    return found
