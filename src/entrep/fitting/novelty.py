"""Out-of-distribution scores, fitted on the training frames alone.

Both are a Mahalanobis distance with a shrunk covariance, in low-rank form. The one that flags a frame has
seen the randomised cameras and reads only deep features, so it ignores the camera. The other does not.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from entrep.fitting.folds import fold_masks
from entrep.fitting.pca import principal_axes
from entrep.fitting.standardise import Standardiser
from entrep.fitting.views import ViewFeatures
from entrep.model.heads.novelty import Novelty
from entrep.model.manifest import ImageEncoderInfo

DIRECTIONS = 96
MIN_FRAMES = 20


# Added to the covariance's diagonal, in units of the mean variance.
_SHRINKAGE = 5.0
# The limit passes this share of unseen groups' frames, and of their randomised views.
FRAMES_PASSED, VIEWS_PASSED = 0.93, 0.5
# With the discount for a sure organ, known frames and others lie further apart.
_DISCOUNTED_PASSED = 0.99
DOMAIN_PASSED = 0.8
# Where the frames are all much alike, their farthest twentieth is not foreign.
MIN_LIMIT_OVER_MEDIAN = 1.5
# A feature with this scale plays no part.
_IGNORED = 1e12


def deep_scale(spread: np.ndarray, infos: Sequence[ImageEncoderInfo]) -> np.ndarray:
    """Give each of the encoders' deep blocks a mean variance of 1, and leave the other features out."""
    scale, start = np.full(len(spread), _IGNORED), 0
    for info in infos:
        for low, high in pairwise(start + np.cumsum([0, *(info.deep_blocks or [info.width])])):
            scale[low:high] = np.sqrt((spread[low:high] ** 2).mean()) + 1e-8
        start += info.width
    return scale


def mahalanobis(mean: np.ndarray, scale: np.ndarray, variances: np.ndarray, axes: np.ndarray) -> Novelty:
    """`variances` and `axes` are the scaled features' principal components. The limit is yet to be set."""
    directions = (axes * np.sqrt(variances / (variances + _SHRINKAGE))[:, None])[:DIRECTIONS]
    return Novelty(
        *(np.ascontiguousarray(part, np.float32) for part in (mean, scale, directions, np.zeros(1)))
    )


def with_limit(novelty: Novelty, limit: float) -> Novelty:
    return replace(novelty, limit=np.array([limit], np.float32))


def _fit(features: np.ndarray, folds: np.ndarray, scale: np.ndarray) -> tuple[Novelty, np.ndarray]:
    """`features` is views × frames × values. Also return the out-of-fold distances, as views × frames."""
    used = scale < _IGNORED

    def fit(frames: np.ndarray) -> Novelty:
        x = features[:, frames].reshape(-1, len(scale))
        variances, axes = principal_axes(((x - x.mean(axis=0)) / scale)[:, used], DIRECTIONS)
        padded = np.zeros((len(axes), len(scale)))
        padded[:, used] = axes
        return mahalanobis(x.mean(axis=0), scale, variances, padded)

    distances = np.zeros(features.shape[:2])
    for test in fold_masks(folds):
        distances[:, test] = fit(~test).distance(features[:, test])
    return fit(np.ones(len(folds), bool)), distances


def _can_fit(folds: np.ndarray) -> bool:
    return len(folds) >= MIN_FRAMES and len(set(folds)) > 1


def fit_novelty(
    features: ViewFeatures,
    folds: np.ndarray,
    discount: np.ndarray | None = None,
    passed: float = FRAMES_PASSED,
) -> Novelty | None:
    """Fit the score that flags a picture of something else. `discount` is each frame's, out of fold."""
    if not _can_fit(folds):
        return None
    novelty, distances = _fit(
        features.values, folds, deep_scale(features.values.std(axis=(0, 1)), features.infos)
    )
    if discount is not None:
        distances, passed = distances * discount, _DISCOUNTED_PASSED
    limits = [np.quantile(distances[0], passed), MIN_LIMIT_OVER_MEDIAN * np.median(distances[0])]
    if any(randomised := [bool(view.camera) for view in features.views]):
        limits.append(np.quantile(distances[randomised], VIEWS_PASSED))
    return with_limit(novelty, max(limits))


def fit_domain(features: np.ndarray, folds: np.ndarray, passed: float) -> Novelty | None:
    """Fit the score that tells other cameras too. It passes that share of unseen groups' frames."""
    if not _can_fit(folds):
        return None
    domain, distances = _fit(features[None], folds, Standardiser.fit(features).scale)
    return with_limit(domain, np.quantile(distances, passed))
