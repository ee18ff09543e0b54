"""Rank descriptions and findings for a frame."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np

from entrep.language.ontology import ABNORMAL, NORMAL, Ontology
from entrep.language.statements import PHRASE
from entrep.model.heads.bundle import Heads
from entrep.model.heads.concepts import DETAIL, MENTIONED, by_rule, with_detail
from entrep.model.heads.outputs import FrameVectors, HeadOutputs
from entrep.retrieval.fusion import weighted_sum
from entrep.retrieval.text_query import TextQuery
from entrep.retrieval.top_k import top_k

_SHORTLIST = 50


@dataclass(frozen=True)
class Finding:
    """`probability` is None where it is not calibrated. `details` are its likely grades, side and site."""

    concept: str
    name: str
    probability: float | None
    details: tuple[str, ...] = ()


def most_specific(heads: Heads, ontology: Ontology) -> list[str]:
    """Of the findings that share a rule, keep the most specific."""
    rules = heads.concepts.rules
    known = [c for c in rules if ontology.kind.get(c) in ("findings", "states") and c != ABNORMAL]
    return [c for c in known if not any(rules[o] == rules[c] and c in ontology.broader(o) for o in known)]


def _likely_details(heads: Heads, ontology: Ontology, outputs: HeadOutputs, concept: str) -> tuple[str, ...]:
    """Of details that exclude each other, only the likelier is given."""
    prefix, region = with_detail(concept, ""), outputs.regions.argmax()
    probabilities = {
        name.removeprefix(prefix): by_rule(outputs, heads.concepts.rule(name))[region]
        for name in heads.concepts.rules
        if name.startswith(prefix) and name.removeprefix(prefix) in ontology.kind
    }
    return tuple(
        detail
        for detail, probability in probabilities.items()
        if probability > max([0.5, *(probabilities.get(other, 0) for other in ontology.opposites(detail))])
    )


def findings_in(heads: Heads, ontology: Ontology, outputs: HeadOutputs) -> list[Finding]:
    concepts = most_specific(heads, ontology)
    probabilities = np.array([heads.concepts.probability(outputs, concept) for concept in concepts])
    findings = []
    for n in top_k(probabilities):
        concept, probability = concepts[n], probabilities[n]
        # Beside a likely pharyngitis, "inflammation" adds nothing.
        likely = compress(concepts, probabilities > probability / 2)
        if not any(concept in ontology.broader(other) for other in likely):
            reported = float(min(probability, 1)) if heads.concepts.calibrated else None
            details = _likely_details(heads, ontology, outputs, concept) if probability >= 0.5 else ()
            findings.append(Finding(concept, ontology.name(concept), reported, details))
    return findings


def concept_evidence(
    heads: Heads, ontology: Ontology, queries: Sequence[TextQuery], outputs: HeadOutputs
) -> np.ndarray:
    """Return 2 × descriptions × frames: the log-likelihoods of what each names, and of what it omits.

    Without the second, the vaguest description would always win.
    """
    rules = heads.concepts.rules
    findings = {tuple(rules[c]): c for c in most_specific(heads, ontology) if c != NORMAL}
    findings |= {tuple(rules[c]): c for c in rules if c.startswith(PHRASE) and DETAIL not in c}
    named = [{tuple(rules.get(c, ())) for c in query.named} for query in queries]
    omitted = np.zeros((len(queries), len(outputs)))
    for rule, concept in findings.items():
        omits = [rule not in named_rules for named_rules in named]
        omitted[omits] += np.log(1 - MENTIONED * heads.concepts.probability(outputs, concept))
    return np.array([[query.log_probability(outputs) for query in queries], omitted])


def rank_descriptions(
    heads: Heads,
    ontology: Ontology,
    queries: Sequence[TextQuery],
    vector_of: Callable[[TextQuery], np.ndarray],
    frames: FrameVectors,
    k: int,
) -> list[list[tuple[int, float]]]:
    """Return each frame's best descriptions with their scores. Only a shortlist is encoded."""
    if not queries:
        return [[] for _ in frames.text]
    text_weight, *weights = heads.ranking.describe
    concept_scores = weighted_sum(weights, concept_evidence(heads, ontology, queries, frames.outputs)).T
    ranked = []
    for scores, frame in zip(concept_scores, frames.text, strict=True):
        shortlist = scores >= scores[top_k(scores, max(k, _SHORTLIST))[-1]]
        for number in np.flatnonzero(shortlist).tolist():
            scores[number] += text_weight * float(frame @ vector_of(queries[number]))
        ranked.append([(number, float(scores[number])) for number in top_k(scores, k, shortlist).tolist()])
    return ranked
