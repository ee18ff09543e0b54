"""Keep small fits quick."""

from importlib import import_module

from threadpoolctl import threadpool_limits


def one_blas_thread() -> threadpool_limits:
    """On matrices as small as the heads', NumPy's and SciPy's threads only get in each other's way."""
    import_module("scipy.optimize")  # Its BLAS must be loaded to be limited.
    return threadpool_limits({"libscipy_openblas": 1})
