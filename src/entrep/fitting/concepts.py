"""Decide which concepts a dataset has enough labels for, and fit the findings head."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from entrep.core.labels import Label
from entrep.fitting.findings import ABSENT, PRESENT, UNLABELLED, UNMENTIONED, fit_findings
from entrep.fitting.text_search import Encode
from entrep.fitting.views import ViewFeatures
from entrep.language.ontology import Ontology
from entrep.language.parser import Parser
from entrep.language.records import ParsedRecord
from entrep.model.heads.concepts import ALWAYS, NEVER, UNSEEN, Concepts
from entrep.model.heads.linear import Linear, l2_normalize

# A finding that only one patient shows is confounded with that patient's anatomy.
_MIN_GROUPS = 2


@dataclass(frozen=True)
class DescribedFrames:
    """The training frames' parsed records. `regions` is each one's position in `labels`, or −1."""

    records: Sequence[ParsedRecord]
    has_text: np.ndarray
    groups: np.ndarray
    regions: np.ndarray
    labels: Sequence[Label]
    types: Sequence[str]
    typed_regions: Sequence[str]

    @classmethod
    def without_frames(
        cls, labels: Sequence[Label], types: Sequence[str], typed: Sequence[str]
    ) -> "DescribedFrames":
        return cls((), np.zeros(0, bool), np.zeros(0, int), np.zeros(0, int), labels, types, typed)


@dataclass(frozen=True)
class ConceptSupport:
    """The regions in which frames show a concept, and in how many groups, up to as many as it needs.

    Concepts that the very same frames show have one `key`.
    """

    regions: np.ndarray
    groups: int
    key: Hashable


def class_rule(parser: Parser, labels: Sequence[Label], concept: str) -> np.ndarray:
    """Return what each class's own name says about a concept."""
    mentions = [ParsedRecord.read(parser, (), label).says(concept) for label in labels] or [None]
    return np.array([{True: ALWAYS, False: NEVER, None: UNSEEN}[mention] for mention in mentions])


def labels_for(frames: DescribedFrames, concept: str) -> np.ndarray:
    mentions = [record.says(concept) for record in frames.records]
    labels = np.array([{True: PRESENT, False: ABSENT, None: UNMENTIONED}[mention] for mention in mentions])
    return np.where((labels == UNMENTIONED) & ~frames.has_text, UNLABELLED, labels)


def labels_within(frames: DescribedFrames, concept: str, regions: np.ndarray) -> np.ndarray:
    return np.where((frames.regions >= 0) & regions[frames.regions], labels_for(frames, concept), UNLABELLED)


def _rule(parser: Parser, frames: DescribedFrames, concept: str) -> tuple[np.ndarray, np.ndarray]:
    """Return what the classes and the type settle, and the regions where they leave it to be learnt."""
    rule = class_rule(parser, frames.labels, concept)
    if concept in frames.types:
        typed = [label.name in (frames.typed_regions or [label.name]) for label in frames.labels] or [True]
        rule[np.array(typed) & (rule == UNSEEN)] = frames.types.index(concept)
    return rule, (rule == UNSEEN) | (rule == NEVER)


def concept_support(parser: Parser, frames: DescribedFrames) -> dict[str, ConceptSupport]:
    supports = {}
    for concept in sorted(frozenset(frames.types).union(*(record.present for record in frames.records))):
        learnable = _rule(parser, frames, concept)[1]
        positive = labels_within(frames, concept, learnable) == PRESENT
        groups = min(len(set(frames.groups[positive])), _MIN_GROUPS)
        regions = np.isin(range(len(learnable)), frames.regions[positive])
        supports[concept] = ConceptSupport(regions, groups, positive.tobytes())
    return supports


def choose_outputs(
    parser: Parser, frames: DescribedFrames, supports: Mapping[str, ConceptSupport]
) -> tuple[dict[str, list[int]], list[tuple[str, np.ndarray]]]:
    """Return the rules, and for each output of the findings head a concept and the regions to learn it in.

    A concept that a class or the type already settles is read from that head, ensemble and all.
    Concepts that were always named together share one output.
    """
    kind, organs = parser.ontology.kind, np.array([label.organ for label in frames.labels] or [""])
    rules: dict[str, list[int]] = {}
    positions: dict[Hashable, int] = {}
    outputs: list[tuple[str, np.ndarray]] = []
    findings = {support.key for concept, support in supports.items() if kind[concept] == "findings"}
    for concept in sorted(supports, key=lambda c: (kind[c] != "findings", c)):
        support, (rule, learnable) = supports[concept], _rule(parser, frames, concept)
        regions = learnable & np.isin(organs, organs[support.regions])
        # A part that was named only through a finding would be learnt as that finding.
        borrowed = kind[concept] == "anatomy" and support.key in findings
        if support.groups >= _MIN_GROUPS and not borrowed:
            if support.key not in positions:
                positions[support.key] = len(frames.types) + len(outputs)
                outputs.append((concept, regions))
            rule[regions] = positions[support.key]
        if (rule >= ALWAYS).any():
            rules[concept] = rule.tolist()
    return rules, outputs


def choose_concepts(parser: Parser, frames: DescribedFrames) -> tuple[dict[str, list[int]], list[np.ndarray]]:
    """Return the rules, and the labels for each output of the findings head."""
    rules, outputs = choose_outputs(parser, frames, concept_support(parser, frames))
    return rules, [labels_within(frames, *output) for output in outputs]


def relatedness(ontology: Ontology, concepts: Sequence[str], encode: Encode | None) -> np.ndarray:
    """Return the concepts' cosines: the mean of those of their ancestor sets and of their names' vectors."""
    families = [{concept, *ontology.broader(concept)} for concept in concepts]
    spaces = [
        np.array([[name in family for name in sorted(set().union(*families))] for family in families], float)
    ]
    spaces += [encode([*map(ontology.name, concepts)])] if encode else []
    return np.mean([vectors @ vectors.T for vectors in map(l2_normalize, spaces)], axis=0)


def fit_concepts(
    parser: Parser,
    sides: Sequence[DescribedFrames],
    features: ViewFeatures,
    folds: np.ndarray,
    encode: Encode | None,
    calibrated: bool,
) -> tuple[Concepts, Linear | None, np.ndarray | None]:
    """Return the rules, the findings head, and its out-of-fold probabilities.

    `sides` describes the frames as taken, and then their mirror images.
    """
    rules, outputs = choose_outputs(parser, sides[0], concept_support(parser, sides[0]))
    head, probabilities = None, None
    if outputs:
        labels = np.array([[labels_within(frames, *output) for output in outputs] for frames in sides]).mT
        prior = relatedness(parser.ontology, [concept for concept, _ in outputs], encode)
        head, probabilities = fit_findings(
            features.values, features.per_view(labels), folds, prior, features.emphasis
        )
    probabilities = probabilities if outputs else np.zeros((len(folds), 0))
    concepts = Concepts(max(len(sides[0].labels), 1), rules, calibrated and probabilities is not None)
    return concepts, head, probabilities
