"""The image vector: WCCN (within-class covariance normalisation) of PCA features, then an InfoNCE map.

Directions in which two views of one site differ are damped, so that the cosine measures the site.
The classes here are image pairs, or else groups.
"""

from dataclasses import dataclass

import numpy as np

from entrep.fitting.folds import fold_masks
from entrep.fitting.info_nce import fit_projection
from entrep.fitting.pca import principal_axes
from entrep.fitting.standardise import Standardiser
from entrep.model.heads.linear import Linear, l2_normalize

# From nearly no whitening to strong whitening, in units of the mean variance.
SHRINKAGES = (100.0, 10.0, 3.0, 1.0, 0.3, 0.1, 0.03)
DEFAULT_SHRINKAGE = 10.0
_L2_GRID = (0.3, 0.03)
_MAX_QUERIES = 1000
MAX_DIMENSIONS = 384


@dataclass(frozen=True)
class ImageVectorFit:
    """`by_fold` holds, for each fold that could be validated, the head that did not see it."""

    head: Linear
    by_fold: dict[int, Linear]
    figures: dict[str, float]


def whitenings(scatter: np.ndarray, shrinkages: tuple[float, ...]) -> list[np.ndarray]:
    """Return matrices that damp the directions in which views differ, given those differences' scatter."""
    variances, directions = np.linalg.eigh(scatter)
    relative = variances.clip(0) / max(variances.mean(), 1e-12)
    return [(directions / np.sqrt(1 + relative / shrinkage)).T for shrinkage in shrinkages]


def _whitening_heads(features: np.ndarray, links: np.ndarray, shrinkages: tuple[float, ...]) -> list[Linear]:
    standardise = Standardiser.fit(features)
    x = standardise(features)
    # Directions that no training frame spans are kept too, or a few frames would give a useless space.
    padded = np.pad(x, ((0, max(MAX_DIMENSIONS - len(x), 0)), (0, 0)))
    axes = np.linalg.svd(padded, full_matrices=False)[2][:MAX_DIMENSIONS].T
    deltas = (x[links[:, 0]] - x[links[:, 1]]) @ axes
    return [standardise.then(matrix @ axes.T) for matrix in whitenings(deltas.T @ deltas, shrinkages)]


def fit_whitening(features: np.ndarray, links: np.ndarray, shrinkage: float) -> Linear:
    """WCCN alone, for frames without known pairs to validate on. It takes a second or two."""
    standardise = Standardiser.fit(features)
    x = standardise(features)
    axes = principal_axes(np.pad(x, ((0, max(MAX_DIMENSIONS - len(x), 0)), (0, 0))), MAX_DIMENSIONS)[1]
    deltas = (x[links[:, 0]] - x[links[:, 1]]) @ axes.T
    return standardise.then(whitenings(deltas.T @ deltas, (shrinkage,))[0] @ axes)


def image_vectors(head: Linear, features: np.ndarray) -> np.ndarray:
    return l2_normalize(features @ head.weight.T + head.bias)


def reciprocal_ranks(
    head: Linear, features: np.ndarray, pairs: np.ndarray, selected: np.ndarray
) -> np.ndarray:
    """Rank the partner of each `selected` pair among all frames that are in a pair."""
    gallery = np.unique(pairs)
    queries, partners = np.searchsorted(gallery, pairs[selected][:_MAX_QUERIES]).T
    vectors, rows = image_vectors(head, features[gallery]), np.arange(len(queries))
    scores = vectors[queries] @ vectors.T
    scores[rows, queries] = -np.inf
    return 1 / (1 + (scores > scores[rows, partners, None]).sum(axis=1))


def _mrr(heads: dict[int, Linear], features: np.ndarray, pairs: np.ndarray, folds: np.ndarray) -> float:
    ranks = [reciprocal_ranks(head, features, pairs, folds[pairs[:, 0]] == n) for n, head in heads.items()]
    return float(np.concatenate(ranks).mean())


def fit_image_vector(
    features: np.ndarray, links: np.ndarray, pairs: np.ndarray, groups: np.ndarray, folds: np.ndarray
) -> ImageVectorFit:
    """Whiten by the differences across `links`, and train on `pairs`. Held-out pairs set the penalties.

    Both are n × 2 arrays of frame numbers, and neither crosses a group.
    """
    whitened = {}
    for fold, held_out in zip(np.unique(folds).tolist(), fold_masks(folds), strict=False):
        if held_out[pairs[:, 0]].any() and not held_out[pairs[:, 0]].all():
            renumbered = (np.cumsum(~held_out) - 1)[links[~held_out[links[:, 0]]]]
            whitened[fold] = _whitening_heads(features[~held_out], renumbered, SHRINKAGES)
    if not whitened:
        return ImageVectorFit(_whitening_heads(features, links, (DEFAULT_SHRINKAGE,))[0], {}, {})
    by_shrinkage = {s: {fold: heads[n] for fold, heads in whitened.items()} for n, s in enumerate(SHRINKAGES)}
    shrinkage = max(SHRINKAGES, key=lambda s: _mrr(by_shrinkage[s], features, pairs, folds))

    def projected(head: Linear, training_pairs: np.ndarray, l2: float) -> Linear:
        projection = fit_projection(image_vectors(head, features), training_pairs, groups, l2)
        return Linear(projection @ head.weight, projection @ head.bias)

    trials, pair_folds = {0.0: by_shrinkage[shrinkage]}, folds[pairs[:, 0]]
    for l2 in _L2_GRID:
        trials[l2] = {fold: projected(h, pairs[pair_folds != fold], l2) for fold, h in trials[0].items()}
    mrr = {l2: _mrr(heads, features, pairs, folds) for l2, heads in trials.items()}
    l2 = max(mrr, key=mrr.__getitem__)
    [head] = _whitening_heads(features, links, (shrinkage,))
    figures = {"whitened_mrr": mrr[0], "pair_loss_mrr": max(mrr[s] for s in _L2_GRID)}
    figures |= {"shrinkage": shrinkage, "pair_penalty": l2}
    return ImageVectorFit(projected(head, pairs, l2) if l2 else head, trials[l2], figures)
