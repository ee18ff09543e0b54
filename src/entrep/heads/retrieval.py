"""The image vector: features with the directions damped in which views of one site differ."""

import numpy as np

from entrep.heads.linear import Linear, Standardiser, held_out, unit

# From nearly no whitening to strong whitening, in units of the mean variance.
_SHRINKAGES = (100.0, 10.0, 3.0, 1.0, 0.3, 0.1, 0.03)
_UNVALIDATED_SHRINKAGE = 10.0
_MOST_QUERIES = 1000
_MOST_DIMENSIONS = 384


def _whitenings(features: np.ndarray, links: np.ndarray, shrinkages: tuple[float, ...]) -> list[Linear]:
    standardise = Standardiser.fit(features)
    x = standardise(features)
    main = np.linalg.eigh(x.T @ x)[1][:, -_MOST_DIMENSIONS:]
    changes = (x[links[:, 0]] - x[links[:, 1]]) @ main
    variances, directions = np.linalg.eigh(changes.T @ changes)
    relative = variances.clip(0) / max(variances.mean(), 1e-12)
    return [standardise.then((main @ directions / np.sqrt(1 + relative / s)).T) for s in shrinkages]


def fit_retrieval(
    features: np.ndarray, links: np.ndarray, pairs: np.ndarray, folds: np.ndarray
) -> tuple[Linear, dict[str, float]]:
    """Whiten by the differences across `links`; choose how much by how well held-out `pairs` are found.

    Both are n × 2 arrays of frame numbers, and neither crosses a fold.
    """
    gallery = np.unique(pairs)
    reciprocal_ranks = []
    for held in held_out(folds):
        queries, partners = pairs[held[pairs[:, 0]]][:_MOST_QUERIES].T
        kept = ~held[links[:, 0]]
        if not len(queries) or not kept.any():
            continue
        renumbered = (np.cumsum(~held) - 1)[links[kept]]
        rows = []
        for head in _whitenings(features[~held], renumbered, _SHRINKAGES):
            vectors = unit(features @ head.weight.T + head.bias)
            scores = vectors[queries] @ vectors[gallery].T
            wanted = scores[np.arange(len(queries)), np.searchsorted(gallery, partners)]
            scores[queries[:, None] == gallery] = -np.inf
            rows.append(1 / (1 + (scores > wanted[:, None]).sum(axis=1)))
        reciprocal_ranks.append(np.array(rows))
    if not reciprocal_ranks:
        return _whitenings(features, links, (_UNVALIDATED_SHRINKAGE,))[0], {}
    means = np.hstack(reciprocal_ranks).mean(axis=1)
    shrinkage = _SHRINKAGES[int(means.argmax())]
    return _whitenings(features, links, (shrinkage,))[0], {"mrr": float(means.max()), "shrinkage": shrinkage}
