"""Refit a model's heads on labelled frames' stored features.

A trained head is corrected, not replaced, since its own training frames are not at hand. The image
vector stays as it is, but for a base model's.
"""

from dataclasses import dataclass, replace

import numpy as np

from entrep.core.errors import EntrepError
from entrep.core.labels import Label
from entrep.core.records import TYPES
from entrep.data.splits import folds as make_folds
from entrep.fitting.concepts import DescribedFrames
from entrep.fitting.lessons.classes import RefittedClassifier, allowed_classes, region_classes, teach
from entrep.fitting.lessons.examples import Examples
from entrep.fitting.lessons.findings import teach_findings
from entrep.fitting.lessons.residual import PcaBasis
from entrep.fitting.lessons.unlabelled import fit_unlabelled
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


class TooFewLabels(EntrepError):
    """No head can be fitted yet."""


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
    examples: Examples, old: Heads, basis: PcaBasis, region_basis: PcaBasis, folds: np.ndarray
) -> tuple[Heads, RefittedClassifier | None, RefittedClassifier | None]:
    records, labels, features = examples.data.records, examples.data.labels, examples.features
    regions, types = [r.region for r in records], [r.type for r in records]
    classes = region_classes(old.region.classes if old.region else (), regions, labels)
    kinds = old.type.classes if old.type else sorted(TYPES)
    region = teach(
        old.region, classes, allowed_classes(classes, regions, labels), features, region_basis, folds
    )
    kind = teach(old.type, kinds, allowed_classes(kinds, types, labels), features, basis, folds)
    typed = set(old.typed_regions)
    if region and kind:
        # A frame that was given only a type is of the region that the model says.
        predicted = np.eye(len(classes), dtype=bool)[region.head.probabilities(features).argmax(axis=1)]
        regions_of_frames = np.where(region.allowed.any(axis=1, keepdims=True), region.allowed, predicted)
        typed |= {classes[n] for n in np.flatnonzero(regions_of_frames[kind.allowed.any(axis=1)].any(axis=0))}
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


def _bases(examples: Examples, engine: Engine, repeats: float) -> tuple[PcaBasis, PcaBasis]:
    """Return the basis of all features, and the region's.

    An auxiliary encoder ties the organ to the camera.
    """
    width, auxiliary = engine.heads.width, engine.manifest.auxiliary_width
    features, standardise = (
        examples.features[:, :width],
        Standardiser.fit(examples.background.features[:, :width]),
    )
    basis = PcaBasis.of(features, standardise, repeats)
    if not auxiliary:
        return basis, basis
    scale = np.where(np.arange(width) < width - auxiliary, standardise.scale, np.inf)
    return basis, PcaBasis.of(features, replace(standardise, scale=scale), repeats)


def _with_labels(engine: Engine, old: Heads, frames: Examples, parser: Parser) -> Refit | None:
    """Return None where the labels are too few for any head."""
    (examples, sources), count = frames.with_views(), len(frames.features)
    folds = make_folds(frames.data.records, frames.groups, _FOLDS, 0)[sources]
    basis, region_basis = _bases(examples, engine, len(sources) / count)
    heads, region, kind = _with_classes(examples, old, basis, region_basis, folds)
    concepts, findings, probabilities, validated = teach_findings(
        parser, _described(examples, heads, region, parser), old, examples.features, basis, folds
    )
    if not (region or kind or findings):
        return None
    calibrated = all(head.temperature for head in (heads.region, heads.type) if head)
    concepts = replace(concepts, calibrated=concepts.calibrated and calibrated)
    heads = replace(heads, concepts=concepts, findings=findings)
    heads, text = _with_text(examples, heads, engine, parser, basis, folds)
    if not old.base and sum(map(old.is_out_of_domain, frames.features)) >= _MIN_UNFAMILIAR:
        heads = replace(
            heads, familiar=fit_domain(frames.features[:, : old.width], folds[:count], passed=0.99)
        )
    if len(set(folds)) < 2:
        return Refit(heads, None)
    regions, types = (head.out_of_fold if head else None for head in (region, kind))
    outputs, nothing = HeadOutputs.of(folds.shape, regions, types, probabilities), examples.features[:, :0]
    held_out = FrameVectors(nothing, nothing if text is None else text, outputs).row(np.arange(count))
    return Refit(heads, held_out, validated and text is not None)


def refit(engine: Engine, examples: Examples, parser: Parser) -> Refit:
    """`engine` is the model as it was trained. Every refit starts there, so undone labels leave no trace."""
    old = start = _starting_point(engine.heads)
    with one_blas_thread():
        if old.base:
            old = fit_unlabelled(old, examples.background, engine.manifest.image_encoders)
        fit = _with_labels(engine, old, examples, parser) if len(examples.features) else None
    if fit or old is not start:
        return fit or Refit(old, None)
    if not len(examples.features):
        raise TooFewLabels("There is nothing to learn from yet. Confirm or correct some frames first.")
    raise TooFewLabels("There is too little to learn from. Label frames of at least two regions first.")
