"""Decide which concepts a dataset teaches, and fit the findings head."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from entrep.core.labels import Label
from entrep.heads.concepts import ALWAYS, NEVER, UNSEEN, Concepts
from entrep.heads.findings import ABSENT, PRESENT, UNJUDGED, UNMENTIONED, fit_findings
from entrep.heads.linear import Linear
from entrep.language.parser import Parser
from entrep.language.stated import Stated

# What one patient alone shows cannot be told from that patient's looks.
_LEAST_GROUPS = 2


@dataclass(frozen=True)
class Described:
    """The training frames as text sees them. `regions` is each one's position in `labels`, or −1."""

    records: Sequence[Stated]
    has_text: np.ndarray
    groups: np.ndarray
    regions: np.ndarray
    labels: Sequence[Label]
    types: Sequence[str]
    typed_regions: Sequence[str]


def class_rule(parser: Parser, labels: Sequence[Label], concept: str) -> np.ndarray:
    """Return what each class's own name says about a concept."""
    said = [Stated.read(parser, (), label).says(concept) for label in labels] or [None]
    return np.array([{True: ALWAYS, False: NEVER, None: UNSEEN}[answer] for answer in said])


def labels_for(frames: Described, concept: str) -> np.ndarray:
    said = [record.says(concept) for record in frames.records]
    labels = np.array([{True: PRESENT, False: ABSENT, None: UNMENTIONED}[answer] for answer in said])
    return np.where((labels == UNMENTIONED) & ~frames.has_text, UNJUDGED, labels)


def _labels(frames: Described, concept: str, rule: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the frames' labels, and the regions to learn in: those of the organs where it was seen."""
    labels = labels_for(frames, concept)
    open_ = (rule == UNSEEN) | (rule == NEVER)
    organs = np.array([label.organ for label in frames.labels] or [""])
    positive = (labels == PRESENT) & (frames.regions >= 0) & open_[frames.regions]
    regions = open_ & np.isin(organs, organs[frames.regions[positive]])
    labels[(frames.regions < 0) | ~regions[frames.regions]] = UNJUDGED
    return labels, regions


def choose_concepts(parser: Parser, frames: Described) -> tuple[dict[str, list[int]], list[np.ndarray]]:
    """Return the rules, and the labels for each output of the findings head.

    A concept that a class or the type already settles is read from that head, ensemble and all.
    Concepts that were always named together share one output.
    """
    kind = parser.ontology.kind
    named = frozenset(frames.types).union(*(record.present for record in frames.records))
    typed = np.array(
        [label.name in (frames.typed_regions or [label.name]) for label in frames.labels] or [True]
    )
    rules: dict[str, list[int]] = {}
    positions: dict[bytes, int] = {}
    columns: list[np.ndarray] = []
    findings: set[bytes] = set()
    for concept in sorted(named, key=lambda c: (kind[c] != "findings", c)):
        rule = class_rule(parser, frames.labels, concept)
        if concept in frames.types:
            rule[typed & (rule == UNSEEN)] = frames.types.index(concept)
        labels, regions = _labels(frames, concept, rule)
        key = (labels == PRESENT).tobytes()
        if kind[concept] == "findings":
            findings.add(key)
        # A part that was named only through a finding would be learnt as that finding.
        borrowed = kind[concept] == "anatomy" and key in findings
        if len(set(frames.groups[labels == PRESENT])) >= _LEAST_GROUPS and not borrowed:
            if key not in positions:
                positions[key] = len(frames.types) + len(columns)
                columns.append(labels)
            rule[regions] = positions[key]
        if (rule >= ALWAYS).any():
            rules[concept] = rule.tolist()
    return rules, columns


def fit_concepts(
    parser: Parser, frames: Described, features: np.ndarray, folds: np.ndarray, calibrated: bool
) -> tuple[Concepts, Linear | None, np.ndarray | None]:
    """Return the rules, the findings head, and its out-of-fold probabilities."""
    rules, columns = choose_concepts(parser, frames)
    head, chances = fit_findings(features, np.array(columns).T, folds) if columns else (None, None)
    if head is None:
        chances = np.zeros((len(features), 0))
    return Concepts(max(len(frames.labels), 1), rules, calibrated and chances is not None), head, chances
