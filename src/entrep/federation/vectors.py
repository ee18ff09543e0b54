"""Fit the image vector and the text space from the sites' sums."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from entrep.core.progress import note
from entrep.federation.aggregation import NO_FOLD, Sites, quantile
from entrep.federation.components import Pca, SharedEncoder
from entrep.fitting import image_vector, text_space
from entrep.fitting.image_search import OTHER_PATIENTS_KEPT, RERANK_SHARES, fit_patch_head
from entrep.fitting.moments import Moments
from entrep.fitting.standardise import Standardiser
from entrep.model.encoders import Graph
from entrep.model.heads.bundle import Heads, Ranking, TextSpace
from entrep.model.heads.linear import Linear
from entrep.training.export.graphs import TextGraph

_COSINES = np.linspace(-1, 1, 201)
_ALL_ONE_TEXT = 0.9999


def _whitenings(sites: Sites, pca: Pca, held: int) -> np.ndarray | None:
    """Return a WCCN matrix in the PCA basis for each shrinkage, or None if there are no pairs."""
    [scatter] = sites.total("pair_scatter", basis=pca.projection, held=held)
    if not scatter.any():
        return None
    return np.array(image_vector.whitenings(scatter, image_vector.SHRINKAGES), np.float32)


def _reranker(
    sites: Sites, encoder: SharedEncoder, maps: dict[int, np.ndarray]
) -> tuple[Linear | None, float]:
    if not maps or not (shapes := Graph(encoder.graph.content).output_shapes[1:]):
        return None, 0.0
    patches = Moments.joined(Moments(**answer) for answer in sites.ask("patch_moments") if answer)
    if not (head := fit_patch_head(patches, shapes[0][0])):
        return None, 0.0
    shares, stacked = [0.0, *RERANK_SHARES], np.array([*maps.values()])
    [ranks] = sites.total("validate_reranker", folds=[*maps], maps=stacked, head=head, shares=shares)
    return head if ranks.argmax() else None, shares[ranks.argmax()]


def with_image(sites: Sites, encoder: SharedEncoder, pcas: Mapping[int, Pca], heads: Heads) -> Heads:
    """Choose the whitening and the reranker on held-out pairs. Without pairs or groups, do neither."""
    # Each fold has a PCA fitted without it: otherwise its variance leaks into the whitening.
    trials = {fold: _whitenings(sites, rest, fold) for fold, rest in pcas.items() if fold != NO_FOLD}
    maps = {fold: stack for fold, stack in trials.items() if stack is not None}
    ranks = np.sum([sites.total("validate_pairs", fold=fold, maps=maps[fold])[0] for fold in maps], axis=0)
    default = image_vector.SHRINKAGES.index(image_vector.DEFAULT_SHRINKAGE)
    best = int(ranks.argmax()) if ranks.any() else default
    patches, share = _reranker(sites, encoder, {fold: stack[best] for fold, stack in maps.items()})
    pca = pcas[NO_FOLD]
    final = _whitenings(sites, pca, NO_FOLD)
    whitening, ranking = np.eye(len(pca.directions)) if final is None else final[best], Ranking(rerank=share)
    if (counts := sites.total("cosine_histogram", whitening=whitening, edges=_COSINES)[0]).any():
        ranking = replace(ranking, same_patient=quantile(counts, _COSINES, OTHER_PATIENTS_KEPT))
    return replace(
        heads, image=pca.standardise.then(whitening @ pca.directions), patches=patches, ranking=ranking
    )


def _ridge(both: Moments, width: int, l2: float) -> Linear:
    """Regress the columns after `width` on those before it."""
    inputs = both.first(width)
    weight = np.linalg.solve(inputs.scatter + l2 * np.eye(width), both.scatter[:width, width:]).T
    return Linear(weight, both.mean[width:] - weight @ inputs.mean)


def _squared_error(head: Linear, both: Moments) -> float:
    residual = np.c_[head.weight, -np.eye(len(head.bias))]
    offset = residual @ both.mean + head.bias
    return float(((residual @ both.scatter) * residual).sum() + both.count * offset @ offset)


def fit_text(sites: Sites, pca: Pca, folds: int, text: TextGraph) -> TextSpace | None:
    """Ridge regression from the principal components of the frames as taken."""
    width, basis = len(pca.directions), pca.projection
    text_width = text.vectors(["a"]).shape[1]
    count, total = sites.total("encode_text", graph=text.content, tokenizer=text.tokenizer, width=text_width)
    if not count or np.linalg.norm(centre := total / count) > _ALL_ONE_TEXT:
        note("No text head: there are not two different descriptions or classes.")
        return None
    parts = [sites.moments("text_moments", basis=basis, centre=centre, fold=fold) for fold in range(folds)]
    parts, l2 = [part for part in parts if part.count], text_space.DEFAULT_L2
    if len(parts) > 1:
        pairs = [(Moments.joined(other for other in parts if other is not part), part) for part in parts]
        l2 = min(
            text_space.L2_GRID,
            key=lambda trial: sum(_squared_error(_ridge(rest, width, trial), held) for rest, held in pairs),
        )
    gram, cross = sites.total("wording_products", centre=centre)
    identity = np.eye(len(centre))
    translation = identity + np.linalg.solve(gram + text_space.TRANSLATION_L2 * identity, cross).T
    words = Standardiser(centre, np.ones_like(centre)).then(translation)
    head = _ridge(Moments.joined(parts), width, l2)
    return TextSpace(pca.standardise.then(head.weight @ pca.directions, head.bias), words)
