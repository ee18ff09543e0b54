"""Fit each head that the dataset has labels for, and say which are left out."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from entrep.core.progress import note
from entrep.data.groups import Survey
from entrep.fitting.concepts import Described, fit_concepts
from entrep.fitting.text import Encode, descriptions, fit_text, remembered, weigh_words
from entrep.heads.bundle import Heads
from entrep.heads.classifier import Candidate, Classifier, elect
from entrep.heads.novelty import fit_novelty
from entrep.imaging.decode import read_frame
from entrep.imaging.field_of_view import field_of_view
from entrep.imaging.quality import limits_for, measure
from entrep.language.parser import Parser
from entrep.language.stated import Stated
from entrep.runtime.gallery import Vectors
from entrep.scoring.uncertainty import calibration_error
from entrep.training.cache import CACHE_VERSION, cached_vectors
from entrep.training.encoders import ImageGraph
from entrep.training.fit_image import choose_stages, fit_image, weigh_cases
from entrep.training.members import Trained
from entrep.training.tasks import Task, Tasks

Figures = dict[str, float]


def vote(
    name: str, task: Task, members: Sequence[Trained], folds: np.ndarray
) -> tuple[Classifier, np.ndarray | None]:
    """Join the members' heads. Also return the labelled frames' out-of-fold log-probabilities."""
    candidates, start = [], 0
    for member in members:
        heads = []
        for view in member.views:
            heads.append((start, view.heads[name]))
            start += view.graph.info.width
        candidates.append(Candidate(heads, member.out_of_fold[name][:, task.labelled]))
    return elect(task.classes, candidates, task.labels, folds[task.labelled])


def _classifier(
    name: str, task: Task, members: Sequence[Trained], folds: np.ndarray
) -> tuple[Classifier, np.ndarray, Figures]:
    """Also return every frame's out-of-fold probabilities, which are even where there are none."""
    head, logs = vote(name, task, members, folds)
    chances = np.full((len(folds), len(task.classes)), 1 / len(task.classes))
    if logs is None:
        note(f"The {name} head gives no probabilities: there are too few frames or groups to calibrate it.")
        return head, chances, {}
    chances[task.labelled] = np.exp(logs)
    right = logs.argmax(axis=1) == task.labels
    error = calibration_error(np.exp(logs.max(axis=1)).tolist(), right.tolist())
    return head, chances, {"accuracy": float(right.mean()), "calibration_error": error}


def described(found: Survey, tasks: Tasks, typed_regions: Sequence[str], parser: Parser) -> Described:
    region, kind = tasks.heads.get("region"), tasks.heads.get("type")
    data, texts = found.data, descriptions(found.data)
    label = {own.name: own for own in data.labels.classes}
    records = [
        Stated.read(parser, [text for w in own for text in w], label.get(record.region or ""), record.type)
        for record, own in zip(data.records, texts, strict=True)
    ]
    return Described(
        records,
        np.array([bool(own) for own in texts]),
        found.groups,
        region.targets[0] if region else np.zeros(len(data), int),
        [label[name] for name in region.classes] if region else [],
        kind.classes if kind else (),
        typed_regions,
    )


def quality_limits(found: Survey) -> tuple[float, ...]:
    def measure_row(row: int) -> np.ndarray:
        image = read_frame(found.data.records[row].path)
        return measure(image, field_of_view(image))

    return limits_for(
        cached_vectors(f"quality {CACHE_VERSION}", found.digests, lambda: measure_row, "Measuring frames")
    )


def _fit_search(
    found: Survey,
    graph: ImageGraph,
    heads: Heads,
    evidence: np.ndarray | None,
    folds: np.ndarray,
    parser: Parser,
    encode: Encode | None,
) -> tuple[Heads, dict[str, Figures]]:
    """`evidence` is out of fold. Without it nothing can be weighed, and the usual weights stand."""
    data, features = found.data, graph.features(found)
    image = fit_image(found, graph, features, folds)
    heads, figures = replace(heads, image=image.head), {"image": image.figures}
    if evidence is not None:
        heads, stages = choose_stages(found, graph, heads, image, evidence, folds)
        heads = replace(heads, ranking=weigh_cases(found, heads, image, features, evidence, folds))
        figures["image"] |= stages
    if encode is None:
        note("No text head: there are not two different descriptions or classes.")
        return heads, figures
    text = fit_text(data, parser, features, folds, encode)
    vocabulary, known = remembered(data, parser, found.groups)
    heads = replace(heads, text=text.space, vocabulary=vocabulary, descriptions=known)
    if evidence is not None and text.out_of_fold is not None:
        held = Vectors(features[:, :0], text.out_of_fold, evidence)
        heads = replace(heads, ranking=weigh_words(data, parser, heads, text, held))
    return heads, figures | {"text": text.figures}


def fit_heads(
    found: Survey,
    tasks: Tasks,
    members: Sequence[Trained],
    folds: np.ndarray,
    parser: Parser,
    encode: Encode | None,
    first_is_frozen: bool,
) -> tuple[Heads, dict[str, Figures]]:
    """Return the heads, and each one's figures from cross-validation over `folds`."""
    figures: dict[str, Figures] = {}
    classifiers: dict[str, Classifier] = {}
    chances = {"region": np.ones((len(folds), 1))}
    for name, task in tasks.heads.items():
        classifiers[name], chances[name], figures[name] = _classifier(name, task, members, folds)
    # The heads learn from the int8 graph's features, since those are what they will be given.
    graph = members[0].views[0].graph
    features = graph.features(found)
    # A fine-tuned encoder has seen every fold, so nothing can be validated on its features.
    novelty = fit_novelty(features, folds) if first_is_frozen else None
    if novelty is None:
        note("Unfamiliar pictures will not be flagged: that needs a frozen encoder and 20 frames in groups.")
    typed = {r.region for r in found.data.records if r.region and r.type and len(classifiers) == 2}
    region, kind = classifiers.get("region"), classifiers.get("type")
    heads = Heads(
        features.shape[1], quality_limits(found), region, kind, tuple(sorted(typed)), novelty=novelty
    )

    validated = first_is_frozen and all(head.temperature for head in classifiers.values())
    frames = described(found, tasks, heads.typed_regions, parser)
    concepts, findings, held = fit_concepts(parser, frames, features, folds, validated)
    heads = replace(heads, concepts=concepts, findings=findings)
    evidence = np.hstack([*chances.values(), held]) if validated and held is not None else None
    heads, searches = _fit_search(found, graph, heads, evidence, folds, parser, encode)
    figures |= searches if first_is_frozen else {}
    return heads, {name: values for name, values in figures.items() if values}
