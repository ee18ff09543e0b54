"""One site's frames, and every question that it will answer about them.

No answer holds a picture, a file's name, a description, or a row for one frame. See docs/federation.md.
"""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from entrep.core.errors import EntrepError
from entrep.core.labels import LabelSet
from entrep.data.dataset import Dataset
from entrep.data.scan import scan_dataset
from entrep.data.splits import folds as make_folds
from entrep.federation.aggregation import NO_FOLD
from entrep.fitting.calibration import MAX_LOG_TEMPERATURE
from entrep.fitting.concepts import concept_support, labels_within
from entrep.fitting.findings import PRESENT, UNLABELLED, finding_loss
from entrep.fitting.heads import described
from entrep.fitting.image_search import MAX_CASE_QUERIES, PairTrial, fold_vectors, pairs_of
from entrep.fitting.image_vector import reciprocal_ranks
from entrep.fitting.logistic import Loss, class_loss
from entrep.fitting.moments import Moments
from entrep.fitting.pca import Components
from entrep.fitting.standardise import Standardiser
from entrep.fitting.tasks import UNKNOWN, tasks_of
from entrep.fitting.text_search import embed_captions
from entrep.fitting.views import View, ViewFeatures
from entrep.language.parser import parser_with
from entrep.language.statements import PHRASE
from entrep.model.encoders import TextEncoder
from entrep.model.heads.bundle import Heads, Ranking
from entrep.model.heads.classifier import soft_vote
from entrep.model.heads.linear import Linear, l2_normalize
from entrep.model.heads.novelty import Novelty
from entrep.model.heads.outputs import HeadOutputs
from entrep.model.manifest import ImageEncoderInfo
from entrep.training.export.graphs import ImageGraph
from entrep.training.features import EncoderStack, quality_limits
from entrep.training.pretrained import check_training_is_possible, locate
from entrep.training.recipe import Member

if TYPE_CHECKING:
    from entrep.training.nn.image_cache import ImageCache

FINDINGS = "findings"
# The first member's features, which search uses.
FIRST = "0"
# A round trip for each trial would be slow, so a site gives its losses at all of these at once.
TEMPERATURES = np.exp(np.linspace(-MAX_LOG_TEMPERATURE, MAX_LOG_TEMPERATURE, 121))

Arrays = dict[str, np.ndarray]
# For each fold, the head that did not see it: its `encoder`, its `fold` and the `head`.
FoldHeads = list[dict[str, Any]]


def _projection(weight: np.ndarray) -> Linear:
    return Linear(weight, np.zeros(1, np.float32))


class Site:
    """Each public method is a question. Features, components and labels are by view and then by frame."""

    def __init__(self, data: Dataset) -> None:
        self._scanned = scan_dataset(data)
        if not self._scanned.data.records:
            raise EntrepError(f"{data.source}: none of its frames can be read")
        self._features: Arrays = {}
        self._components: Arrays = {}
        self._losses: dict[str, Loss] = {}
        self._labelled: Arrays = {}
        self._reduced: dict[int, np.ndarray] = {}
        self._pixels: dict[str, ImageCache] = {}

    def roster(self) -> dict[str, Any]:
        data = self._scanned.data
        kinds = {(record.region or "", record.type or "") for record in data.records}
        limits = quality_limits(self._scanned)
        return {"frames": len(data), "kinds": sorted(kinds), "synthetic": data.synthetic, "limits": limits}

    def begin(
        self,
        labels: Any,
        regions: list[str],
        types: list[str],
        ontology: Any,
        folds: int,
        seed: int,
        views: list[Any],
    ) -> Arrays:
        """Take on the federation's classes. Count each fold's frames, and its labels for each task."""
        data, known = self._scanned.data, LabelSet.model_validate(labels)
        records = [replace(r, region=r.region and known.resolve(r.region, data.source)) for r in data.records]
        data = replace(data, records=tuple(records), labels=known)
        self._scanned = scanned = replace(self._scanned, data=data)
        self._parser = parser_with(("The coordinator's ontology", ontology))
        self._tasks, self._pairs = tasks_of(scanned.data, regions, types), pairs_of(scanned)
        # Sites with few groups would otherwise all fill the first folds.
        self._seed = seed + int(min(scanned.digests)[-8:], 16)
        self._folds = (make_folds(records, scanned.groups, folds, seed) + self._seed) % folds
        self._views = [View(*view) for view in views]
        self._sides = [int(view.mirrored) for view in self._views]
        self._as_taken = np.arange(len(views))[:, None] == 0
        counts = {"frames": np.bincount(self._folds, minlength=folds)}
        for name, task in self._tasks.heads.items():
            targets = task.targets[self._sides]
            allowed = targets[..., None] == np.arange(len(task.classes))
            self._losses[name], self._labelled[name] = class_loss(allowed), targets != UNKNOWN
            counts[name] = np.array([allowed[0, self._folds == fold].sum(axis=0) for fold in range(folds)])
        return counts

    def encode(self, encoder: str, graph: bytes, info: Any) -> None:
        stack = EncoderStack([ImageGraph(graph, ImageEncoderInfo.model_validate(info))])
        self._features[encoder] = ViewFeatures.of(stack, self._scanned, self._views).values
        if encoder == FIRST:
            self._stack = stack

    def _rows(self, encoder: str, augmented: bool, held: int) -> tuple[np.ndarray, int]:
        """Also return the number of views, by which a sum is divided so that a frame counts once."""
        x = self._features[encoder][: None if augmented else 1, self._folds != held]
        return x.reshape(-1, x.shape[2]), len(x)

    def feature_sums(self, encoder: str, augmented: bool, held: int) -> list[Any]:
        """Give the number of frames outside a fold, and the sums of their features and of the squares."""
        x, views = self._rows(encoder, augmented, held)
        x = x.astype(np.float64)
        return [len(x) // views, x.sum(axis=0) / views, (x**2).sum(axis=0) / views]

    def scatter_product(
        self, encoder: str, augmented: bool, held: int, standardise: Arrays, basis: np.ndarray
    ) -> list[np.ndarray]:
        x, views = self._rows(encoder, augmented, held)
        x = Standardiser(**standardise)(x).astype(np.float32)
        return [x.T @ (x @ basis) / views]

    def projected_scatter(
        self, encoder: str, augmented: bool, held: int, projection: Arrays
    ) -> list[np.ndarray]:
        x, views = self._rows(encoder, augmented, held)
        x = x @ projection["weight"].T + projection["bias"]
        return [x.T @ x / views]

    def project(self, encoder: str, projection: Arrays) -> None:
        self._components[encoder] = Components(Linear(**projection))(self._features[encoder])

    def gradient(self, encoder: str, task: str, held: list[int], weight: np.ndarray) -> list[Any]:
        """`weight` is folds left out × trials × outputs × components. Give the loss and its gradient."""
        gradients, total = np.zeros_like(weight), 0.0
        for number, fold in enumerate(held):
            rows = self._labelled[task] & (self._folds != fold)
            x = self._components[encoder][rows]
            for trial, head in enumerate(weight[number]):
                value, by_logit = self._losses[task]((x @ head.T).astype(float), rows)
                gradients[number, trial] = by_logit.T.astype(x.dtype) @ x
                total += value
        return [total / len(self._views), gradients / len(self._views)]

    def _out_of_fold(self, fold_heads: FoldHeads) -> np.ndarray:
        logits = np.zeros((len(self._folds), len(fold_heads[0]["head"]["bias"])))
        for entry in fold_heads:
            rows = self._folds == entry["fold"]
            logits[rows] = Linear(**entry["head"])(self._features[entry["encoder"]][0, rows])
        return logits

    def validate_classes(
        self, task: str, members: list[FoldHeads], shares: np.ndarray, mask: np.ndarray
    ) -> list[np.ndarray]:
        """For each row of shares, give the held-out loss at each temperature, and the correct count."""
        truth = self._tasks.heads[task].targets[0]
        rows = self._labelled[task] & self._as_taken & mask[self._folds, truth]
        logits = [self._out_of_fold(fold_heads)[rows[0]] for fold_heads in members]
        votes = [soft_vote(logits, row) for row in shares]
        losses = [[self._losses[task](vote / t, rows)[0] for t in TEMPERATURES] for vote in votes]
        return [np.array(losses), np.array([(vote.argmax(axis=1) == truth[rows[0]]).sum() for vote in votes])]

    def concept_support(self, typed_regions: list[str]) -> dict[str, Any]:
        """A concept's key names the first one that the same frames show, and not those frames."""
        self._described = [
            described(self._scanned, self._tasks, typed_regions, self._parser, mirrored)
            for mirrored in (False, True)
        ]
        supports = concept_support(self._parser, self._described[0])
        # A phrase is the records' own text, which never leaves the site.
        supports = {name: support for name, support in supports.items() if not name.startswith(PHRASE)}
        first = {support.key: concept for concept, support in reversed(supports.items())}
        return {concept: replace(support, key=first[support.key]) for concept, support in supports.items()}

    def choose_findings(self, outputs: list[tuple[str, np.ndarray]], folds: int) -> list[np.ndarray]:
        """Count each output's positive and labelled frames, and each fold's frames with any label."""
        sides = [[labels_within(frames, *output) for output in outputs] for frames in self._described]
        labels = np.array(sides).mT[self._sides]
        self._losses[FINDINGS] = lambda logits, rows: finding_loss(logits, labels[rows])
        self._labelled[FINDINGS] = rows = (labels != UNLABELLED).any(axis=2)
        by_fold = np.bincount(self._folds[rows[0]], minlength=folds)
        return [(labels[0] == PRESENT).sum(axis=0), (labels[0] != UNLABELLED).sum(axis=0), by_fold]

    def validate_findings(self, fold_heads: FoldHeads, centre: np.ndarray) -> list[np.ndarray]:
        rows = self._labelled[FINDINGS] & self._as_taken
        centred = self._out_of_fold(fold_heads)[rows[0]] - centre
        return [np.array([self._losses[FINDINGS](centre + centred / t, rows)[0] for t in TEMPERATURES])]

    def distance_histograms(self, novelty: Arrays, fold: int, edges: np.ndarray) -> list[np.ndarray]:
        """Count a fold's frames as taken, and then their views in randomised cameras."""
        distances = Novelty(**novelty).distance(self._features[FIRST][:, self._folds == fold])
        parts = distances[0], distances[[bool(view.camera) for view in self._views]]
        return [np.histogram(part.clip(edges[0], edges[-1]), edges)[0] for part in parts]

    def pair_scatter(self, basis: Arrays, held: int) -> list[np.ndarray]:
        """Give the scatter of the differences between paired frames, without one fold."""
        self._reduced[held] = x = Linear(**basis)(self._features[FIRST][0])
        links = self._pairs.links if self._pairs else np.zeros((0, 2), int)
        links = links[self._folds[links[:, 0]] != held]
        differences = x[links[:, 0]] - x[links[:, 1]]
        return [differences.T @ differences]

    def validate_pairs(self, fold: int, maps: np.ndarray) -> list[np.ndarray]:
        """Give, for each map, the summed reciprocal ranks of this fold's pairs among the site's frames."""
        if not self._pairs:
            return [np.zeros(len(maps))]
        pairs, x = self._pairs.wanted, self._reduced[fold]
        queries = self._folds[pairs[:, 0]] == fold
        return [np.array([reciprocal_ranks(_projection(m), x, pairs, queries).sum() for m in maps])]

    def patch_moments(self) -> Moments | None:
        self._trial = PairTrial.of(self._scanned, self._stack, self._pairs) if self._pairs else None
        return self._trial.moments() if self._trial else None

    def validate_reranker(
        self, folds: list[int], maps: np.ndarray, head: Arrays, shares: list[float]
    ) -> list[Any]:
        """`maps` has one for each fold. Give the summed reciprocal ranks for each share of the reranker."""
        if not (trial := self._trial):
            return [np.zeros(len(shares))]
        packed, one_region = trial.packed(Linear(**head)), HeadOutputs.of(trial.rows.shape, None, None, None)
        by_fold = {
            fold: fold_vectors(_projection(weight), self._reduced[fold][trial.rows], one_region)
            for fold, weight in zip(folds, maps, strict=True)
        }
        trials = (Heads(0, (), ranking=Ranking(rerank=share)) for share in shares)
        ranks = [sum(trial.reciprocals(heads, by_fold, self._folds, packed)) for heads in trials]
        return [np.array(ranks, float)]

    def cosine_histogram(self, whitening: np.ndarray, edges: np.ndarray) -> list[np.ndarray]:
        """Count frames by their cosine with the nearest one of another group."""
        vectors, groups = l2_normalize(self._reduced[NO_FOLD] @ whitening.T), self._scanned.groups
        rows = np.random.default_rng(0).permutation(len(groups))[:MAX_CASE_QUERIES]
        cosines = np.where(groups[rows, None] == groups, -np.inf, vectors[rows] @ vectors.T)
        return [np.histogram(cosines.max(axis=1).clip(None, 1), edges)[0]]

    def encode_text(self, graph: bytes, tokenizer: bytes, width: int) -> list[Any]:
        """Give the number of frames with a description or a class, and the sum of their text vectors."""
        encode = TextEncoder(graph, tokenizer)
        text = embed_captions(self._scanned.data, self._parser, lambda texts: np.array([*map(encode, texts)]))
        self._captioned, self._targets = text.rows, text.targets.reshape(-1, width)
        self._wordings = text.translations.reshape(-1, 2, width)
        return [len(self._targets), self._targets.sum(axis=0)]

    def text_moments(self, basis: Arrays, centre: np.ndarray, fold: int) -> Moments:
        x = Linear(**basis)(self._features[FIRST][0, self._captioned])
        both = np.c_[x, l2_normalize(self._targets - centre)]
        return Moments.of(both[self._folds[self._captioned] == fold])

    def wording_products(self, centre: np.ndarray) -> list[np.ndarray]:
        """Give the two products from which the translation of queries is solved."""
        x = self._wordings[:, 0] - centre
        return [x.T @ x, x.T @ (self._wordings[:, 1] - self._wordings[:, 0])]

    def start_adapters(self, member: Any, digest: str, standardise: Arrays) -> None:
        check_training_is_possible(self._seed)
        from entrep.training.nn.adapters import Adapters
        from entrep.training.nn.image_cache import ImageCache

        plan = Member.model_validate(member)
        if (source := locate(plan.encoder, revision=plan.revision)).digest != digest:
            raise EntrepError(f"{plan.encoder}: its weights here differ from the coordinator's")
        sizes = [len(task.classes) for task in self._tasks.heads.values()]
        self._adapters = Adapters(source, plan, Standardiser(**standardise), sizes, self._seed)
        if (key := repr(settings := self._adapters.backbone.preprocess)) not in self._pixels:
            self._pixels = {key: ImageCache([record.path for record in self._scanned.data.records], settings)}

    def train_adapters(self, weights: list[np.ndarray], fold: int, epoch: int) -> list[Any]:
        """Give the number of frames that one epoch trained on, and that many times the weights after it."""
        unlabelled = ~np.any([task.labelled for task in self._tasks.heads.values()], axis=0)
        held, [pixels] = (self._folds == fold) | unlabelled, self._pixels.values()
        self._adapters.weights = weights
        if count := int((~held).sum()):
            self._adapters.train_epoch(pixels, self._tasks, held, epoch, self._seed + fold + 1)
        return [count, *(count * weight for weight in self._adapters.weights)]
