"""Train one member of a recipe: its graphs, its heads, and their out-of-fold logits."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from entrep.core.errors import EntrepError
from entrep.core.files import digest_of
from entrep.core.progress import note
from entrep.data.scan import ScannedDataset
from entrep.fitting.devices import device_folds
from entrep.fitting.ensemble import MemberLogits
from entrep.fitting.folds import fold_masks
from entrep.fitting.frozen import fit_frozen_head
from entrep.fitting.tasks import Task, Tasks
from entrep.fitting.views import ViewFeatures, training_views
from entrep.model.heads.linear import Linear
from entrep.model.training_facts import CurvePoint, LossCurve, MemberLosses
from entrep.training.cache import CACHE_VERSION
from entrep.training.export.graphs import TunedNetwork, frozen_image_graph, tuned_graph
from entrep.training.facts import History
from entrep.training.features import EncoderStack
from entrep.training.pretrained import OnnxFile, Pretrained
from entrep.training.recipe import Member, Recipe, Tune

if TYPE_CHECKING:
    from entrep.training.nn.image_cache import ImageCache


@dataclass(frozen=True)
class MemberView:
    """Encoders that see the frame or its mirror image, with a head for each task."""

    stack: EncoderStack
    heads: dict[str, Linear]


@dataclass(frozen=True)
class TrainedMember:
    """`out_of_fold` is, for each task, 1 or 2 (with the mirror image) × frames × classes."""

    views: list[MemberView]
    out_of_fold: dict[str, np.ndarray]
    out_of_device: np.ndarray | None = None
    patch_pooling: Linear | None = None
    tokens: Sequence[np.ndarray] = ()
    learning_curves: dict[str, tuple[CurvePoint, ...]] = field(default_factory=dict)
    losses: MemberLosses | None = None


def _with_mirror(view: MemberView, tasks: Tasks, flip: bool) -> list[MemberView]:
    """Test-time flip: the mirrored view's head has its rows swapped, so it predicts the frame's side."""
    if not flip:
        return [view]
    swaps = {name: task.swap for name, task in tasks.heads.items()}
    heads = {name: Linear(h.weight[swaps[name]], h.bias[swaps[name]]) for name, h in view.heads.items()}
    return [view, MemberView(view.stack.mirrored(), heads)]


@dataclass(frozen=True)
class _Tuning:
    """A member's fine-tuning runs: one for each fold, and then perhaps one on all frames."""

    source: Pretrained
    member: Member
    tune: Tune
    scanned: ScannedDataset
    tasks: Tasks
    folds: np.ndarray
    seed: int

    @cached_property
    def _key(self) -> str:
        tasks, source = self.tasks, self.source
        labels = [t.targets.tolist() for t in (*tasks.heads.values(), tasks.descriptions) if t]
        settings = self.member.cache_settings(encoder=True, test_flip=True, tune={"keep"})
        parts = [CACHE_VERSION, source.name, source.digest, settings, self.seed, self.scanned.digests]
        parts += [self.folds.tolist(), labels, np.asarray(tasks.organs).tolist(), tasks.can_mirror.tolist()]
        return digest_of(json.dumps(parts).encode())

    @cached_property
    def _pixels(self) -> "ImageCache":
        from entrep.training.nn.backbones import load_backbone
        from entrep.training.nn.image_cache import ImageCache

        paths = [record.path for record in self.scanned.data.records]
        return ImageCache(paths, load_backbone(self.source, self.member).preprocess)

    def _train(self, number: int, held_out: np.ndarray, stop: int, checkpoint: Path) -> TunedNetwork:
        from entrep.training.nn.backbones import load_backbone
        from entrep.training.nn.finetune import fine_tune
        from entrep.training.nn.loop import Run

        sizes = [int((~mask).sum()) for mask in fold_masks(self.folds)]
        label = f"Fold {number + 1} of {len(sizes)}" if held_out.any() else "All frames"
        sizes += [len(held_out)] * (self.tune.keep == "final")
        run = Run(label, (self.seed, number), checkpoint, stop, self.tune.epochs * sum(sizes[number + 1 :]))
        backbone = load_backbone(self.source, self.member)
        heads, history = fine_tune(backbone, self._pixels, self.tasks, held_out, self.tune, run)
        return TunedNetwork(backbone, self._pixels, heads, held_out, history)

    def _run(self, number: int, held_out: np.ndarray, stop: int) -> tuple[MemberView, History]:
        train = partial(self._train, number, held_out, stop)
        graph, heads, history = tuned_graph(f"{self._key} {number}", self.source, self.seed, train)
        return MemberView(EncoderStack([graph]), heads), history

    def views(self) -> tuple[list[MemberView], list[MemberView], list[LossCurve]]:
        """Return the views to keep, each fold's, and each run's losses."""
        masks = list(fold_masks(self.folds))
        if not self.tasks.heads or not masks or min((~held_out).sum() for held_out in masks) < 2:
            raise EntrepError(
                f"{self.scanned.data.source}: fine-tuning needs labelled frames of several groups. "
                "Use --recipe fast."
            )
        runs = [self._run(number, held_out, self.tune.epochs) for number, held_out in enumerate(masks)]
        by_fold = [view for view, _ in runs]
        curves = [run.curve(f"Fold {n}", bool(self.tune.patience)) for n, (_, run) in enumerate(runs, 1)]
        if self.tune.keep == "folds":
            return by_fold, by_fold, curves
        # With no frames held out, the last run stops where the folds were at their best.
        stop = round(float(np.median([history.kept_epoch for _, history in runs])))
        final, history = self._run(len(masks), np.zeros(len(self.folds), bool), stop)
        return [final], by_fold, [*curves, history.curve("All frames", held_out=False)]


def _out_of_fold(
    by_fold: Sequence[MemberView], flip: bool, scanned: ScannedDataset, tasks: Tasks, folds: np.ndarray
) -> dict[str, np.ndarray]:
    """Answer each frame through the int8 graph, so that calibration holds for what is deployed."""
    logits = {name: np.zeros((1 + flip, len(folds), len(task.classes))) for name, task in tasks.heads.items()}
    for fold, unflipped in zip(np.unique(folds), by_fold, strict=True):
        rows = np.flatnonzero(folds == fold)
        for number, view in enumerate(_with_mirror(unflipped, tasks, flip)):
            features = view.stack.features(scanned, rows.tolist())
            for name, head in view.heads.items():
                logits[name][number, rows] = head(features)
    return logits


def _can_flip(wanted: bool, tasks: Tasks) -> bool:
    if wanted and any(task.swap is None for task in tasks.heads.values()):
        note("Test-time flips are off: a sided class has no frames of its mirror partner.")
        return False
    return wanted and bool(tasks.heads)


def train_frozen(
    members: Sequence[tuple[Pretrained | OnnxFile, Member]],
    recipe: Recipe,
    scanned: ScannedDataset,
    tasks: Tasks,
    folds: np.ndarray,
    seed: int,
) -> tuple[TrainedMember, ViewFeatures]:
    """Frozen encoders vote as one member, whose heads read all their features."""
    stack = EncoderStack([frozen_image_graph(source, member) for source, member in members])
    flip = _can_flip(any(member.test_flip for _, member in members), tasks)
    views = training_views(len(folds), recipe.mirror or flip, recipe.camera_views)
    features, fits = ViewFeatures.of(stack, scanned, views), {}
    note("Fitting the heads.")
    tokens = [t for view in views if recipe.patch_head and (t := stack.tokens(scanned, view)) is not None]
    if recipe.patch_head and not tokens:
        note("No patch head: it needs DINOv2 with multi_depth as the first frozen encoder.")
    if region := tasks.heads.get("region"):
        # Colour and texture help the type, the findings and the flag, but tie the organ to the camera.
        devices, auxiliary = device_folds(scanned.data.records), sum(m.auxiliary for _, m in members)
        fits["region"] = fit_frozen_head(
            region, features, folds, devices, tokens, seed, auxiliary, scanned.groups
        )
    if "type" in tasks.heads:
        fits["type"] = fit_frozen_head(tasks.heads["type"], features, folds, seed=seed, groups=scanned.groups)
    logits = {name: fit.out_of_fold[: 1 + flip] for name, fit in fits.items()}
    for name in logits if flip else ():
        logits[name][1] = logits[name][1][:, tasks.heads[name].swap]
    member = TrainedMember(
        _with_mirror(MemberView(stack, {n: fit.head for n, fit in fits.items()}), tasks, flip),
        logits,
        tokens=tokens,
        learning_curves={name: fit.learning_curve for name, fit in fits.items() if fit.learning_curve},
    )
    if fit := fits.get("region"):
        member = replace(member, out_of_device=fit.out_of_device, patch_pooling=fit.patch_pooling)
    return member, features


def train_tuned(
    source: Pretrained, member: Member, scanned: ScannedDataset, tasks: Tasks, folds: np.ndarray, seed: int
) -> TrainedMember:
    assert member.tune
    flip = _can_flip(member.test_flip, tasks)
    kept, by_fold, curves = _Tuning(source, member, member.tune, scanned, tasks, folds, seed).views()
    views = [view for unflipped in kept for view in _with_mirror(unflipped, tasks, flip)]
    # A run that an earlier entrep cached has no losses.
    runs = tuple(curve for curve in curves if curve.losses)
    losses = MemberLosses(encoder=source.name, runs=runs) if runs else None
    return TrainedMember(views, _out_of_fold(by_fold, flip, scanned, tasks, folds), losses=losses)


def member_logits(members: Sequence[TrainedMember], name: str, task: Task) -> list[MemberLogits]:
    """Place each member's heads for one task where its features start among all members'."""
    candidates, start = [], 0
    for member in members:
        heads = []
        for view in member.views:
            heads.append((start, view.heads[name]))
            start += sum(info.width for info in view.stack.infos)
        start += len(member.patch_pooling.bias) if member.patch_pooling else 0
        candidates.append(MemberLogits(heads, member.out_of_fold[name][:, task.labelled]))
    return candidates
