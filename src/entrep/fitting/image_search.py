"""Fit what search by image needs: the vector, the gate, the reranker, and the weights of similar cases."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from entrep.core.names import name_key
from entrep.core.progress import note
from entrep.data.scan import ScannedDataset, members_by_key
from entrep.fitting.fusion_weights import fit_weights
from entrep.fitting.image_vector import ImageVectorFit, fit_image_vector, image_vectors
from entrep.fitting.moments import Moments
from entrep.fitting.views import FeatureSource, View
from entrep.model.encoders import quantise_patches
from entrep.model.heads.bundle import Heads, Ranking
from entrep.model.heads.linear import Linear
from entrep.model.heads.outputs import FrameVectors, HeadOutputs
from entrep.retrieval.by_image import evidence_of_cases, same_view
from entrep.retrieval.gallery import Gallery
from entrep.retrieval.rerank import MAX_PATCH_BYTES

_MAX_VIEWS = 500
_MAX_PAIRS = 300
MAX_CASE_QUERIES = 300
_PATCH_WIDTH = 128
_GATES = (0.01, 0.03, 0.1, 0.3)
RERANK_SHARES = (0.3, 0.6, 0.9)
OTHER_PATIENTS_KEPT = 0.95


@dataclass(frozen=True)
class ImagePairs:
    """Frame numbers, n × 2: the given pairs or else those within groups, and both kinds together."""

    wanted: np.ndarray
    links: np.ndarray


def pairs_of(scanned: ScannedDataset) -> ImagePairs | None:
    data = scanned.data
    row = {record.path: index for index, record in enumerate(data.records)}
    given = [(row[query], row[other]) for query, partners in data.image_pairs.items() for other in partners]
    # One patient's ear and nose are not views of one site, so the class is part of the key.
    sites = members_by_key(record.group and (record.group, record.region) for record in data.records)
    views = [link for members in sites.values() for link in pairwise(members)]
    return ImagePairs(np.array(given or views), np.array(given + views)) if given or views else None


def fit_image(
    scanned: ScannedDataset, graph: FeatureSource, features: np.ndarray, folds: np.ndarray
) -> ImageVectorFit:
    if pairs := pairs_of(scanned):
        return fit_image_vector(features, pairs.links, pairs.wanted, scanned.groups, folds)
    note("There are no image pairs or groups, so the image head learns from augmented views.")
    rows = np.sort(np.argsort(scanned.digests)[:_MAX_VIEWS])
    views = np.c_[rows, len(features) + np.arange(len(rows))]
    source_rows = np.r_[np.arange(len(features)), rows]
    features = np.r_[features, graph.features(scanned, rows.tolist(), View(camera=1))]
    return fit_image_vector(features, views, views, scanned.groups[source_rows], folds[source_rows])


def fit_patch_head(patches: Moments, per_frame: int) -> Linear | None:
    """PCA whitening of the patches, with as many components as a frame's byte budget allows."""
    if not (width := min(_PATCH_WIDTH, MAX_PATCH_BYTES // max(per_frame, 1), len(patches.mean))):
        return None
    squares, directions = (part[:width] for part in patches.pca())
    return patches.standardiser().then(directions / np.sqrt((squares / patches.count).clip(1e-6))[:, None])


@dataclass(frozen=True)
class PairTrial:
    """A sample of pairs to validate a ranking on. `pairs` are positions in `rows`, as `patches` are."""

    rows: np.ndarray
    pairs: np.ndarray
    patches: np.ndarray

    @classmethod
    def of(cls, scanned: ScannedDataset, graph: FeatureSource, known: ImagePairs) -> "PairTrial":
        pairs = np.random.default_rng(0).permutation(known.wanted)[:_MAX_PAIRS]
        rows, local = np.unique(pairs, return_inverse=True)
        return cls(rows, local.reshape(-1, 2), graph.patches(scanned, rows.tolist()))

    def moments(self) -> Moments:
        frames, count, width = self.patches.shape
        return Moments.of(self.patches.reshape(frames * count, width))

    def packed(self, head: Linear | None) -> np.ndarray:
        return quantise_patches(self.patches @ head.weight.T + head.bias) if head else self.patches

    def reciprocals(
        self, heads: Heads, by_fold: Mapping[int, FrameVectors], folds: np.ndarray, packed: np.ndarray
    ) -> list[float]:
        """`by_fold` holds the rows' vectors from the head that did not see that fold."""
        reciprocals, numbers = [], np.arange(len(self.rows))
        for query, partner in self.pairs.tolist():
            if vectors := by_fold.get(folds[self.rows[query]]):
                gallery = Gallery(vectors, np.zeros(len(numbers), bool), packed.__getitem__)
                hits = same_view(heads, gallery, vectors.row(query), packed[query], None, numbers != query)
                reciprocals.append(1 / (1 + [hit.row for hit in hits].index(partner)))
        return reciprocals


def fold_vectors(head: Linear, features: np.ndarray, outputs: HeadOutputs) -> FrameVectors:
    return FrameVectors(image_vectors(head, features), np.zeros((len(features), 0)), outputs)


def choose_stages(
    scanned: ScannedDataset,
    graph: FeatureSource,
    heads: Heads,
    image: ImageVectorFit,
    outputs: HeadOutputs,
    folds: np.ndarray,
) -> tuple[Heads, dict[str, float]]:
    """Set the gate and then the reranker by held-out pairs. A stage that does not raise the MRR stays off."""
    pairs = pairs_of(scanned)
    if not pairs or not image.by_fold:
        return heads, {}
    trial = PairTrial.of(scanned, graph, pairs)
    patch_head = fit_patch_head(trial.moments(), trial.patches.shape[1])
    packed, features = trial.packed(patch_head), graph.features(scanned, trial.rows.tolist())
    by_fold = {n: fold_vectors(head, features, outputs[trial.rows]) for n, head in image.by_fold.items()}

    def mrr(ranking: Ranking) -> float:
        return float(np.mean(trial.reciprocals(replace(heads, ranking=ranking), by_fold, folds, packed)))

    parents = {label.name: label.organ for label in scanned.data.labels.classes}
    classes = heads.region.classes if heads.region else ()
    organs = np.unique([parents[name] for name in classes], return_inverse=True)[1].tolist()
    levels = [organs, list(range(len(classes)))] if classes else []
    gates = [replace(heads.ranking, gate=gate, gate_levels=level) for level in levels for gate in _GATES]
    gated = max([heads.ranking, *gates], key=mrr)
    final = max([gated, *(replace(gated, rerank=share) for share in RERANK_SHARES if patch_head)], key=mrr)
    figures = {"recall_mrr": mrr(heads.ranking), "gated_mrr": mrr(gated), "mrr": mrr(final)}
    return replace(heads, ranking=final, patches=patch_head if final.rerank else None), figures


def weigh_cases(
    scanned: ScannedDataset,
    heads: Heads,
    image: ImageVectorFit,
    features: np.ndarray,
    outputs: HeadOutputs,
    folds: np.ndarray,
) -> Ranking:
    """Held-out frames look for other groups' frames with their description, or else their class and type."""
    records = scanned.data.records
    keys = [name_key(r.descriptions[0]) if r.descriptions else f"{r.region} {r.type}" for r in records]
    kinds = np.unique(keys, return_inverse=True)[1]
    sample = np.random.default_rng(0).permutation(len(keys))[:MAX_CASE_QUERIES]
    lists = []
    for fold, head in image.by_fold.items():
        vectors = fold_vectors(head, features, outputs)
        for row in sample[folds[sample] == fold].tolist():
            others = scanned.groups != scanned.groups[row]
            evidence = evidence_of_cases(heads, vectors, vectors.row(row))
            lists.append((evidence[:, others], kinds[others] == kinds[row]))
    if not lists:
        return heads.ranking
    limit = float(np.quantile([evidence[0].max() for evidence, _ in lists], OTHER_PATIENTS_KEPT))
    return replace(heads.ranking, cases=fit_weights(lists, heads.ranking.cases), same_patient=limit)
