"""Set what a text asks for against what a model can recognise."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from entrep.language.ontology import ABNORMAL, Ontology
from entrep.language.parser import Statement, Term
from entrep.language.records import ParsedRecord, plain_words
from entrep.model.heads.bundle import Heads
from entrep.model.heads.outputs import HeadOutputs

_FLOOR = 0.001
# The chance given to what nobody can vouch for: a finding never seen, or anything in a flagged frame.
_UNVOUCHED = 0.02
# A report that does not name a part, such as the eardrum, says little about whether it is in view.
_UNNAMED_PART = 0.25
_MOST_WORDS_SHOWN = 8


@dataclass(frozen=True)
class QueryTerm:
    """A term, and the concepts that the model judges it by. They are `exact` unless they are broader."""

    term: Term
    kind: str
    judged_by: tuple[str, ...]
    exact: bool

    @property
    def essential(self) -> bool:
        """Without a side or a grade a search still means something; without its subject it does not."""
        return not self.term.negated and self.kind not in ("sides", "modifiers")


def _judges(term: Term, ontology: Ontology, heads: Heads, regions: np.ndarray) -> QueryTerm:
    kind = ontology.kind[term.concept]

    def seen(concept: str) -> bool:
        return bool((heads.concepts.seen(concept) & regions).any())

    if seen(term.concept):
        return QueryTerm(term, kind, (term.concept,), True)
    if term.negated or kind == "sides":
        return QueryTerm(term, kind, (), False)
    if (parts := ontology.concepts[term.concept].means) and all(map(seen, parts)):
        return QueryTerm(term, kind, parts, True)
    above = [
        c
        for c in ontology.broader(term.concept)
        if seen(c) and (ontology.kind[c] == kind or heads.can.guess_any_words)
    ]
    return QueryTerm(term, kind, tuple(above[:1]), kind == "anatomy" and bool(above))


class TextQuery:
    def __init__(self, statement: Statement, ontology: Ontology, heads: Heads) -> None:
        concepts, vocabulary = heads.concepts, set(heads.vocabulary)
        self.statement, self._ontology, self._concepts = statement, ontology, concepts
        self._guesses_any_words = heads.can.guess_any_words
        self._regions = np.ones(concepts.regions, bool)
        organs = [c for c in statement.present if ontology.organ(c) == c and concepts.seen(c).any()]
        denied = [t.concept for t in statement.terms if t.negated and concepts.seen(t.concept).any()]
        # "No perforation" asks about the regions that could have one.
        if places := organs or ([] if statement.present - {ABNORMAL} else denied):
            self._regions = np.any([concepts.seen(place) for place in places], axis=0)
        self.asked = [_judges(term, ontology, heads, self._regions) for term in statement.terms]
        self.words = sorted(plain_words(statement.other_words))
        self.denied_words = sorted(plain_words(statement.denied_words))
        self.unknown_words = [w for w in statement.other_words if not plain_words([w]) <= vocabulary]

    @property
    def blind(self) -> bool:
        """Is the model unable to recognise what is asked for? A zero-shot one guesses at anything."""
        if self._guesses_any_words:
            return False
        lacking = {asked.kind for asked in self.asked if asked.essential and not asked.judged_by}
        # One finding that it knows is enough to go by, unless the organ is one that it never saw.
        led = any(asked.essential and asked.judged_by and asked.kind == "findings" for asked in self.asked)
        if lacking and ("anatomy" in lacking or not led):
            return True
        nothing_judged = not any(asked.judged_by for asked in self.asked)
        return nothing_judged and len(self.unknown_words) == len(self.statement.other_words)

    def warnings(self) -> Iterator[str]:
        if self._guesses_any_words:
            yield "This zero-shot model tells organs apart only roughly, and findings and sides not at all."
            return
        for asked in self.asked:
            if asked.judged_by and not asked.exact:
                broader = self._ontology.name(asked.judged_by[0])
                yield f'The model has not learnt "{asked.term.name}", so it looked for "{broader}".'
            elif not asked.exact:
                yield f'The model has not learnt "{asked.term.name}" and cannot look for it.'
        if unknown := list(dict.fromkeys([*self.unknown_words, *self.statement.denied_words])):
            shown = ", ".join(f'"{word[:40]}"' for word in unknown[:_MOST_WORDS_SHOWN])
            yield f"Not understood: {shown}{', …' * (len(unknown) > _MOST_WORDS_SHOWN)}."
        elif not self.asked and not self.words:
            yield "The query names nothing to look for."

    def _given_region(self, asked: QueryTerm, outputs: HeadOutputs) -> np.ndarray:
        probability = np.ones((len(outputs), self._concepts.regions), np.float32)
        for concept in asked.judged_by:
            own = self._concepts.given_region(outputs, concept)
            if self._ontology.kind[concept] == "anatomy":
                own = np.where(self._concepts.rule(concept) >= 0, own + _UNNAMED_PART * (1 - own), own)
            probability *= own
        return 1 - probability if asked.term.negated and asked.judged_by else probability

    def probability(self, asked: QueryTerm, outputs: HeadOutputs) -> np.ndarray:
        """Return, for each frame, the model's probability that it fits one term."""
        return self._concepts.over_regions(outputs, self._given_region(asked, outputs))

    def verdicts(self, records: Sequence[ParsedRecord]) -> np.ndarray:
        """Return terms and then words × records: 1 where a record agrees, −1 where it does not, else 0."""
        rows = [
            [{True: 1, False: -1, None: 0}[r.says(a.term.concept)] * (-1) ** a.term.negated for r in records]
            for a in self.asked
        ]
        for words, sign in ((self.words, 1), (self.denied_words, -1)):
            rows += [[sign * ((w in r.words) - (w in r.denied_words)) for r in records] for w in words]
        return np.array(rows, np.int8).reshape(len(rows), len(records))

    def log_probability(
        self, outputs: HeadOutputs, verdicts: np.ndarray | None = None, flagged: np.ndarray | None = None
    ) -> np.ndarray:
        """Return the log-probability that each frame fits all the terms. A record overrules the model."""
        placed = verdicts is not None and (verdicts[: len(self.asked)].T > 0).any(axis=1, keepdims=True)
        logs = np.where(self._regions | placed, 0, np.log(_FLOOR)) + np.zeros((len(outputs), 1))
        for row, asked in enumerate(self.asked):
            probability = self._given_region(asked, outputs) * (_UNVOUCHED if not asked.exact else 1)
            if flagged is not None:
                probability = np.where(flagged[:, None], _UNVOUCHED * probability, probability)
            if verdicts is not None:
                probability = np.where(verdicts[row, :, None], verdicts[row, :, None] > 0, probability)
            logs = logs + np.log(probability + _FLOOR * (1 if asked.exact else _UNVOUCHED))
        regions = np.log(outputs.regions.clip(1e-9))
        return np.logaddexp.reduce(logs + regions, axis=1)
