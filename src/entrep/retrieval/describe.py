"""Rank descriptions and findings for a frame."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import chain, compress

import numpy as np

from entrep.core.growing_arrays import Column
from entrep.language.ontology import ABNORMAL, NORMAL, Ontology
from entrep.language.statements import PHRASE
from entrep.model.heads.bundle import Heads
from entrep.model.heads.concepts import DETAIL, MENTIONED, by_rule, with_detail
from entrep.model.heads.outputs import FrameVectors, HeadOutputs
from entrep.retrieval.conditions import EPSILON
from entrep.retrieval.fusion import weighted_sum
from entrep.retrieval.text_query import TextQuery
from entrep.retrieval.top_k import cosines, top_k

_SHORTLIST, _FRAMES_AT_ONCE = 50, 32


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


def _flattened(lists: Iterable[Sequence[int]]) -> tuple[np.ndarray, np.ndarray]:
    """Return the lists end to end, and where each starts, for `reduceat`. None of them may be empty."""
    lengths = [*map(len, lists := [*lists])]
    return np.fromiter(chain(*lists), np.intp), np.cumsum([0, *lengths], dtype=np.intp)[:-1]


class DescriptionSet:
    """Parsed descriptions, laid out so that a few array operations score a frame against all of them.

    A model knows few concepts, so thousands of descriptions share a few conditions and clauses.
    """

    def __init__(self, heads: Heads, ontology: Ontology, queries: Sequence[TextQuery]) -> None:
        self._heads, self.queries = heads, queries
        self._vectors: dict[int, np.ndarray] = {}
        distinct = {c.scored_by: c for query in queries for c in query.conditions}
        self._conditions, numbers = [*distinct.values()], {key: n for n, key in enumerate(distinct)}
        alternatives, clauses, descriptions = Column(), Column(), []
        for query in queries:
            own = [numbers[condition.scored_by] for condition in query.conditions]
            codes = (alternatives.encode(tuple(own[n] for n in a.rows) for a in c) for c in query.clauses)
            # Clause 0 always holds, and keeps an empty description's list from being empty.
            descriptions.append([0, *clauses.encode(tuple((c - 1).tolist()) for c in codes).tolist()])
        self._alternatives, self._clauses = (_flattened(c.values[1:]) for c in (alternatives, clauses))
        self._descriptions = _flattened(descriptions)

        rules = heads.concepts.rules
        findings = {tuple(rules[c]): c for c in most_specific(heads, ontology) if c != NORMAL}
        findings |= {tuple(rules[c]): c for c in rules if c.startswith(PHRASE) and DETAIL not in c}
        named = ({tuple(rules[c]) for c in query.named if c in rules} for query in queries)
        omits = [[rule not in named_rules for rule in findings] for named_rules in named]
        self._findings, self._omits = (
            [*findings.values()],
            np.array(omits, float).reshape(len(queries), len(findings)),
        )

    def _log_probabilities(self, outputs: HeadOutputs) -> np.ndarray:
        """Return descriptions × frames, as `TextQuery.log_probability` gives for frames without records."""
        shape = outputs.regions.shape
        logs = np.array([c.log_given_region(outputs) for c in self._conditions]).reshape(-1, *shape)
        for join, (members, starts) in ((np.add, self._alternatives), (np.logaddexp, self._clauses)):
            logs = join.reduceat(logs[members], starts)
        members, starts = self._descriptions
        logs = np.add.reduceat(np.r_[np.zeros((1, *shape)), np.minimum(logs, EPSILON)][members], starts)
        return np.logaddexp.reduce(logs + np.log(outputs.regions.clip(1e-9)), axis=-1)

    def evidence(self, outputs: HeadOutputs) -> np.ndarray:
        """Return 2 × descriptions × frames: the log-likelihoods of what each names, and of what it omits.

        Without the second, the vaguest description would always win.
        """
        parts = np.array_split(np.arange(len(outputs)), 1 + len(outputs) // _FRAMES_AT_ONCE)
        named = np.hstack([self._log_probabilities(outputs[rows]) for rows in parts])
        shown = [self._heads.concepts.probability(outputs, concept) for concept in self._findings]
        unmentioned = np.log(1 - MENTIONED * np.reshape(shown, (-1, len(outputs))))
        return np.array([named, np.einsum("dc,cn->dn", self._omits, unmentioned)])

    def rank(
        self, vector_of: Callable[[TextQuery], np.ndarray], frames: FrameVectors, k: int
    ) -> list[list[tuple[int, float]]]:
        """Return each frame's best descriptions with their scores. Only a shortlist is encoded."""
        if not self.queries or not len(frames.text):
            return [[] for _ in frames.text]
        (text_weight, *weights), ranked = self._heads.ranking.describe, []
        for scores, frame in zip(
            weighted_sum(weights, self.evidence(frames.outputs)).T, frames.text, strict=True
        ):
            shortlist = scores >= scores[top_k(scores, max(k, _SHORTLIST))[-1]]
            numbers = np.flatnonzero(shortlist).tolist()
            self._vectors |= {n: vector_of(self.queries[n]) for n in numbers if n not in self._vectors}
            scores[shortlist] += text_weight * cosines(np.array([self._vectors[n] for n in numbers]), frame)
            ranked.append(
                [(number, float(scores[number])) for number in top_k(scores, k, shortlist).tolist()]
            )
        return ranked
