"""L2-penalised linear models: L-BFGS for any loss, and ridge regression in closed form."""

from collections.abc import Callable
from importlib import import_module

import numpy as np
from threadpoolctl import threadpool_limits

# Takes the weights, outputs × inputs. Gives the summed loss and its gradient.
Objective = Callable[[np.ndarray], tuple[float, np.ndarray]]

# The curvature of a logistic loss, p·(1 − p), is about this for a confidently correct frame.
_TYPICAL_CURVATURE = 0.05


def minimise_l2(
    objective: Objective, start: np.ndarray, l2: np.ndarray | float, squares: np.ndarray, tolerance: float
) -> np.ndarray:
    """Return the weights W that minimise objective(W) + Σ l2·W²/2.

    `squares` is each input's sum of squares. It preconditions the search: where the inputs are
    uncorrelated, as after PCA, the curvature becomes about the same in every direction.
    """
    from scipy.optimize import minimize  # Slow to import, and only fitting needs it.

    scale = (_TYPICAL_CURVATURE * squares + l2) ** -0.5

    def penalised(flat: np.ndarray) -> tuple[float, np.ndarray]:
        weight = flat.reshape(start.shape) * scale
        value, gradient = objective(weight)
        return value + (l2 * weight**2).sum() / 2, ((gradient + l2 * weight) * scale).ravel()

    options = {"maxiter": 100, "ftol": tolerance}
    solution = minimize(penalised, (start / scale).ravel(), jac=True, method="L-BFGS-B", options=options)
    return solution.x.reshape(start.shape) * scale


def fit_linear_model(
    x: np.ndarray, loss: Objective, start: np.ndarray, l2: np.ndarray | float, tolerance: float = 1e-7
) -> np.ndarray:
    """As `minimise_l2`, where `loss` takes the logits x·Wᵀ and gives its gradient by those."""

    def objective(weight: np.ndarray) -> tuple[float, np.ndarray]:
        value, gradient = loss((x @ weight.T.astype(x.dtype)).astype(float))
        return value, gradient.T.astype(x.dtype) @ x

    return minimise_l2(objective, start, l2, (x**2).sum(axis=0), tolerance)


def ridge(x: np.ndarray, y: np.ndarray, l2: float) -> np.ndarray:
    """Return the weight, outputs × inputs, that minimises |x·Wᵀ − y|² + l2·|W|²."""
    if len(x) < x.shape[1]:
        return np.linalg.solve(x @ x.T + l2 * np.eye(len(x)), y).T @ x
    return np.linalg.solve(x.T @ x + l2 * np.eye(x.shape[1]), x.T @ y).T


def one_blas_thread() -> threadpool_limits:
    """On matrices as small as the heads', NumPy's and SciPy's threads only get in each other's way."""
    import_module("scipy.optimize")  # Its BLAS must be loaded to be limited.
    return threadpool_limits({"libscipy_openblas": 1})
