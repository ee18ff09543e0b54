"""Find likely label errors by self-confidence, as in confident learning (Northcutt and others, 2021).

A label's self-confidence is the probability that a model which never saw its frame gives to it.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from entrep.core.records import Record
from entrep.model.heads.bundle import Heads
from entrep.model.heads.classifier import Classifier


@dataclass(frozen=True)
class FrameProbabilities:
    """A frame's own labels, and its out-of-fold probabilities. Those are empty where not calibrated."""

    name: str
    path: Path
    fold: str
    region: str | None
    type: str | None
    region_probabilities: Mapping[str, float]
    type_probabilities: Mapping[str, float]


@dataclass(frozen=True)
class SuspectLabel:
    """`field` is "region" or "type". `probability` is the label's, and `suggestion` the likeliest class."""

    name: str
    path: Path
    field: str
    label: str
    probability: float
    suggestion: str
    suggestion_probability: float


def frame_probabilities(record: Record, fold: str, heads: Heads, features: np.ndarray) -> FrameProbabilities:
    """A type is given only where the model learnt types for the frame's region."""

    def by_class(head: Classifier | None) -> dict[str, float]:
        if head is None or head.temperature is None:
            return {}
        return dict(zip(head.classes, head.probabilities(features).tolist(), strict=True))

    regions = by_class(heads.region)
    region = record.region or max(regions, key=regions.__getitem__, default=None)
    types = by_class(heads.type) if region in (heads.typed_regions or [region]) else {}
    return FrameProbabilities(record.name, record.path, fold, record.region, record.type, regions, types)


def unchecked_labels(frames: Sequence[FrameProbabilities]) -> dict[str, list[str]]:
    """Say, by track, how many labels got no probability and so cannot be suspects."""
    counts = {
        "cls": sum(bool(f.region) and f.region not in f.region_probabilities for f in frames),
        "type": sum(bool(f.type) and f.type not in f.type_probabilities for f in frames),
    }
    cause = "their folds had too few frames to calibrate on, or none of their class"
    return {track: [f"{n} labels were not checked for errors: {cause}."] for track, n in counts.items() if n}


def _suspects(frame: FrameProbabilities) -> Iterator[SuspectLabel]:
    labelled = (
        ("region", frame.region, frame.region_probabilities),
        ("type", frame.type, frame.type_probabilities),
    )
    for field, label, probabilities in labelled:
        # A class that the fold never trained on is no evidence against the label.
        if label and label in probabilities:
            best = max(probabilities, key=probabilities.__getitem__)
            if best != label:
                yield SuspectLabel(
                    frame.name, frame.path, field, label, probabilities[label], best, probabilities[best]
                )


def suspect_labels(frames: Iterable[FrameProbabilities]) -> list[SuspectLabel]:
    """Return the labels that the model disputes, the least likely first."""
    return sorted((s for frame in frames for s in _suspects(frame)), key=lambda s: (s.probability, s.name))
