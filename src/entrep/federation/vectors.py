"""Fit the image vector, the text space and the flag for unfamiliar pictures, from the sites' sums."""

from dataclasses import replace

import numpy as np

from entrep.core.progress import note
from entrep.federation.sites import NO_FOLD, Pca, SharedEncoder, Sites, without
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
    def judge(pca: Pca) -> Novelty:
        return novelty.subspace(pca.standardise, pca.directions, pca.count)

    if view.whole.count < novelty.LEAST_FRAMES or not view.rests:
        note("Unfamiliar pictures will not be flagged: that needs 20 frames in groups.")
        return None
    counts = [
        sites.total("distances", novelty=judge(rest), fold=fold, edges=_DISTANCES)[0]
        for fold, rest in view.rests.items()
    ]
    return novelty.with_limit(
        judge(view.whole), _quantile(np.sum(counts, axis=0), _DISTANCES, novelty.QUANTILE)
    )


def _whitenings(sites: Sites, pca: Pca, held: int) -> np.ndarray | None:
    """Return one for each shrinkage, in the main directions, or None if there is no pair to learn from."""
    basis = pca.standardise.then(pca.directions[: image_vector.MOST_DIMENSIONS])
    [scatter] = sites.total("changes", basis=basis, held=held)
    return (
        np.array(image_vector.whitenings(scatter, image_vector.SHRINKAGES), np.float32)
        if scatter.any()
        else None
    )


def _reranker(sites: Sites, view: SharedEncoder, maps: dict[int, np.ndarray]) -> tuple[Linear | None, float]:
    if not maps or not (shape := Graph(view.graph.content).patch_shape):
        return None, 0.0
    patches = Moments.joined(Moments(**own) for own in sites.ask("patch_moments") if own)
    if not (head := fit_patch_head(patches, shape[0])):
        return None, 0.0
    shares, stacked = [0.0, *RERANK_SHARES], np.array([*maps.values()])
    [ranks] = sites.total("judge_reranker", folds=[*maps], maps=stacked, head=head, shares=shares)
    return head if ranks.argmax() else None, shares[ranks.argmax()]


def with_image(sites: Sites, view: SharedEncoder, heads: Heads) -> Heads:
    """Whiten and rerank as far as held-out pairs gain. Without pairs or groups, do neither."""
    # Directions that a held-out fold had a say in would look steady there, and be blown up.
    trials = {fold: _whitenings(sites, rest, fold) for fold, rest in view.rests.items()}
    maps = {fold: own for fold, own in trials.items() if own is not None}
    ranks = np.sum([sites.total("judge_pairs", fold=fold, maps=own)[0] for fold, own in maps.items()], axis=0)
    best = (
        int(ranks.argmax()) if ranks.any() else image_vector.SHRINKAGES.index(image_vector.DEFAULT_SHRINKAGE)
    )
    patches, share = _reranker(sites, view, {fold: own[best] for fold, own in maps.items()})
    main, final = (
        view.whole.directions[: image_vector.MOST_DIMENSIONS],
        _whitenings(sites, view.whole, NO_FOLD),
    )
    whitening, ranking = np.eye(len(main)) if final is None else final[best], Ranking(rerank=share)
    if (counts := sites.total("likeness", whitening=whitening, edges=_COSINES)[0]).any():
        ranking = replace(ranking, same_patient=_quantile(counts, _COSINES, OTHER_PATIENTS_KEPT))
    return replace(
        heads, image=view.whole.standardise.then(whitening @ main), patches=patches, ranking=ranking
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
    count, total = sites.total(
        "encode_text", graph=text.content, tokenizer=text.tokenizer, width=text.vectors(["a"]).shape[1]
    )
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
    gram, cross = sites.total("wordings", centre=centre)
    same = np.eye(len(centre))
    translation = same + np.linalg.solve(gram + text_space.TRANSLATION_L2 * same, cross).T
    words = Standardiser(centre, np.ones_like(centre)).then(translation)
    return TextSpace(_ridge(Moments.joined(parts), width, l2), words)
