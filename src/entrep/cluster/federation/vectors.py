"""Fit the image vector, the text space and the flag for unfamiliar pictures, from the sites' sums."""

from dataclasses import replace

import numpy as np

from entrep.cluster.federation.sites import Sites, View, without
from entrep.core.progress import note
from entrep.heads import novelty, retrieval, text_space
from entrep.heads.bundle import Ranking
from entrep.heads.linear import Linear, Standardiser
from entrep.heads.moments import Moments
from entrep.training.encoders import TextGraph
from entrep.training.fit_image import OTHER_PATIENTS_KEPT

_DISTANCES, _COSINES = np.geomspace(1e-4, 1e4, 500), np.linspace(-1, 1, 201)
_ALL_ONE_TEXT = 0.9999


def _quantile(counts: np.ndarray, edges: np.ndarray, share: float) -> float:
    return float(edges[1 + np.searchsorted(np.cumsum(counts), share * counts.sum())])


def fit_novelty(sites: Sites, view: View) -> novelty.Novelty | None:
    folds = [fold for fold, part in enumerate(view.parts) if part.count]
    if view.moments.count < novelty.LEAST_FRAMES or len(folds) < 2:
        note("Unfamiliar pictures will not be flagged: that needs 20 frames in groups.")
        return None
    counts = np.zeros(len(_DISTANCES) - 1)
    for fold in folds:
        rest = without(view.parts, fold)
        judge = novelty.subspace(rest.standardiser(), rest.main_directions()[1], rest.count)
        counts += sites.total("distances", novelty=judge, fold=fold, edges=_DISTANCES)[0]
    whole = novelty.subspace(view.moments.standardiser(), view.main[1], view.moments.count)
    return whole.reaching(_quantile(counts, _DISTANCES, novelty.QUANTILE))


def fit_image(sites: Sites, view: View) -> tuple[Linear, Ranking]:
    """Whiten as far as held-out pairs gain. Without pairs or groups, the main directions are only kept."""
    standardise, main = view.moments.standardiser(), view.main[1][: retrieval.MOST_DIMENSIONS]
    [changes] = sites.total("changes", basis=standardise.then(main), folds=len(view.parts))
    scatter, shrinkage = changes.sum(axis=0), retrieval.UNVALIDATED_SHRINKAGE
    if len(folds := np.flatnonzero(changes.any(axis=(1, 2))).tolist()) > 1:
        ranks = np.zeros(len(retrieval.SHRINKAGES))
        for fold in folds:
            maps = np.array(retrieval.whitenings(scatter - changes[fold], retrieval.SHRINKAGES), np.float32)
            ranks += sites.total("judge_pairs", fold=fold, maps=maps)[0]
        shrinkage = retrieval.SHRINKAGES[ranks.argmax()]
    [whitening], ranking = retrieval.whitenings(scatter, (shrinkage,)), Ranking()
    if (counts := sites.total("likeness", whitening=whitening, edges=_COSINES)[0]).any():
        ranking = replace(ranking, same_patient=_quantile(counts, _COSINES, OTHER_PATIENTS_KEPT))
    return standardise.then(whitening @ main), ranking


def _ridge(both: Moments, width: int, strength: float) -> Linear:
    """Regress the columns after `width` on those before it."""
    standardise = both.first(width).standardiser()
    scatter, scale = both.scatter[:width], standardise.scale[:, None]
    gram = scatter[:, :width] / scale / scale.T + strength * np.eye(width)
    return standardise.then(np.linalg.solve(gram, scatter[:, width:] / scale).T, both.mean[width:])


def _squared_error(head: Linear, both: Moments) -> float:
    residual = np.c_[head.weight, -np.eye(len(head.bias))]
    offset = residual @ both.mean + head.bias
    return float(((residual @ both.scatter) * residual).sum() + both.count * offset @ offset)


def fit_text(sites: Sites, view: View, text: TextGraph) -> text_space.TextSpace | None:
    width, folds = view.graph.info.width, range(len(view.parts))
    count, total = sites.total(
        "encode_text", graph=text.content, tokenizer=text.tokenizer, width=text.vectors(["a"]).shape[1]
    )
    if not count or np.linalg.norm(centre := total / count) > _ALL_ONE_TEXT:
        note("No text head: there are not two different descriptions or classes.")
        return None
    parts = [sites.moments("text_moments", centre=centre, fold=fold) for fold in folds]
    parts, strength = [part for part in parts if part.count], text_space.UNVALIDATED_STRENGTH
    if len(parts) > 1:
        pairs = [(without(parts, fold), part) for fold, part in enumerate(parts)]
        strength = min(
            text_space.STRENGTHS,
            key=lambda trial: sum(_squared_error(_ridge(rest, width, trial), held) for rest, held in pairs),
        )
    gram, cross = sites.total("wordings", centre=centre)
    same = np.eye(len(centre))
    translation = same + np.linalg.solve(gram + text_space.TRANSLATION_STRENGTH * same, cross).T
    words = Standardiser(centre, np.ones_like(centre)).then(translation)
    return text_space.TextSpace(_ridge(Moments.joined(parts), width, strength), words)
