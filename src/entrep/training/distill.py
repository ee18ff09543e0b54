"""Knowledge distillation: train a small student on a model's outputs. Labels are used where they exist."""

import json
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from entrep.core.atomic import check_replaceable
from entrep.core.errors import EntrepError, check_count
from entrep.core.files import PathLike, digest_of, find_frames
from entrep.core.progress import note
from entrep.core.records import Record
from entrep.data.dataset import Dataset
from entrep.data.mirror import mirror
from entrep.data.read import DatasetLike, as_dataset
from entrep.data.scan import ScannedDataset, scan_dataset
from entrep.data.splits import folds
from entrep.fitting.calibration import calibrate_classes
from entrep.fitting.folds import MIN_FRAMES_TO_CALIBRATE
from entrep.fitting.image_search import fit_image, weigh_cases
from entrep.fitting.novelty import DOMAIN_PASSED, fit_domain, fit_novelty
from entrep.fitting.solver import one_blas_thread
from entrep.fitting.views import View, ViewFeatures, training_views
from entrep.imaging.in_memory import FramesLike, frame_paths
from entrep.inference import Model, engine_of
from entrep.model.engine import Engine
from entrep.model.heads.bundle import Heads
from entrep.model.heads.classifier import Classifier, EnsembleMember
from entrep.model.heads.linear import Linear
from entrep.model.manifest import HEADS, holds_only_a_model, write_model
from entrep.model.training_facts import MemberLosses
from entrep.training.cache import CACHE_VERSION
from entrep.training.export.graphs import ImageGraph, TunedNetwork, tuned_graph
from entrep.training.facts import History, training_facts
from entrep.training.features import EncoderStack
from entrep.training.pretrained import Pretrained, check_training_is_possible, locate
from entrep.training.recipe import Member, Tune
from entrep.training.train import training_split

STUDENT = Member(encoder="timm/resnet18.a1_in1k", size=112, drop_layers=1, tune=Tune(frozen_layers=2))
_FOLDS = 7
_CAMERA_VIEWS = 3


def _one_hot(head: Classifier, task: str, records: Sequence[Record | None]) -> np.ndarray:
    """A frame with no class that the head knows gets a row of zeros."""
    labels = [getattr(record, task, None) for record in records]
    return np.array([[label == name for name in head.classes] for label in labels], float)


def _soft_targets(teacher: Engine, scanned: ScannedDataset, views: Sequence[View]) -> dict[str, np.ndarray]:
    """Run the teacher on each view of each frame. A label weighs as much as the teacher's answer."""
    heads, by_view = teacher.heads, []
    stack = EncoderStack([ImageGraph(teacher.content(i.file), i) for i in teacher.manifest.image_encoders])
    for view in views:
        features = stack.features(scanned, None, view)
        if heads.patch_pooling:
            tokens = stack.tokens(scanned, view)
            assert tokens is not None
            features = np.array([*map(heads.with_patch_units, features, tokens)])
        vectors = teacher.vectors(features)
        records = [mirror(r, scanned.data.labels) if view.mirrored else r for r in scanned.data.records]
        targets = {"image": vectors.image} | ({"text": vectors.text} if heads.text else {})
        for task, head in (("region", heads.region), ("type", heads.type)):
            if head:
                probabilities = head.probabilities(features) + _one_hot(head, task, records)
                targets[task] = probabilities / probabilities.sum(axis=1, keepdims=True)
        if heads.region and heads.typed_regions:
            typed = np.isin(heads.region.classes, heads.typed_regions)
            targets["type"] *= targets["region"][:, typed].sum(axis=1, keepdims=True)
        by_view.append(targets | ({"findings": vectors.outputs.findings} if heads.findings else {}))
    return {name: np.array([targets[name] for targets in by_view]) for name in by_view[0]}


def _student(
    source: Pretrained,
    member: Member,
    scanned: ScannedDataset,
    views: Sequence[View],
    targets: dict[str, np.ndarray],
    held_out: np.ndarray,
    seed: int,
) -> tuple[ImageGraph, dict[str, Linear], History]:
    digests = {name: digest_of(array.tobytes()) for name, array in (targets | {"held": held_out}).items()}
    key = [
        "student",
        CACHE_VERSION,
        source.digest,
        member.cache_settings(),
        scanned.digests,
        views,
        digests,
        seed,
    ]

    def train(checkpoint: Path) -> TunedNetwork:
        from entrep.training.nn.backbones import load_backbone
        from entrep.training.nn.distillation import distil_backbone
        from entrep.training.nn.image_cache import ViewCache
        from entrep.training.nn.loop import Run

        assert member.tune
        backbone = load_backbone(source, member)
        backbone.preprocess = backbone.preprocess.model_copy(update={"shrink": True})
        pixels = ViewCache(scanned, views, backbone.preprocess)
        run = Run("Distilling", (seed,), checkpoint, member.tune.epochs)
        heads, history = distil_backbone(backbone, pixels, targets, held_out, member.tune, run)
        return TunedNetwork(backbone, pixels, heads, np.tile(held_out, len(views)), history)

    return tuned_graph(json.dumps(key), source, seed, train)


def _classifiers(
    teacher: Heads, data: Dataset, learnt: dict[str, Linear], features: np.ndarray, held_out: np.ndarray
) -> tuple[dict[str, Classifier], dict[str, dict[str, float]]]:
    """Calibrate on the held-out frames that have labels: agreeing with the teacher is not being right."""
    classifiers, figures = {}, {}
    for task, head in (("region", teacher.region), ("type", teacher.type)):
        if head:
            labels, temperature = _one_hot(head, task, data.records), None
            if (rows := held_out & labels.any(axis=1)).sum() >= MIN_FRAMES_TO_CALIBRATE:
                logits, truth = learnt[task](features[rows]), labels[rows].argmax(axis=1)
                temperature = calibrate_classes(logits, truth)[0]
                figures[task] = {"accuracy": float((logits.argmax(axis=1) == truth).mean())}
            else:
                note(f"The {task} head gives no probabilities: too few held-out frames have labels.")
            classifiers[task] = Classifier(head.classes, (EnsembleMember(0, learnt[task], 1.0),), temperature)
    return classifiers, figures


def _heads(
    teacher: Engine,
    scanned: ScannedDataset,
    views: Sequence[View],
    graph: ImageGraph,
    learnt: dict[str, Linear],
    fold_of: np.ndarray,
    held_out: np.ndarray,
) -> tuple[Heads, dict[str, dict[str, float]]]:
    inherited, stack = teacher.heads, EncoderStack([graph])
    view_features = ViewFeatures.of(stack, scanned, views)
    features = view_features.values[0]
    classifiers, figures = _classifiers(inherited, scanned.data, learnt, features, held_out)
    image = fit_image(scanned, stack, features, fold_of)
    heads = replace(
        inherited,
        width=graph.info.width,
        region=classifiers.get("region"),
        type=classifiers.get("type"),
        image=image.head,
        text=inherited.text and replace(inherited.text, frames=learnt["text"]),
        novelty=fit_novelty(view_features, fold_of),
        domain=fit_domain(features, fold_of, DOMAIN_PASSED),
        familiar=None,
        patch_pooling=None,
        discounted_organs=(),
        findings=learnt.get("findings"),
        patches=None,
        concepts=replace(inherited.concepts, calibrated=False),
        ranking=replace(inherited.ranking, gate=0, rerank=0),
    )
    ranking = weigh_cases(scanned, heads, image, features, heads.outputs(features), fold_of)
    # The student has seen these frames, so its findings would get too much weight.
    return replace(heads, ranking=replace(ranking, cases=inherited.ranking.cases)), figures


def distill(
    model: Model | PathLike,
    data: DatasetLike,
    out: PathLike,
    *,
    unlabelled: FramesLike = (),
    encoder: PathLike | None = None,
    epochs: int = 20,
    split: str | None = None,
    seed: int = 0,
) -> Model:
    """Write a student of `model`. A seventh of the groups of `data` is held out, to calibrate it."""
    check_training_is_possible(seed)
    check_count("epochs", epochs)
    teacher, out = engine_of(model), Path(out)
    if not teacher.heads.can.teach or teacher.folder.resolve() == out.resolve():
        cause = "a teacher is a trained model, in another folder than its student"
        raise EntrepError(f"{teacher.folder}: {cause}")
    check_replaceable(out, holds_only_a_model)
    data = training_split(as_dataset(data), split)
    known = {record.path for record in data.records}
    offered = dict.fromkeys(find_frames(frame_paths(unlabelled)))
    extra = [Record(path.name, path) for path in offered if path not in known]
    scanned = scan_dataset(replace(data, records=(*data.records, *extra)))
    records = scanned.data.records
    fold_of = folds(records, scanned.groups, _FOLDS, seed) if records else np.zeros(0)
    held_out = (fold_of == 0) & np.array([record.path in known for record in records], bool)
    if not held_out.any() or (~held_out).sum() < 2:
        raise EntrepError(f"{data.source}: distilling needs readable frames of several groups")
    tune = Tune.model_validate(STUDENT.model_dump()["tune"] | {"epochs": epochs})
    member = Member(encoder=str(encoder), tune=tune) if encoder else STUDENT.model_copy(update={"tune": tune})
    source = locate(encoder or STUDENT.encoder)
    views = training_views(len(records), mirror=True, camera_views=_CAMERA_VIEWS)
    targets = _soft_targets(teacher, scanned, views)
    graph, learnt, history = _student(source, member, scanned, views, targets, held_out, seed)
    with one_blas_thread():
        heads, figures = _heads(teacher, scanned, views, graph, learnt, fold_of, held_out)

    images = {info.file for info in teacher.manifest.image_encoders}
    files = {name: teacher.content(name) for name in teacher.manifest.files.keys() - images}
    files |= {graph.info.file: graph.content, HEADS: heads.to_bytes()}
    student = member.model_dump(mode="json") | {"encoder": source.name}
    losses = MemberLosses(encoder=source.name, runs=(history.curve("Distilling", held_out=False),))
    inherited = teacher.manifest.training.teacher_weights if teacher.manifest.training else ()
    weights = dict.fromkeys([*(info.origin for info in teacher.manifest.image_encoders), *inherited])
    changes = {
        "image_encoders": (graph.info,),
        "recipe": {"seed": seed, "teacher": teacher.manifest.fingerprint, "members": [student]},
        "frames": len(scanned.data),
        "synthetic": teacher.manifest.synthetic or data.synthetic,
        "validation": figures,
        "training": training_facts(
            scanned, losses=[losses] if history.losses else [], teacher_weights=[*weights]
        ),
    }
    fields = {name: value for name, value in teacher.manifest if name != "files"}
    write_model(out, dict(sorted(files.items())), **fields | changes)
    return Model.load(out)
