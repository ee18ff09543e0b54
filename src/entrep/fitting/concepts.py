"""Decide which concepts a dataset has enough labels for, and fit the findings head."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from entrep.core.labels import Label
from entrep.fitting.finding_patches import FindingsHead, Patches, with_patch_head
from entrep.fitting.findings import ABSENT, PRESENT, UNLABELLED, UNMENTIONED, Block, fit_findings
from entrep.fitting.text_search import Encode
from entrep.fitting.views import ViewFeatures
from entrep.language.implications import is_shown
from entrep.language.matching import NO, YES, StatementMatcher
from entrep.language.ontology import ABNORMAL, Ontology
from entrep.language.parser import Parser
from entrep.language.records import ParsedRecord
from entrep.language.statements import PHRASE
from entrep.model.heads.concepts import ALWAYS, DETAIL, NEVER, UNSEEN, Concepts, with_detail
from entrep.model.heads.linear import l2_normalize
from entrep.retrieval.conditions import name_of

# A finding that only one patient shows is confounded with that patient's anatomy.
_MIN_GROUPS = 2
# A phrase is stored in the model as it was written, and one that few patients' records use could be a name.
_MIN_GROUPS_FOR_PHRASE = 3


def _kind(ontology: Ontology, concept: str) -> str:
    return (
        "details"
        if DETAIL in concept
        else "findings"
        if concept.startswith(PHRASE)
        else ontology.kind[concept]
    )


def _shown(record: ParsedRecord) -> frozenset[str]:
    """Return all that a record affirms: concepts, phrases, and each finding's own grades, side and site."""
    ontology, shown = record.parser.ontology, set(record.present)
    for statement in record.statements:
        if not is_shown(statement, ontology) or _kind(ontology, statement.concept) != "findings":
            continue
        concept = statement.concept
        implied = {concept} if concept.startswith(PHRASE) else ontology.implied([concept])
        details = (
            ontology.implied(filter(None, (*statement.grades, statement.side, statement.site))) - implied
        )
        for finding in (c for c in implied if _kind(ontology, c) == "findings"):
            shown |= {finding, *(with_detail(finding, d) for d in details if ontology.organ(d) != d)}
    return frozenset(shown)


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

    @cached_property
    def shown(self) -> dict[ParsedRecord, frozenset[str]]:
        """For each distinct record, the concepts that it gives a positive label."""
        return {record: _shown(record) for record in dict.fromkeys(self.records)}

    @cached_property
    def matcher(self) -> StatementMatcher:
        """For the distinct records, in the order of `shown`. There must be one."""
        return StatementMatcher.of(self.records[0].parser.ontology, [*self.shown])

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


@lru_cache(8)
def _class_matcher(parser: Parser, labels: tuple[Label, ...]) -> StatementMatcher:
    return StatementMatcher.of(
        parser.ontology, [ParsedRecord.read(parser, (), label) for label in labels or [None]]
    )


def class_rule(parser: Parser, labels: Sequence[Label], concept: str) -> np.ndarray:
    """Return what each class's own name says about a concept."""
    if DETAIL in concept or concept.startswith(PHRASE):
        return np.full(max(len(labels), 1), UNSEEN)
    verdicts = _class_matcher(parser, tuple(labels)).says(concept)
    return np.select([verdicts == YES, verdicts == NO], [ALWAYS, NEVER], UNSEEN)


def _label(record: ParsedRecord, shown: frozenset[str], concept: str, is_denied: bool) -> int:
    """A finding's detail is learnt only from the frames that show the finding."""
    finding, _, detail = concept.partition(DETAIL)
    if concept in shown:
        return PRESENT
    if not detail:
        return ABSENT if is_denied else UNMENTIONED
    if finding not in shown:
        return UNLABELLED
    opposites = record.parser.ontology.opposites(detail)
    return ABSENT if any(with_detail(finding, other) in shown for other in opposites) else UNMENTIONED


def labels_for(frames: DescribedFrames, concept: str) -> np.ndarray:
    if not frames.records:
        return np.zeros(0, int)
    finding = concept.partition(DETAIL)[0]
    denied = frames.matcher.says(ABNORMAL if finding.startswith(PHRASE) else finding) == NO
    by_record = {
        record: _label(record, shown, concept, is_denied)
        for (record, shown), is_denied in zip(frames.shown.items(), denied.tolist(), strict=True)
    }
    labels = np.array([by_record[record] for record in frames.records], int)
    return np.where((labels == UNMENTIONED) & ~frames.has_text, UNLABELLED, labels)


def labels_within(frames: DescribedFrames, concept: str, regions: np.ndarray) -> np.ndarray:
    return np.where((frames.regions >= 0) & regions[frames.regions], labels_for(frames, concept), UNLABELLED)


def _rule(parser: Parser, frames: DescribedFrames, concept: str) -> tuple[np.ndarray, np.ndarray]:
    """Return what the classes and the type settle, and the regions where they leave it to be learnt."""
    rule = class_rule(parser, frames.labels, concept)
    if concept in frames.types:
        typed = [label.name in (frames.typed_regions or [label.name]) for label in frames.labels] or [True]
        rule[np.array(typed) & (rule == UNSEEN)] = frames.types.index(concept)
    if detail := concept.partition(DETAIL)[2]:
        # Where the class has a side, its findings have that side.
        return rule, (class_rule(parser, frames.labels, detail) == UNSEEN) | (
            parser.ontology.kind[detail] != "sides"
        )
    return rule, (rule == UNSEEN) | (rule == NEVER)


def _groups_needed(concept: str) -> int:
    return _MIN_GROUPS_FOR_PHRASE if concept.startswith(PHRASE) else _MIN_GROUPS


def concept_support(parser: Parser, frames: DescribedFrames) -> dict[str, ConceptSupport]:
    supports = {}
    for concept in sorted(frozenset(frames.types).union(*frames.shown.values())):
        learnable = _rule(parser, frames, concept)[1]
        labels = labels_within(frames, concept, learnable)
        positive = labels == PRESENT
        groups = min(len(set(frames.groups[positive])), _groups_needed(concept))
        regions = np.isin(range(len(learnable)), frames.regions[positive])
        supports[concept] = ConceptSupport(
            regions, groups, (labels if DETAIL in concept else positive).tobytes()
        )
    return supports


def choose_outputs(
    parser: Parser, frames: DescribedFrames, supports: Mapping[str, ConceptSupport]
) -> tuple[dict[str, list[int]], list[tuple[str, np.ndarray]]]:
    """Return the rules, and for each output of the findings head a concept and the regions to learn it in.

    A concept that a class or the type already settles is read from that head, ensemble and all.
    Concepts that were always named together share one output.
    """
    kind = {concept: _kind(parser.ontology, concept) for concept in supports}
    organs = np.array([label.organ for label in frames.labels] or [""])
    rules: dict[str, list[int]] = {}
    positions: dict[Hashable, int] = {}
    outputs: list[tuple[str, np.ndarray]] = []
    findings = {support.key for concept, support in supports.items() if kind[concept] == "findings"}
    for concept in sorted(
        supports, key=lambda c: (DETAIL in c, kind[c] != "findings", c.startswith(PHRASE), c)
    ):
        support, (rule, learnable) = supports[concept], _rule(parser, frames, concept)
        regions = learnable & np.isin(organs, organs[support.regions])
        # A part that was named only through a finding would be learnt as that finding.
        borrowed = kind[concept] == "anatomy" and support.key in findings
        if support.groups >= _groups_needed(concept) and not borrowed:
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
    families = [{c, *(ontology.broader(c) if c in ontology.kind else ())} for c in concepts]
    spaces = [
        np.array([[name in family for name in sorted(set().union(*families))] for family in families], float)
    ]
    spaces += [encode([name_of(ontology, concept) for concept in concepts])] if encode else []
    return np.mean([vectors @ vectors.T for vectors in map(l2_normalize, spaces)], axis=0)


def _blocks(ontology: Ontology, concepts: Sequence[str], encode: Encode | None) -> list[Block]:
    """Details have few frames each, so they are penalised apart. One grade of two findings is related."""
    details = np.array([concept.partition(DETAIL)[2] for concept in concepts])
    plain, detailed = np.flatnonzero(details == ""), np.flatnonzero(details != "")
    names = [concept for concept in concepts if DETAIL not in concept]
    blocks = [Block(plain, relatedness(ontology, names, encode))] if names else []
    return blocks + [Block(detailed, details[detailed, None] == details[detailed])] * bool(len(detailed))


def fit_concepts(
    parser: Parser,
    sides: Sequence[DescribedFrames],
    features: ViewFeatures,
    patches: Patches,
    folds: np.ndarray,
    encode: Encode | None,
    calibrated: bool,
) -> tuple[Concepts, FindingsHead | None]:
    """`sides` describes the frames as taken, and then their mirror images."""
    rules, outputs = choose_outputs(parser, sides[0], concept_support(parser, sides[0]))
    regions = max(len(sides[0].labels), 1)
    if not outputs:
        return Concepts(regions, rules, calibrated), None
    labels = np.array([[labels_within(frames, *output) for output in outputs] for frames in sides]).mT
    labels, blocks = features.per_view(labels), _blocks(parser.ontology, [c for c, _ in outputs], encode)
    head, out_of_fold = fit_findings(features.values, labels, folds, blocks, features.emphasis)
    fit = with_patch_head(FindingsHead(head, out_of_fold, patches.pooling), patches, labels, blocks, folds)
    return Concepts(regions, rules, calibrated and out_of_fold is not None), fit
