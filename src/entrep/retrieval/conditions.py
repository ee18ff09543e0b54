"""Split a query's statement into conditions, each of which a record or the model can check."""

from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from entrep.language.implications import is_shown
from entrep.language.matching import StatementMatcher
from entrep.language.ontology import Ontology
from entrep.language.statements import PHRASE, Statement, phrase_words
from entrep.model.heads.bundle import Heads
from entrep.model.heads.concepts import ALWAYS, DETAIL, by_rule, with_detail
from entrep.model.heads.outputs import HeadOutputs

# A report that does not name a part, such as the eardrum, says little about whether it is in view.
_UNNAMED_PART = 0.25
# The prior for what the model cannot check: a finding never seen, or anything in a flagged frame.
UNKNOWN_PRIOR = 0.02
EPSILON = 0.001

Role = Literal["anatomy", "side", "subject", "phrase", "grade"]


@dataclass(frozen=True)
class Condition:
    """One thing that a frame must show, or with `negated` must not.

    The model scores it by the product of `rules`, which are those of `concepts`. They are `exact` unless
    they only stand in for it. An `implied` condition goes without saying, as the ear does for earwax.
    """

    role: Role
    name: str
    verdicts: Callable[[StatementMatcher], np.ndarray]
    concepts: tuple[str, ...] = ()
    rules: tuple[np.ndarray, ...] = ()
    exact: bool = False
    negated: bool = False
    implied: bool = False
    regions: np.ndarray | bool = True

    def __str__(self) -> str:
        return f"not {self.name}" if self.negated else self.name

    def given_region(self, outputs: HeadOutputs) -> np.ndarray:
        """Return frames × regions: the probability that the condition holds."""
        probability = np.ones_like(outputs.regions, np.float32)
        for rule in self.rules:
            p = by_rule(outputs, rule)
            probability *= (
                np.where(rule >= 0, p + _UNNAMED_PART * (1 - p), p) if self.role == "anatomy" else p
            )
        return (1 - probability if self.negated and self.rules else probability) * self.regions

    @property
    def scored_by(self) -> Hashable:
        """Conditions with the same value get the same probabilities from the model."""
        arrays = (np.asarray(array).tobytes() for array in (self.regions, *self.rules))
        return self.role == "anatomy", self.role == "grade", self.exact, self.negated, *arrays

    def log_given_region(
        self, outputs: HeadOutputs, verdicts: np.ndarray | None = None, flagged: np.ndarray | None = None
    ) -> np.ndarray:
        """What the model cannot check gets a low prior, and a record overrules the model."""
        prior = 1 if self.exact else UNKNOWN_PRIOR
        probability = self.given_region(outputs) * prior
        if flagged is not None and not self.implied:
            probability = np.where(flagged[:, None], UNKNOWN_PRIOR * probability, probability)
        if verdicts is not None:
            probability = np.where(verdicts[:, None], verdicts[:, None] > 0, probability)
        return np.log(probability + EPSILON * prior)


def name_of(ontology: Ontology, concept: str) -> str:
    return concept.removeprefix(PHRASE) if concept.startswith(PHRASE) else ontology.name(concept)


def organ_of(ontology: Ontology, statement: Statement) -> str | None:
    known = (concept for concept in (statement.site, statement.concept) if concept in ontology.kind)
    return next(filter(None, map(ontology.organ, filter(None, known))), None)


class ConditionBuilder:
    """Makes one statement's conditions. `organ` is the one that the statement or its query names."""

    def __init__(self, statement: Statement, organ: str | None, ontology: Ontology, heads: Heads) -> None:
        self._statement, self._organ, self._ontology = statement, organ, ontology
        self._concepts, self._absent = heads.concepts, statement.certainty == "absent"
        self._name = name_of(ontology, statement.concept)
        self._regions = np.ones(heads.concepts.regions, bool)
        if organ and heads.concepts.seen(organ).any():
            self._regions = heads.concepts.seen(organ)

    def _learnt(self, concept: str) -> bool:
        return bool((self._concepts.seen(concept) & self._regions).any())

    def _scored(self, condition: Condition, concepts: tuple[str, ...], exact: bool) -> Condition:
        rules = tuple(map(self._concepts.rule, concepts))
        return replace(condition, concepts=concepts, rules=rules, exact=exact and bool(concepts))

    def _nearest_phrases(self, phrase: str) -> tuple[tuple[str, ...], bool]:
        """Return the learnt phrases within this one, or else the shortest that holds it."""
        words = phrase_words(phrase)
        learnt = [c for c in self._concepts.rules if c.startswith(PHRASE) and DETAIL not in c]
        learnt = sorted(filter(self._learnt, learnt), key=len)
        if within := tuple(c for c in learnt if phrase_words(c) <= words):
            return within, frozenset().union(*map(phrase_words, within)) == words
        return tuple(c for c in learnt if words < phrase_words(c))[:1], False

    def _nearest(self, concept: str) -> tuple[tuple[str, ...], bool]:
        """Return the concepts that the model scores this one by, and whether they are exact."""
        ontology = self._ontology
        if self._learnt(concept):
            return (concept,), True
        if concept.startswith(PHRASE):
            return self._nearest_phrases(concept)
        if (parts := ontology.concepts[concept].means) and all(map(self._learnt, parts)):
            return parts, True
        kind = ontology.kind[concept]
        broader = [c for c in ontology.broader(concept) if self._learnt(c) and ontology.kind[c] == kind]
        return tuple(broader[:1]), kind == "anatomy"

    def _own(self, subject: Condition, detail: str) -> str | None:
        """Return the output for this side, grade or site of the subject itself, if there is one."""
        candidates = (with_detail(concept, detail) for concept in subject.concepts)
        return next(filter(self._learnt, candidates), None)

    def _subject(self, alone: bool) -> Condition:
        statement = self._statement
        asked = statement if self._absent else replace(statement, grades=())
        kind = self._ontology.kind.get(statement.concept)
        role: Role = "anatomy" if kind == "anatomy" else "subject" if kind else "phrase"
        subject = Condition(role, self._name, lambda records: records.fits(asked), negated=self._absent)
        is_gone = statement.certainty == "past" and not is_shown(statement, self._ontology)
        if is_gone or (self._absent and not self._learnt(statement.concept)):
            return subject
        subject = self._scored(subject, *self._nearest(statement.concept))
        details = [statement.site, *(statement.grades if self._absent else ())]
        own = [self._own(subject, detail) for detail in details if detail]
        subject = replace(subject, rules=(*subject.rules, *map(self._concepts.rule, filter(None, own))))
        if self._absent and alone and not self._organ:
            # "No perforation" asks about the regions that could have one.
            return replace(subject, regions=self._concepts.seen(statement.concept))
        return subject

    def _side(self, side: str, subject: Condition) -> Condition:
        """A class settles the side where it has one. Elsewhere each finding has a side of its own."""
        name, rule = self._ontology.name(side), self._concepts.rule(side)
        by_class = bool(((rule == ALWAYS) & self._regions).any())
        own = None if self._absent else self._own(subject, side)
        if own:
            rule = np.where(self._concepts.seen(own), self._concepts.rule(own), rule)
        # The way that a septum bends is not the side that it is seen from, though reports often mix them.
        concept = self._statement.concept
        is_direction = concept in self._ontology.kind and self._ontology.is_direction(concept)

        def verdicts(records: StatementMatcher) -> np.ndarray:
            if subject.role == "anatomy":
                return records.says(side)
            return records.has_side(side) * (not is_direction)

        condition = Condition("side", name, verdicts)
        if not own and not self._learnt(side):
            return condition
        exact = bool(own) or (not is_direction and (by_class or not self._concepts.has_details))
        return replace(condition, concepts=(own or side,), rules=(rule,), exact=exact)

    def _grade(self, grade: str, subject: Condition) -> Condition:
        """Without an output of its own, a grade is guessed from that of any finding."""
        asked, name = replace(self._statement, grades=(grade,)), f"{self._ontology.name(grade)} {self._name}"
        condition = Condition("grade", name, lambda records: records.fits(asked))
        if own := self._own(subject, grade):
            return self._scored(condition, (own,), subject.exact)
        return self._scored(condition, (grade,) * self._learnt(grade), not self._concepts.has_details)

    def conditions(self, alone: bool) -> Iterator[Condition]:
        """Yield the broadest first. `alone` says that the query affirms nothing."""
        statement, organ, ontology = self._statement, self._organ, self._ontology
        subject = self._subject(alone)
        if subject.role == "anatomy" and not self._absent:
            subject = replace(subject, verdicts=lambda records: records.says(statement.concept))
        elif organ:
            implied = not self._absent and organ_of(ontology, replace(statement, site=None)) == organ
            place = Condition("anatomy", ontology.name(organ), lambda r: r.says(organ), implied=implied)
            yield self._scored(place, *self._nearest(organ))
        if statement.side and statement.side != statement.concept:
            yield self._side(statement.side, subject)
        yield subject
        yield from (self._grade(grade, subject) for grade in statement.grades if not self._absent)
