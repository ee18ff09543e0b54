"""Federated randomised PCA. Sites multiply a basis by their scatter, which is too large to send whole."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from entrep.federation.aggregation import NO_FOLD, Sites
from entrep.fitting.standardise import Standardiser
from entrep.model.heads.linear import Linear
from entrep.training.export.graphs import ImageGraph

_COMPONENTS = 384
_POWER_ITERATIONS = 2


@dataclass(frozen=True)
class Pca:
    """Principal `directions` of the standardised features, by falling `variances`.

    `count` is the number of frames, and `spread` each feature's standard deviation.
    """

    count: int
    spread: np.ndarray
    standardise: Standardiser
    variances: np.ndarray
    directions: np.ndarray

    @property
    def projection(self) -> Linear:
        return self.standardise.then(self.directions)


def fit_pca(
    sites: Sites, encoder: str, augmented: bool, held: int, size: int, scale: np.ndarray | None = None
) -> Pca:
    """Leave the fold `held` out. Use every view if `augmented`, and otherwise the frames as taken."""
    rows = {"encoder": encoder, "augmented": augmented, "held": held}
    count, mean, squares = sites.total("feature_sums", **rows)
    mean = mean / count
    spread = np.sqrt((squares / count - mean**2).clip(0))
    standardise = Standardiser.of(mean, spread) if scale is None else Standardiser(mean, scale)
    basis = np.random.default_rng(0).standard_normal((len(mean), min(size, len(mean))), np.float32)
    for _ in range(_POWER_ITERATIONS):
        [product] = sites.total("scatter_product", **rows, standardise=standardise, basis=basis)
        basis = np.linalg.qr(product)[0].astype(np.float32)
    [scatter] = sites.total("projected_scatter", **rows, projection=standardise.then(basis.T))
    variances, rotation = np.linalg.eigh(scatter / count)
    return Pca(int(count), spread, standardise, variances[::-1].clip(0), rotation[:, ::-1].T @ basis.T)


def pca_by_fold(
    sites: Sites,
    encoder: str,
    augmented: bool,
    folds: Sequence[int],
    size: int,
    scale: np.ndarray | None = None,
) -> dict[int, Pca]:
    """Return the PCA without each of `folds`, and under NO_FOLD that of all frames."""
    return {held: fit_pca(sites, encoder, augmented, held, size, scale) for held in (*folds, NO_FOLD)}


@dataclass(frozen=True)
class SharedEncoder:
    """A graph that every site has run, and the components of all views, on which heads are fitted."""

    name: str
    graph: ImageGraph
    pca: Pca

    @classmethod
    def share(cls, sites: Sites, name: str, graph: ImageGraph) -> "SharedEncoder":
        sites.ask("encode", encoder=name, graph=graph.content, info=graph.info.model_dump())
        pca = fit_pca(sites, name, True, NO_FOLD, _COMPONENTS)
        sites.ask("project", encoder=name, projection=pca.projection)
        return cls(name, graph, pca)
