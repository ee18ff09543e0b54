"""Fit the two scores of `fitting/novelty.py` across sites, with limits read from summed histograms."""

from collections.abc import Mapping

import numpy as np

from entrep.core.progress import note
from entrep.federation.aggregation import NO_FOLD, Sites, quantile
from entrep.federation.components import Pca, SharedEncoder, pca_by_fold
from entrep.fitting import novelty
from entrep.fitting.novelty import DIRECTIONS, DOMAIN_PASSED, VIEWS_PASSED
from entrep.model.heads.novelty import Novelty

_DISTANCES = np.geomspace(1e-4, 1e4, 2000)


def _fit(sites: Sites, pcas: Mapping[int, Pca]) -> tuple[Novelty, np.ndarray, np.ndarray]:
    """Also return the out-of-fold distances' histograms: of frames as taken, and of randomised views."""
    scores = {
        held: novelty.mahalanobis(pca.standardise.mean, pca.standardise.scale, pca.variances, pca.directions)
        for held, pca in pcas.items()
    }
    whole = scores.pop(NO_FOLD)
    counts = [
        sites.total("distance_histograms", novelty=score, fold=fold, edges=_DISTANCES)
        for fold, score in scores.items()
    ]
    as_taken, randomised = np.sum(counts, axis=0)
    return whole, as_taken, randomised


def fit_detectors(
    sites: Sites, encoder: SharedEncoder, as_taken: Mapping[int, Pca]
) -> tuple[Novelty | None, Novelty | None]:
    """Return the score that flags a picture of something else, and the one that tells other cameras too."""
    folds = [fold for fold in as_taken if fold != NO_FOLD]
    if encoder.pca.count < novelty.MIN_FRAMES or not folds:
        note("Unfamiliar pictures will not be flagged: that needs 20 frames in groups.")
        return None, None
    scale = novelty.deep_scale(encoder.pca.spread, [encoder.graph.info])
    flag, frames, randomised = _fit(sites, pca_by_fold(sites, encoder.name, True, folds, DIRECTIONS, scale))
    limits = [
        quantile(frames, _DISTANCES, novelty.FRAMES_PASSED),
        novelty.MIN_LIMIT_OVER_MEDIAN * quantile(frames, _DISTANCES, 0.5),
    ]
    if randomised.any():
        limits.append(quantile(randomised, _DISTANCES, VIEWS_PASSED))
    domain, frames, _ = _fit(sites, as_taken)
    domain = novelty.with_limit(domain, quantile(frames, _DISTANCES, DOMAIN_PASSED))
    return novelty.with_limit(flag, max(limits)), domain
