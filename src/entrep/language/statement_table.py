"""Distinct statements, and how each of them relates to one that is asked about.

A relation is a mask over the statements. It is worked out for the few distinct values of each trait, such
as the place, so it stays quick however many statements there are.
"""

from collections.abc import Callable, Iterable, Mapping
from functools import cached_property, reduce
from typing import NamedTuple

import numpy as np

from entrep.core.growing_arrays import Column
from entrep.core.method_cache import cached_method
from entrep.language.implications import affirmed_place, facts_of, is_shown
from entrep.language.ontology import Ontology
from entrep.language.sides import BOTH, OPPOSITE
from entrep.language.statements import PHRASE, Certainty, Statement, phrase_words

_MASKS_KEPT = 64


class _Traits(NamedTuple):
    """A statement has a `concept` of the ontology, or else the words of a `phrase`.

    `named_place` is empty where the statement is only about that place itself.
    """

    concept: str | None
    phrase: str | None
    place: tuple[str | None, str | None]
    grades: tuple[str, ...]
    certainty: Certainty
    is_shown: bool
    affirmed_place: tuple[str, ...]
    named_place: tuple[str, ...]

    @classmethod
    def of(cls, statement: Statement, ontology: Ontology) -> "_Traits":
        is_phrase, place = statement.concept.startswith(PHRASE), (statement.site, statement.side)
        return cls(
            None if is_phrase else statement.concept,
            statement.concept.removeprefix(PHRASE) if is_phrase else None,
            place,
            statement.grades,
            statement.certainty,
            is_shown(statement, ontology),
            affirmed_place(statement, ontology),
            tuple(filter(None, place)) if statement.concept != statement.site else (),
        )


class StatementTable:
    """It starts empty. A statement's number is its row in each of the `traits`."""

    def __init__(self, ontology: Ontology, traits: Mapping[str, Column] | None = None) -> None:
        self.ontology, self.traits = ontology, traits or {name: Column() for name in _Traits._fields}

    def __len__(self) -> int:
        return len(self.traits["place"].codes)

    @cached_property
    def statements(self) -> list[Statement]:
        columns = (self.traits[name] for name in ("concept", "phrase", "place", "grades", "certainty"))
        rows = zip(
            *(map(column.values.__getitem__, column.codes.tolist()) for column in columns), strict=True
        )
        return [
            Statement(concept or PHRASE + phrase, *place, *rest) for concept, phrase, place, *rest in rows
        ]

    @cached_property
    def _numbers(self) -> dict[Statement, int]:
        return {statement: number for number, statement in enumerate(self.statements)}

    def with_statements(self, statements: Iterable[Statement]) -> "StatementTable":
        if not (new := [s for s in dict.fromkeys(statements) if s not in self._numbers]):
            return self
        rows = [_Traits.of(statement, self.ontology) for statement in new]
        traits = {name: own.extended(getattr(row, name) for row in rows) for name, own in self.traits.items()}
        table = StatementTable(self.ontology, traits)
        table._numbers = self._numbers | {
            statement: number for number, statement in enumerate(new, len(self))
        }
        return table

    def numbers_of(self, statements: Iterable[Statement]) -> np.ndarray:
        return np.array([self._numbers[statement] for statement in statements], np.intp)

    @cached_property
    def shown(self) -> np.ndarray:
        return self.traits["is_shown"].where(bool)

    @cached_property
    def present_findings(self) -> np.ndarray:
        findings = self.traits["concept"].where(lambda concept: self.ontology.kind[concept] == "findings")
        return findings & self.with_certainty("present")

    @cached_method(_MASKS_KEPT)
    def with_certainty(self, *certainties: str) -> np.ndarray:
        return self.traits["certainty"].where(certainties.__contains__)

    @cached_method(_MASKS_KEPT)
    def with_word(self, word: str) -> np.ndarray:
        return self.traits["phrase"].where(lambda phrase: word in phrase and word in phrase.split())

    def _implying_any(self, facts: Iterable[str], *traits: str) -> np.ndarray:
        """Mark those in which one of these traits implies one of the facts."""
        implying = frozenset().union(*map(self.ontology.narrower, facts))
        tests = {"concept": implying.__contains__}
        marked = (self.traits[name].where(tests.get(name, implying.intersection)) for name in traits)
        return reduce(np.logical_or, marked)

    @cached_method(_MASKS_KEPT)
    def _has(self, fact: str) -> np.ndarray:
        return self._implying_any([fact], "concept", "grades", "place")

    def implying(self, *facts: str | None) -> np.ndarray:
        """Mark those that imply all of these, whatever their certainty."""
        return reduce(np.logical_and, map(self._has, filter(None, facts)), np.ones(len(self), bool))

    @cached_method(_MASKS_KEPT)
    def affirming(self, concepts: frozenset[str]) -> np.ndarray:
        """Mark those that affirm any of these."""
        shown = self.shown & self._implying_any(concepts, "concept", "grades")
        return shown | self._implying_any(concepts, "affirmed_place")

    def naming(self, *place: str | None) -> np.ndarray:
        """Mark those that say something of this site or side, or of a part of it."""
        return reduce(np.logical_and, (self._implying_any([part], "named_place") for part in place if part))

    def at_place(self, test: Callable[[str | None, str | None], object]) -> np.ndarray:
        """The test is given a site and a side."""
        return self.traits["place"].where(lambda place: test(*place))

    def _holds(self, concept: str, facts: frozenset[str]) -> bool:
        parts = self.ontology.concepts[concept].means
        return concept in facts or (bool(parts) and all(self._holds(part, facts) for part in parts))

    @cached_method(_MASKS_KEPT)
    def kinds_of(self, concept: str) -> np.ndarray:
        """Mark those that state this concept or a kind of it, wherever it lies."""
        if concept.startswith(PHRASE):
            return np.all(
                [self.traits["phrase"].codes > 0, *map(self.with_word, phrase_words(concept))], axis=0
            )
        parts = [*map(self.kinds_of, self.ontology.concepts[concept].means)]
        return self._has(concept) | np.all(parts, axis=0) if parts else self._has(concept)

    def entailing(self, asked: Statement) -> np.ndarray:
        return self.kinds_of(asked.concept) & self.implying(*asked.grades, asked.site, asked.side)

    @cached_method(_MASKS_KEPT)
    def overlapping(self, site: str | None, side: str | None) -> np.ndarray:
        """Mark those that may be about this place."""

        def overlaps(our_site: str | None, our_side: str | None) -> bool:
            sites = not our_site or not site or self.ontology.nested(our_site, site)
            return sites and OPPOSITE.get(our_side or "", "") != side

        return self.at_place(overlaps)

    @cached_method(_MASKS_KEPT)
    def covering(self, site: str | None, side: str | None) -> np.ndarray:
        """Mark those whose place is such that what they say of it holds for all of this one."""
        within, is_organ = self.ontology.within, site is not None and self.ontology.organ(site) == site

        def covers(our_site: str | None, our_side: str | None) -> bool:
            sites = (
                not our_site or not site or within(site, our_site) or (is_organ and within(our_site, site))
            )
            return sites and (our_side in (None, BOTH) or side in (None, our_side))

        return self.at_place(covers)

    @cached_method(_MASKS_KEPT)
    def ruling_out(self, asked: Statement) -> np.ndarray:
        """Mark those that deny it or something broader, and those that show its opposite."""
        ontology, concepts, facts = self.ontology, self.traits["concept"], facts_of(asked, self.ontology)
        broader = concepts.where(lambda concept: self._holds(concept, facts))
        opposites = frozenset[str]()
        if not asked.concept.startswith(PHRASE):
            opposites = opposites.union(*map(ontology.opposites, ontology.implied([asked.concept])))
        else:
            words = phrase_words(asked.concept)
            broader |= self.traits["phrase"].where(lambda phrase: words.issuperset(phrase.split()))
        denying = self.with_certainty("absent") & broader & self.traits["grades"].where(facts.issuperset)
        opposing = self.shown & self._implying_any(opposites, "concept")
        return self.covering(asked.site, asked.side) & (denying | opposing)

    @cached_method(_MASKS_KEPT)
    def differing(self, side: str | None, grades: tuple[str, ...]) -> np.ndarray:
        """Mark those with the other side, or with a grade that excludes one of these."""
        ontology = self.ontology
        rivals = {rival for grade in ontology.implied(grades) for rival in ontology.opposites(grade)}
        other_side = self.at_place(lambda _, ours: ours in OPPOSITE and side == OPPOSITE[ours])
        return other_side | self._implying_any(rivals, "grades")
