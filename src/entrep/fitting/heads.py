"""Fit each head that the dataset has labels for, and say which are left out."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import chain

import numpy as np

from entrep.core.progress import note
from entrep.data.mirror import mirror
from entrep.data.scan import ScannedDataset
from entrep.fitting.concepts import DescribedFrames, fit_concepts
from entrep.fitting.ensemble import MemberLogits, fit_ensemble
from entrep.fitting.finding_patches import FindingsHead, Patches
from entrep.fitting.image_search import choose_stages, fit_image, weigh_cases
from entrep.fitting.novelty import DOMAIN_PASSED, fit_domain, fit_novelty
from entrep.fitting.tasks import UNKNOWN, Task, Tasks
from entrep.fitting.text_search import Encode, descriptions, fit_text, shareable_texts, weigh_words
from entrep.fitting.views import FeatureSource, ViewFeatures
from entrep.language.parser import Parser
from entrep.language.records import ParsedRecord
from entrep.language.sides import swap_sides
from entrep.model.heads.bundle import Heads
from entrep.model.heads.classifier import Classifier
from entrep.model.heads.linear import sigmoid
from entrep.model.heads.novelty import organ_discount
from entrep.model.heads.outputs import FrameVectors, HeadOutputs
from entrep.scoring.uncertainty import calibration_error

Figures = dict[str, float]


def _classifier(
    name: str, task: Task, members: Sequence[MemberLogits], folds: np.ndarray
) -> tuple[Classifier, np.ndarray, Figures]:
    """Also return every frame's out-of-fold probabilities, which are uniform where there are none."""
    head, logs = fit_ensemble(task.classes, members, task.labels, folds[task.labelled])
    probabilities = np.full((len(folds), len(task.classes)), 1 / len(task.classes))
    if logs is None:
        note(f"The {name} head gives no probabilities: there are too few frames or groups to calibrate it.")
        return head, probabilities, {}
    probabilities[task.labelled] = np.exp(logs)
    correct = logs.argmax(axis=1) == task.labels
    error = calibration_error(np.exp(logs.max(axis=1)).tolist(), correct.tolist())
    return head, probabilities, {"accuracy": float(correct.mean()), "calibration_error": error}


def described(
    scanned: ScannedDataset,
    tasks: Tasks,
    typed_regions: Sequence[str],
    parser: Parser,
    mirrored: bool = False,
) -> DescribedFrames:
    """A frame that cannot be mirrored has no region among the mirror images, and so teaches nothing."""
    region, kind = tasks.heads.get("region"), tasks.heads.get("type")
    data, texts = scanned.data, [[*chain(*statements)] for statements in descriptions(scanned.data)]
    frames = data.records
    if mirrored:
        texts = [[*map(swap_sides, wordings)] for wordings in texts]
        frames = tuple(mirror(record, data.labels) or record for record in frames)
    label_of = {label.name: label for label in data.labels.classes}
    keys = [(tuple(wordings), r.region or "", r.type) for r, wordings in zip(frames, texts, strict=True)]
    parsed = {key: ParsedRecord.read(parser, key[0], label_of.get(key[1]), key[2]) for key in set(keys)}
    records = [parsed[key] for key in keys]
    has_text = np.array([*map(bool, texts)])
    regions = (
        region.targets[int(mirrored)] if region else np.where(tasks.can_mirror | (not mirrored), 0, UNKNOWN)
    )
    labels = [label_of[name] for name in region.classes] if region else []
    types = kind.classes if kind else ()
    return DescribedFrames(records, has_text, scanned.groups, regions, labels, types, typed_regions)


def _with_findings(heads: Heads, findings: FindingsHead) -> Heads:
    """The findings' patch units go before any fine-tuned member's features, which move along."""
    changed = replace(heads, findings=findings.head, patch_pooling=findings.pooling)
    added = changed.patch_units - heads.patch_units

    def moved(head: Classifier | None) -> Classifier | None:
        if head is None:
            return None
        members = (replace(m, start=m.start + added) if m.start else m for m in head.members)
        return replace(head, members=tuple(members))

    return replace(changed, region=moved(heads.region), type=moved(heads.type))


def _fit_search(
    scanned: ScannedDataset,
    graph: FeatureSource,
    heads: Heads,
    outputs: HeadOutputs | None,
    folds: np.ndarray,
    parser: Parser,
    encode: Encode | None,
) -> tuple[Heads, dict[str, Figures]]:
    """`outputs` is out of fold. Without it no fusion weights are fitted, and the defaults apply."""
    data, features = scanned.data, graph.features(scanned)
    image = fit_image(scanned, graph, features, folds)
    heads, figures = replace(heads, image=image.head), {"image": image.figures}
    if outputs is not None:
        heads, stages = choose_stages(scanned, graph, heads, image, outputs, folds)
        heads = replace(heads, ranking=weigh_cases(scanned, heads, image, features, outputs, folds))
        figures["image"] |= stages
    if encode is None:
        note("No text head: there are not two different descriptions or classes.")
        return heads, figures
    text = fit_text(data, parser, features, folds, encode)
    vocabulary, known = shareable_texts(data, parser, scanned.groups)
    heads = replace(heads, text=text.space, vocabulary=vocabulary, descriptions=known)
    if outputs is not None and text.out_of_fold is not None:
        out_of_fold = FrameVectors(features[:, :0], text.out_of_fold, outputs)
        heads = replace(heads, ranking=weigh_words(data, parser, heads, text, out_of_fold))
    return heads, figures | {"text": text.figures}


def fit_heads(
    scanned: ScannedDataset,
    tasks: Tasks,
    members: Mapping[str, Sequence[MemberLogits]],
    graph: FeatureSource,
    views: ViewFeatures,
    quality_limits: tuple[float, ...],
    folds: np.ndarray,
    parser: Parser,
    encode: Encode | None,
    first_is_frozen: bool,
    patches: Patches,
) -> tuple[Heads, dict[str, Figures]]:
    """Return the heads, and each one's figures from cross-validation. `graph` gave the `views`."""
    figures: dict[str, Figures] = {}
    classifiers: dict[str, Classifier] = {}
    probabilities: dict[str, np.ndarray] = {}
    for name, task in tasks.heads.items():
        classifiers[name], probabilities[name], figures[name] = _classifier(name, task, members[name], folds)
    # A fine-tuned encoder has seen every fold, so nothing can be validated on its features.
    organs, discount = [], None
    if tasks.organs is not None and tasks.organs.any() and classifiers["region"].temperature:
        organs = tasks.organs.tolist()
        # A frame without a label has no out-of-fold answer, and is taken to be as sure as most are.
        discount, labelled = organ_discount(probabilities["region"], organs), tasks.heads["region"].labelled
        discount[~labelled] = np.median(discount[labelled])
    novelty = fit_novelty(views, folds, discount) if first_is_frozen else None
    domain = fit_domain(views.values[0], folds, DOMAIN_PASSED) if first_is_frozen else None
    if novelty is None:
        note("Unfamiliar pictures will not be flagged: that needs a frozen encoder and 20 frames in groups.")
    typed = {r.region for r in scanned.data.records if r.region and r.type and len(classifiers) == 2}
    region, kind = classifiers.get("region"), classifiers.get("type")
    heads = Heads(
        views.values.shape[2],
        quality_limits,
        region,
        kind,
        tuple(sorted(typed)),
        novelty=novelty,
        domain=domain,
        patch_pooling=patches.pooling,
    )

    validated = first_is_frozen and all(head.temperature for head in classifiers.values())
    sides = [described(scanned, tasks, heads.typed_regions, parser, mirrored) for mirrored in (False, True)]
    concepts, findings = fit_concepts(parser, sides, views, patches, folds, encode, validated)
    heads = replace(heads, concepts=concepts, discounted_organs=organs)
    if findings:
        heads = _with_findings(heads, findings)
        if findings.out_of_fold is not None:
            probabilities["findings"] = sigmoid(findings.out_of_fold)
    parts = map(probabilities.get, ("region", "type", "findings"))
    outputs = HeadOutputs.of(folds.shape, *parts) if concepts.calibrated else None
    heads, searches = _fit_search(scanned, graph, heads, outputs, folds, parser, encode)
    figures |= searches if first_is_frozen else {}
    return heads, {name: values for name, values in figures.items() if values}
