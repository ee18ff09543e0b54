"""Refit a model's heads on labelled frames' stored features.

A trained head is corrected, not replaced, since its own training frames are not at hand. The image
vector stays as it is.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from entrep.core.errors import EntrepError
from entrep.core.labels import Label
from entrep.core.records import TYPES
from entrep.data.dataset import Dataset
from entrep.data.splits import folds as make_folds
from entrep.fitting.concepts import DescribedFrames
from entrep.fitting.lessons.classes import RefittedClassifier, allowed_classes, region_classes, teach
from entrep.fitting.lessons.findings import teach_findings
from entrep.fitting.lessons.residual import PcaBasis
from entrep.fitting.novelty import fit_domain
from entrep.fitting.solver import one_blas_thread
from entrep.fitting.standardise import Standardiser
from entrep.fitting.text_search import fit_text, has_text, shareable_texts
from entrep.language.parser import Parser
from entrep.language.records import ParsedRecord
from entrep.model.engine import Engine
from entrep.model.heads.bundle import Heads, Ranking
from entrep.model.heads.outputs import FrameVectors, HeadOutputs

_FOLDS = 5
_MIN_UNFAMILIAR = 5


@dataclass(frozen=True)
class Examples:
    """Labelled frames. `remarks` are more statements about each, which are not whole descriptions.

    `background` holds features of frames in general, labelled or not.
    """

    data: Dataset
    remarks: Sequence[Sequence[str]]
    features: np.ndarray
    groups: np.ndarray
    background: np.ndarray


@dataclass(frozen=True)
class Refit:
    """`held_out` answers each frame as if its group had no labels. It is None with only one group.

    Unless `describes`, there were too few frames to hold any out for the findings and the text space.
    """

    heads: Heads
    held_out: FrameVectors | None
    describes: bool = False


def _starting_point(heads: Heads) -> Heads:
    """A zero-shot model's guesses are not worth keeping."""
    if heads.can.teach:
        return heads
    ranking = Ranking(same_patient=heads.ranking.same_patient)
    return Heads(heads.width, heads.quality_limits, ranking=ranking, vocabulary=heads.vocabulary)


def _described(
    examples: Examples, heads: Heads, region: RefittedClassifier | None, parser: Parser
) -> DescribedFrames:
    records, labels = examples.data.records, examples.data.labels
    label_of = {label.name: label for label in labels.classes}
    parsed = [
        ParsedRecord.read(parser, [*r.descriptions, *remarks], label_of.get(r.region or ""), r.type)
        for r, remarks in zip(records, examples.remarks, strict=True)
    ]
    regions = np.zeros(len(records), int)
    if region:
        possible = region.allowed | ~region.allowed.any(axis=1, keepdims=True)
        regions = np.where(possible, region.head.probabilities(examples.features), -1).argmax(axis=1)
    described = np.array([bool(record.descriptions) for record in records])
    classes = [label_of.get(name, Label(name=name)) for name in heads.region.classes] if heads.region else []
    types = heads.type.classes if heads.type else ()
    return DescribedFrames(parsed, described, examples.groups, regions, classes, types, heads.typed_regions)


def _with_classes(
    examples: Examples, old: Heads, basis: PcaBasis, folds: np.ndarray
) -> tuple[Heads, RefittedClassifier | None, RefittedClassifier | None]:
    records, labels, features = examples.data.records, examples.data.labels, examples.features
    regions, types = [r.region for r in records], [r.type for r in records]
    classes = region_classes(old.region.classes if old.region else (), regions, labels)
    kinds = old.type.classes if old.type else sorted(TYPES)
    region = teach(old.region, classes, allowed_classes(classes, regions, labels), features, basis, folds)
    kind = teach(old.type, kinds, allowed_classes(kinds, types, labels), features, basis, folds)
    typed = set(old.typed_regions)
    if region and kind:
        typed |= {classes[n] for n in np.flatnonzero(region.allowed[kind.allowed.any(axis=1)].any(axis=0))}
    levels = [*old.ranking.gate_levels]
    levels += range(max(levels) + 1, max(levels) + 1 + (len(classes) - len(levels) if region else 0))
    heads = replace(old, region=region.head if region else None, type=kind.head if kind else None)
    ranking = replace(old.ranking, gate_levels=levels)
    return replace(heads, typed_regions=tuple(sorted(typed)), ranking=ranking), region, kind


def _with_text(
    examples: Examples, heads: Heads, engine: Engine, parser: Parser, basis: PcaBasis, folds: np.ndarray
) -> tuple[Heads, np.ndarray | None]:
    """Also return the frames' out-of-fold vectors in the text space."""
    data, features = examples.data, examples.features[:, : heads.width]
    words, texts = shareable_texts(data, parser, examples.groups)
    descriptions = list(dict.fromkeys([*map(tuple, heads.descriptions), *texts]))
    heads = replace(heads, vocabulary=sorted({*heads.vocabulary, *words}), descriptions=descriptions)
    if engine.manifest.text_encoder is None or not has_text(data):
        return heads, engine.with_heads(heads).vectors(examples.features).text
    old = (heads.text, basis.standardise) if heads.text else None
    text = fit_text(data, parser, features, folds, engine.encode_texts, old)
    return replace(heads, text=text.space), text.out_of_fold


def refit(engine: Engine, examples: Examples, parser: Parser) -> Refit:
    """`engine` is the model as it was trained. Every refit starts there, so undone labels leave no trace."""
    old = _starting_point(engine.heads)
    features = examples.features[:, : old.width]
    folds = make_folds(examples.data.records, examples.groups, _FOLDS, 0)
    with one_blas_thread():
        basis = PcaBasis.of(features, Standardiser.fit(examples.background[:, : old.width]))
        heads, region, kind = _with_classes(examples, old, basis, folds)
        frames = _described(examples, heads, region, parser)
        concepts, findings, probabilities, validated = teach_findings(
            parser, frames, old, examples.features, basis, folds
        )
        if not (region or kind or findings):
            raise EntrepError(
                "There is too little to learn from. Label frames of at least two regions first."
            )
        calibrated = all(head.temperature for head in (heads.region, heads.type) if head)
        concepts = replace(concepts, calibrated=concepts.calibrated and calibrated)
        heads = replace(heads, concepts=concepts, findings=findings)
        heads, text = _with_text(examples, heads, engine, parser, basis, folds)
        if sum(map(old.is_out_of_domain, examples.features)) >= _MIN_UNFAMILIAR:
            heads = replace(heads, familiar=fit_domain(features, folds, passed=0.99))
    if len(set(folds)) < 2:
        return Refit(heads, None)
    regions, types = (head.out_of_fold if head else None for head in (region, kind))
    outputs = HeadOutputs.of(folds.shape, regions, types, probabilities)
    held_out = FrameVectors(features[:, :0], features[:, :0] if text is None else text, outputs)
    return Refit(heads, held_out, validated and text is not None)
