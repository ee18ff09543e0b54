"""Rank descriptions and findings for a frame."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from entrep.language.ontology import ABNORMAL, NORMAL, Ontology
from entrep.model.heads.bundle import Heads
from entrep.model.heads.concepts import MENTIONED
from entrep.model.heads.outputs import FrameVectors, HeadOutputs
from entrep.retrieval.fusion import weighted_sum
from entrep.retrieval.text_query import TextQuery
from entrep.retrieval.top_k import top_k

_SHORTLIST = 50


@dataclass(frozen=True)
class Finding:
    """`probability` is None where it is not calibrated."""

    concept: str
    name: str
    probability: float | None


def most_specific(heads: Heads, ontology: Ontology) -> list[str]:
    """Of the findings that were learnt as one thing, keep those that say the most."""
    rules = heads.concepts.rules
    known = [c for c in rules if ontology.kind.get(c) in ("findings", "states") and c != ABNORMAL]
    return [c for c in known if not any(rules[o] == rules[c] and c in ontology.broader(o) for o in known)]


def findings_in(heads: Heads, ontology: Ontology, outputs: HeadOutputs) -> list[Finding]:
    concepts = most_specific(heads, ontology)
    probabilities = np.array([heads.concepts.probability(outputs, concept) for concept in concepts])
    shown = [
        float(min(probability, 1)) if heads.concepts.calibrated else None for probability in probabilities
    ]
    # Beside a likely pharyngitis, "inflammation" adds nothing.
    adds = [
        not any(
            probability > own / 2 and name in ontology.broader(other)
            for other, probability in zip(concepts, probabilities, strict=True)
        )
        for name, own in zip(concepts, probabilities, strict=True)
    ]
    return [
        Finding(concepts[n], ontology.name(concepts[n]), shown[n])
        for n in top_k(probabilities, None, np.array(adds))
    ]


def concept_evidence(
    heads: Heads, ontology: Ontology, queries: Sequence[TextQuery], outputs: HeadOutputs
) -> np.ndarray:
    """Return 2 × descriptions × frames: the log-chances of what each one says, and of its silence.

    Without the second, the vaguest description would always win.
    """
    rules = heads.concepts.rules
    findings = {tuple(rules[c]): c for c in most_specific(heads, ontology) if c != NORMAL}
    silence = {
        rule: np.log(1 - MENTIONED * heads.concepts.probability(outputs, c)) for rule, c in findings.items()
    }
    left_out = []
    for query in queries:
        named = {tuple(rules.get(concept, ())) for concept in query.statement.present}
        left_out.append(
            sum((logs for rule, logs in silence.items() if rule not in named), np.zeros(len(outputs)))
        )
    return np.array([[query.log_probability(outputs) for query in queries], left_out])


def rank_descriptions(
    heads: Heads,
    ontology: Ontology,
    queries: Sequence[TextQuery],
    vector_of: Callable[[int], np.ndarray],
    frames: FrameVectors,
    k: int,
) -> list[list[tuple[int, float]]]:
    """Return each frame's best descriptions with their scores. Only a shortlist is encoded."""
    if not queries:
        return [[] for _ in frames.text]
    by_text, *weights = heads.ranking.describe
    rough = weighted_sum(weights, concept_evidence(heads, ontology, queries, frames.outputs)).T
    ranked = []
    for scores, frame in zip(rough, frames.text, strict=True):
        shortlist = scores >= scores[top_k(scores, max(k, _SHORTLIST))[-1]]
        for number in np.flatnonzero(shortlist).tolist():
            scores[number] += by_text * float(frame @ vector_of(number))
        ranked.append([(number, float(scores[number])) for number in top_k(scores, k, shortlist).tolist()])
    return ranked
