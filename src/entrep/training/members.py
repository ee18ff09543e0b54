"""Train one member of a recipe: its graphs, its heads, and their answers on frames they never saw."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import TYPE_CHECKING

import numpy as np

from entrep.core.errors import EntrepError
from entrep.core.files import digest_of
from entrep.core.progress import note
from entrep.data.groups import Survey
from entrep.heads.classifier import predictable
from entrep.heads.linear import Linear, held_out
from entrep.heads.logistic import fit_across_folds
from entrep.imaging.preprocess import Preprocess
from entrep.runtime.manifest import ImageEncoderInfo
from entrep.training.cache import CACHE_VERSION, cached_graph, checkpoint_path
from entrep.training.encoders import ImageGraph, export_backbone, frozen_image_graph
from entrep.training.pretrained import Pretrained
from entrep.training.recipe import Member, Tune
from entrep.training.tasks import UNKNOWN, Tasks

if TYPE_CHECKING:
    from entrep.training.pixels import Pixels

_CALIBRATION_FRAMES = 32


@dataclass(frozen=True)
class View:
    """A graph that sees the frame or its mirror image, with a head for each task."""

    graph: ImageGraph
    heads: dict[str, Linear]


@dataclass(frozen=True)
class Trained:
    """`out_of_fold` is, for each task, 1 or 2 (with the mirror image) × frames × classes."""

    views: list[View]
    out_of_fold: dict[str, np.ndarray]


def _with_mirror(view: View, tasks: Tasks, flip: bool) -> list[View]:
    """The mirror image's head has its rows swapped, so that its vote is for the frame's own side."""
    if not flip:
        return [view]
    info = view.graph.info
    info = info.model_copy(update={"preprocess": info.preprocess.model_copy(update={"mirror": True})})
    swaps = {name: task.swap for name, task in tasks.heads.items()}
    heads = {
        name: Linear(head.weight[swaps[name]], head.bias[swaps[name]]) for name, head in view.heads.items()
    }
    return [view, View(replace(view.graph, info=info), heads)]


def _frozen(
    source: Pretrained, member: Member, found: Survey, tasks: Tasks, folds: np.ndarray
) -> tuple[list[View], list[View]]:
    graph = frozen_image_graph(source, member)
    features = graph.features(found)
    final: dict[str, Linear] = {}
    by_fold: dict[int, dict[str, Linear]] = {fold: {} for fold in np.unique(folds).tolist()}
    for name, task in tasks.heads.items():
        rows = task.targets[0] != UNKNOWN
        targets, own = task.targets[0][rows], folds[rows]
        final[name], heads = fit_across_folds(
            features[rows], targets, len(task.classes), own, predictable(targets, own)
        )
        for fold, head in zip(np.unique(own).tolist(), heads, strict=False):
            by_fold[fold][name] = head
    return [View(graph, final)], [View(graph, heads) for heads in by_fold.values()]


def _tuned(
    source: Pretrained, member: Member, tune: Tune, found: Survey, tasks: Tasks, folds: np.ndarray, seed: int
) -> tuple[list[View], list[View]]:
    masks = list(held_out(folds))
    if not tasks.heads or not masks or min((~held).sum() for held in masks) < 2:
        raise EntrepError(
            f"{found.data.source}: fine-tuning needs labelled frames of several groups. Use --recipe fast."
        )
    labels = [t.targets.tolist() for t in (*tasks.heads.values(), tasks.descriptions) if t]
    settings = member.model_dump(exclude={"encoder": True, "test_flip": True, "tune": {"keep"}})
    facts = [CACHE_VERSION, source.name, source.digest, settings, seed, found.digests, folds.tolist(), labels]
    key = digest_of(
        json.dumps([*facts, np.asarray(tasks.organs).tolist(), tasks.can_mirror.tolist()]).encode()
    )
    work = [int((~held).sum()) * tune.epochs for held in masks] + [
        len(folds) * tune.epochs * (tune.keep == "final")
    ]

    @cache
    def pixels(preprocess: Preprocess) -> "Pixels":
        from entrep.training.pixels import Pixels

        return Pixels([record.path for record in found.data.records], preprocess)

    def run(number: int, held: np.ndarray, stop: int) -> tuple[View, int]:
        checkpoint = checkpoint_path(f"{key} {number}")

        def make() -> tuple[bytes, str]:
            from entrep.training.backbones import load_backbone
            from entrep.training.finetune import fine_tune
            from entrep.training.loop import Run

            label = f"Fold {number + 1} of {len(masks)}" if held.any() else "All frames"
            backbone = load_backbone(source, member)
            frames = pixels(backbone.preprocess)
            plan = Run(label, (seed, number), checkpoint, stop, sum(work[number + 1 :]))
            heads, epoch = fine_tune(backbone, frames, tasks, held, tune, plan)
            sample = np.random.default_rng(seed).permutation(np.flatnonzero(~held))[:_CALIBRATION_FRAMES]
            graph = export_backbone(backbone, source, frames.inputs(sample.tolist()))
            arrays = {name: [head.weight.tolist(), head.bias.tolist()] for name, head in heads.items()}
            return graph.content, json.dumps([graph.info.model_dump(), arrays, epoch])

        content, line = cached_graph(f"{key} {number}", make)
        checkpoint.unlink(missing_ok=True)
        info, arrays, epoch = json.loads(line)
        heads = {
            name: Linear(*(np.array(part, np.float32) for part in parts)) for name, parts in arrays.items()
        }
        return View(ImageGraph(content, ImageEncoderInfo.model_validate(info)), heads), epoch

    by_fold, epochs = zip(*(run(number, held, tune.epochs) for number, held in enumerate(masks)), strict=True)
    if tune.keep == "folds":
        return list(by_fold), list(by_fold)
    # With no frames held out, the last run stops where the folds were at their best.
    final, _ = run(len(masks), np.zeros(len(folds), bool), round(float(np.median(epochs))))
    return [final], list(by_fold)


def _out_of_fold(
    by_fold: Sequence[View], flip: bool, found: Survey, tasks: Tasks, folds: np.ndarray
) -> dict[str, np.ndarray]:
    """Answer each frame through the int8 graph, so that calibration holds for what is deployed."""
    logits = {name: np.zeros((1 + flip, len(folds), len(task.classes))) for name, task in tasks.heads.items()}
    for fold, plain in zip(np.unique(folds), by_fold, strict=True):
        rows = np.flatnonzero(folds == fold)
        for number, view in enumerate(_with_mirror(plain, tasks, flip)):
            features = view.graph.features(found, rows.tolist())
            for name, head in view.heads.items():
                logits[name][number, rows] = head(features)
    return logits


def train_member(
    source: Pretrained, member: Member, found: Survey, tasks: Tasks, folds: np.ndarray, seed: int
) -> Trained:
    flip = member.test_flip and bool(tasks.heads)
    if flip and any(task.swap is None for task in tasks.heads.values()):
        note("Test-time flips are off: a sided class has no frames of its mirror partner.")
        flip = False
    if member.tune:
        kept, by_fold = _tuned(source, member, member.tune, found, tasks, folds, seed)
    else:
        kept, by_fold = _frozen(source, member, found, tasks, folds)
    views = [view for plain in kept for view in _with_mirror(plain, tasks, flip)]
    return Trained(views, _out_of_fold(by_fold, flip, found, tasks, folds))
