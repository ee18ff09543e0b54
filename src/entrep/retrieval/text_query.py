"""Match a parsed query's terms to the concepts that a model can recognise, and score frames by them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from entrep.language.ontology import ABNORMAL, Ontology
from entrep.language.records import ParsedRecord, folded_words
from entrep.language.statements import ParsedText, Term
from entrep.model.heads.bundle import Heads
from entrep.model.heads.outputs import HeadOutputs

_EPSILON = 0.001
# The prior for what the model cannot check: a finding never seen, or anything in a flagged frame.
_UNKNOWN_PRIOR = 0.02
# A report that does not name a part, such as the eardrum, says little about whether it is in view.
_UNNAMED_PART = 0.25
_MAX_WORDS_LISTED = 8
_SIGN = {True: 1, False: -1, None: 0}


@dataclass(frozen=True)
class QueryTerm:
    """A term, and the concepts that the model scores it by. They are `exact` unless they are broader."""

    term: Term
    kind: str
    concepts: tuple[str, ...]
    exact: bool

    @property
    def essential(self) -> bool:
        """Without a side or a grade a search still means something; without its subject it does not."""
        return not self.term.negated and self.kind not in ("sides", "modifiers")


def _resolve(term: Term, ontology: Ontology, heads: Heads, regions: np.ndarray) -> QueryTerm:
    kind = ontology.kind[term.concept]

    def learnt(concept: str) -> bool:
        return bool((heads.concepts.seen(concept) & regions).any())

    if learnt(term.concept):
        return QueryTerm(term, kind, (term.concept,), True)
    if term.negated or kind == "sides":
        return QueryTerm(term, kind, (), False)
    if (parts := ontology.concepts[term.concept].means) and all(map(learnt, parts)):
        return QueryTerm(term, kind, parts, True)
    broader, any_kind = ontology.broader(term.concept), heads.can.guess_any_words
    fallbacks = [c for c in broader if learnt(c) and (any_kind or ontology.kind[c] == kind)]
    return QueryTerm(term, kind, tuple(fallbacks[:1]), kind == "anatomy" and bool(fallbacks))


class TextQuery:
    def __init__(self, statement: ParsedText, ontology: Ontology, heads: Heads) -> None:
        concepts, vocabulary = heads.concepts, set(heads.vocabulary)
        self.statement, self._ontology, self._concepts = statement, ontology, concepts
        self._guesses_any_words = heads.can.guess_any_words
        self._regions = np.ones(concepts.regions, bool)
        organs = [c for c in statement.present if ontology.organ(c) == c and concepts.seen(c).any()]
        denied = [t.concept for t in statement.terms if t.negated and concepts.seen(t.concept).any()]
        # "No perforation" asks about the regions that could have one.
        if places := organs or ([] if statement.present - {ABNORMAL} else denied):
            self._regions = np.any([concepts.seen(place) for place in places], axis=0)
        self.organs = sorted(
            c
            for c in ontology.implied(t.concept for t in self.statement.terms if not t.negated)
            if ontology.organ(c) == c
        )
        self.terms = [_resolve(term, ontology, heads, self._regions) for term in statement.terms]
        self.words = sorted(folded_words(statement.other_words))
        self.denied_words = sorted(folded_words(statement.denied_words))
        self.unknown_words = [w for w in statement.other_words if not folded_words([w]) <= vocabulary]

    @property
    def blind(self) -> bool:
        """Is the model unable to recognise the query's subject? A zero-shot one guesses at anything."""
        if self._guesses_any_words:
            return False
        missing = {term.kind for term in self.terms if term.essential and not term.concepts}
        # One finding that it knows is enough to go by, unless the organ is one that it never saw.
        has_finding = any(term.essential and term.concepts and term.kind == "findings" for term in self.terms)
        if missing and ("anatomy" in missing or not has_finding):
            return True
        none_recognised = not any(term.concepts for term in self.terms)
        return none_recognised and len(self.unknown_words) == len(self.statement.other_words)

    def warnings(self) -> Iterator[str]:
        if self._guesses_any_words:
            yield "This zero-shot model tells organs apart only roughly, and findings and sides not at all."
            return
        for query_term in self.terms:
            if query_term.concepts and not query_term.exact:
                broader = self._ontology.name(query_term.concepts[0])
                yield f'The model has not learnt "{query_term.term.name}", so it looked for "{broader}".'
            elif not query_term.exact:
                yield f'The model has not learnt "{query_term.term.name}" and cannot look for it.'
        if unknown := list(dict.fromkeys([*self.unknown_words, *self.statement.denied_words])):
            listed = ", ".join(f'"{word[:40]}"' for word in unknown[:_MAX_WORDS_LISTED])
            yield f"Not understood: {listed}{', …' * (len(unknown) > _MAX_WORDS_LISTED)}."
        elif not self.terms and not self.words:
            yield "The query names nothing to look for."

    def _given_region(self, query_term: QueryTerm, outputs: HeadOutputs) -> np.ndarray:
        probability = np.ones((len(outputs), self._concepts.regions), np.float32)
        for concept in query_term.concepts:
            p = self._concepts.given_region(outputs, concept)
            if self._ontology.kind[concept] == "anatomy":
                p = np.where(self._concepts.rule(concept) >= 0, p + _UNNAMED_PART * (1 - p), p)
            probability *= p
        return 1 - probability if query_term.term.negated and query_term.concepts else probability

    def probability(self, query_term: QueryTerm, outputs: HeadOutputs) -> np.ndarray:
        """Return, for each frame, the model's probability that it fits one term."""
        return self._concepts.over_regions(outputs, self._given_region(query_term, outputs))

    def predicts_organ(self, outputs: HeadOutputs) -> np.ndarray:
        """Mark the frames that the model takes for an organ asked for, or all if it cannot tell."""
        known = [organ for organ in self.organs if self._concepts.seen(organ).any()]
        if self._guesses_any_words or not known:
            return np.ones(len(outputs), bool)
        return np.sum([self._concepts.probability(outputs, organ) for organ in known], axis=0) >= 0.5

    def organ_verdicts(self, records: Sequence[ParsedRecord]) -> np.ndarray:
        """Return 1 where a record names an organ asked for, −1 where it names only others, else 0."""
        return np.array([max(_SIGN[r.says(organ)] for organ in self.organs) for r in records], np.int8)

    def verdicts(self, records: Sequence[ParsedRecord]) -> np.ndarray:
        """Return terms and then words × records: 1 where a record agrees, −1 where it does not, else 0."""
        rows = [
            [{True: 1, False: -1, None: 0}[r.says(a.term.concept)] * (-1) ** a.term.negated for r in records]
            for a in self.terms
        ]
        for words, sign in ((self.words, 1), (self.denied_words, -1)):
            rows += [[sign * ((w in r.words) - (w in r.denied_words)) for r in records] for w in words]
        return np.array(rows, np.int8).reshape(len(rows), len(records))

    def log_probability(
        self, outputs: HeadOutputs, verdicts: np.ndarray | None = None, flagged: np.ndarray | None = None
    ) -> np.ndarray:
        """Return the log-probability that each frame fits all the terms. A record overrules the model."""
        placed = verdicts is not None and (verdicts[: len(self.terms)].T > 0).any(axis=1, keepdims=True)
        logs = np.where(self._regions | placed, 0, np.log(_EPSILON)) + np.zeros((len(outputs), 1))
        for row, query_term in enumerate(self.terms):
            prior = 1 if query_term.exact else _UNKNOWN_PRIOR
            probability = self._given_region(query_term, outputs) * prior
            if flagged is not None:
                probability = np.where(flagged[:, None], _UNKNOWN_PRIOR * probability, probability)
            if verdicts is not None:
                probability = np.where(verdicts[row, :, None], verdicts[row, :, None] > 0, probability)
            logs = logs + np.log(probability + _EPSILON * prior)
        return np.logaddexp.reduce(logs + np.log(outputs.regions.clip(1e-9)), axis=1)
