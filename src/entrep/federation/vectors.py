"""Fit the image vector, the text space and the flag for unfamiliar pictures, from the sites' sums."""

from dataclasses import replace

import numpy as np

from entrep.core.progress import note
from entrep.federation.aggregation import NO_FOLD, Pca, SharedEncoder, Sites, without
from entrep.fitting import image_vector, novelty, text_space
from entrep.fitting.image_search import OTHER_PATIENTS_KEPT, RERANK_SHARES, fit_patch_head
from entrep.fitting.moments import Moments
from entrep.fitting.standardise import Standardiser
from entrep.model.encoders import Graph
from entrep.model.heads.bundle import Heads, Ranking, TextSpace
from entrep.model.heads.linear import Linear
from entrep.model.heads.novelty import Novelty
from entrep.training.export.graphs import TextGraph

_DISTANCES, _COSINES = np.geomspace(1e-4, 1e4, 500), np.linspace(-1, 1, 201)
_ALL_ONE_TEXT = 0.9999


def _quantile(counts: np.ndarray, edges: np.ndarray, share: float) -> float:
    return float(edges[1 + np.searchsorted(np.cumsum(counts), share * counts.sum())])


def fit_federated_novelty(sites: Sites, view: SharedEncoder) -> Novelty | None:
    def subspace(pca: Pca) -> Novelty:
        return novelty.subspace(pca.standardise, pca.directions, pca.count)

    if view.pca.count < novelty.MIN_FRAMES or not view.pca_without:
        note("Unfamiliar pictures will not be flagged: that needs 20 frames in groups.")
        return None
    counts = [
        sites.total("distance_histogram", novelty=subspace(rest), fold=fold, edges=_DISTANCES)[0]
        for fold, rest in view.pca_without.items()
    ]
    limit = _quantile(np.sum(counts, axis=0), _DISTANCES, novelty.QUANTILE)
    return novelty.with_limit(subspace(view.pca), limit)


def _whitenings(sites: Sites, pca: Pca, held: int) -> np.ndarray | None:
    """Return a WCCN matrix in the PCA basis for each shrinkage, or None if there are no pairs."""
    basis = pca.standardise.then(pca.directions[: image_vector.MAX_DIMENSIONS])
    [scatter] = sites.total("pair_scatter", basis=basis, held=held)
    if not scatter.any():
        return None
    return np.array(image_vector.whitenings(scatter, image_vector.SHRINKAGES), np.float32)


def _reranker(sites: Sites, view: SharedEncoder, maps: dict[int, np.ndarray]) -> tuple[Linear | None, float]:
    if not maps or not (shape := Graph(view.graph.content).patch_shape):
        return None, 0.0
    patches = Moments.joined(Moments(**answer) for answer in sites.ask("patch_moments") if answer)
    if not (head := fit_patch_head(patches, shape[0])):
        return None, 0.0
    shares, stacked = [0.0, *RERANK_SHARES], np.array([*maps.values()])
    [ranks] = sites.total("validate_reranker", folds=[*maps], maps=stacked, head=head, shares=shares)
    return head if ranks.argmax() else None, shares[ranks.argmax()]


def with_image(sites: Sites, view: SharedEncoder, heads: Heads) -> Heads:
    """Choose the whitening and the reranker on held-out pairs. Without pairs or groups, do neither."""
    # Each fold has a PCA fitted without it: otherwise its variance leaks into the whitening.
    trials = {fold: _whitenings(sites, rest, fold) for fold, rest in view.pca_without.items()}
    maps = {fold: stack for fold, stack in trials.items() if stack is not None}
    ranks = np.sum([sites.total("validate_pairs", fold=fold, maps=maps[fold])[0] for fold in maps], axis=0)
    default = image_vector.SHRINKAGES.index(image_vector.DEFAULT_SHRINKAGE)
    best = int(ranks.argmax()) if ranks.any() else default
    patches, share = _reranker(sites, view, {fold: stack[best] for fold, stack in maps.items()})
    components = view.pca.directions[: image_vector.MAX_DIMENSIONS]
    final = _whitenings(sites, view.pca, NO_FOLD)
    whitening, ranking = np.eye(len(components)) if final is None else final[best], Ranking(rerank=share)
    if (counts := sites.total("cosine_histogram", whitening=whitening, edges=_COSINES)[0]).any():
        ranking = replace(ranking, same_patient=_quantile(counts, _COSINES, OTHER_PATIENTS_KEPT))
    return replace(
        heads, image=view.pca.standardise.then(whitening @ components), patches=patches, ranking=ranking
    )


def _ridge(both: Moments, width: int, l2: float) -> Linear:
    """Regress the columns after `width` on those before it."""
    standardise = both.first(width).standardiser()
    scatter, scale = both.scatter[:width], standardise.scale[:, None]
    gram = scatter[:, :width] / scale / scale.T + l2 * np.eye(width)
    return standardise.then(np.linalg.solve(gram, scatter[:, width:] / scale).T, both.mean[width:])


def _squared_error(head: Linear, both: Moments) -> float:
    residual = np.c_[head.weight, -np.eye(len(head.bias))]
    offset = residual @ both.mean + head.bias
    return float(((residual @ both.scatter) * residual).sum() + both.count * offset @ offset)


def fit_text(sites: Sites, view: SharedEncoder, text: TextGraph) -> TextSpace | None:
    width, folds = view.graph.info.width, range(len(view.parts))
    text_width = text.vectors(["a"]).shape[1]
    count, total = sites.total("encode_text", graph=text.content, tokenizer=text.tokenizer, width=text_width)
    if not count or np.linalg.norm(centre := total / count) > _ALL_ONE_TEXT:
        note("No text head: there are not two different descriptions or classes.")
        return None
    parts = [sites.moments("text_moments", centre=centre, fold=fold) for fold in folds]
    parts, l2 = [part for part in parts if part.count], text_space.DEFAULT_L2
    if len(parts) > 1:
        pairs = [(without(parts, fold), part) for fold, part in enumerate(parts)]
        l2 = min(
            text_space.L2_GRID,
            key=lambda trial: sum(_squared_error(_ridge(rest, width, trial), held) for rest, held in pairs),
        )
    gram, cross = sites.total("wording_products", centre=centre)
    identity = np.eye(len(centre))
    translation = identity + np.linalg.solve(gram + text_space.TRANSLATION_L2 * identity, cross).T
    words = Standardiser(centre, np.ones_like(centre)).then(translation)
    return TextSpace(_ridge(Moments.joined(parts), width, l2), words)
