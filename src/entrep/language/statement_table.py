"""Distinct statements, and how each of them relates to one that is asked about.

A relation is a mask over the statements. It is worked out for the few distinct values of each trait, such
as the place, so it stays quick however many statements there are.
"""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np

from entrep.core.growing_arrays import Column
from entrep.core.method_cache import cached_method
from entrep.language.implications import affirmed_concepts, facts_of, is_shown, place_facts
from entrep.language.ontology import Ontology
from entrep.language.sides import BOTH, OPPOSITE
from entrep.language.statements import PHRASE, Statement

_MASKS_KEPT = 64


class _Traits(NamedTuple):
    """Of a phrase, `concept` is None. Of anything else, `words` are."""

    concept: str | None
    place: tuple[str | None, str | None]
    grades: tuple[str, ...]
    certainty: str
    is_shown: bool
    facts: frozenset[str]
    affirmed: frozenset[str]
    named_place: frozenset[str]
    words: frozenset[str] | None = None


def phrase_words(concept: str) -> frozenset[str] | None:
    return frozenset(concept.removeprefix(PHRASE).split()) if concept.startswith(PHRASE) else None


def _traits(statement: Statement, ontology: Ontology) -> _Traits:
    return _Traits(
        None if statement.concept == PHRASE else statement.concept,
        (statement.site, statement.side),
        statement.grades,
        statement.certainty,
        is_shown(statement, ontology),
        facts_of(statement, ontology),
        affirmed_concepts([statement], ontology),
        place_facts(statement, ontology) if statement.concept != statement.site else frozenset(),
    )


class StatementTable:
    """It starts empty. A statement's number is its position in `statements`."""

    def __init__(
        self,
        ontology: Ontology,
        numbers: Mapping[Statement, int] | None = None,
        traits: Mapping[str, Column] | None = None,
    ) -> None:
        self.ontology, self._numbers = ontology, numbers or {}
        self.traits = traits or {name: Column() for name in _Traits._fields}

    @cached_property
    def statements(self) -> list[Statement]:
        return [*self._numbers]

    def with_statements(self, statements: Iterable[Statement]) -> "StatementTable":
        if not (new := [s for s in dict.fromkeys(statements) if s not in self._numbers]):
            return self
        # Phrases are most of the distinct statements, and many differ only in their words.
        traits_of = cache(lambda *fields: _traits(Statement(*fields), self.ontology))
        rows: list[Sequence[Hashable]] = []
        for s in new:
            concept = PHRASE if (words := phrase_words(s.concept)) is not None else s.concept
            rows.append((*traits_of(concept, s.site, s.side, s.grades, s.certainty)[:-1], words))
        columns = zip(self.traits.items(), zip(*rows, strict=True), strict=True)
        return StatementTable(
            self.ontology,
            {**self._numbers, **{statement: n for n, statement in enumerate(new, len(self._numbers))}},
            {name: column.extended(values) for (name, column), values in columns},
        )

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
        return self.traits["words"].where(lambda words: word in words)

    @cached_method(_MASKS_KEPT)
    def _has(self, fact: str) -> np.ndarray:
        return self.traits["facts"].where(lambda facts: fact in facts)

    def implying(self, *facts: str | None) -> np.ndarray:
        """Mark those that imply all of these, whatever their certainty."""
        return np.all([np.ones(len(self._numbers), bool), *map(self._has, filter(None, facts))], axis=0)

    @cached_method(_MASKS_KEPT)
    def affirming(self, concepts: frozenset[str]) -> np.ndarray:
        """Mark those that affirm any of these."""
        return ~self.traits["affirmed"].where(concepts.isdisjoint)

    def at_place(self, test: Callable[[str | None, str | None], object]) -> np.ndarray:
        """The test is given a site and a side."""
        return self.traits["place"].where(lambda place: test(*place))

    def _holds(self, concept: str, facts: frozenset[str]) -> bool:
        parts = self.ontology.concepts[concept].means
        return concept in facts or (bool(parts) and all(self._holds(part, facts) for part in parts))

    @cached_method(_MASKS_KEPT)
    def kinds_of(self, concept: str) -> np.ndarray:
        """Mark those that state this concept or a kind of it, wherever it lies."""
        if (words := phrase_words(concept)) is not None:
            return np.all([self.traits["words"].codes > 0, *map(self.with_word, words)], axis=0)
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
        if (words := phrase_words(asked.concept)) is None:
            opposites = opposites.union(*map(ontology.opposites, ontology.implied([asked.concept])))
        else:
            broader |= self.traits["words"].where(words.issuperset)
        denying = self.with_certainty("absent") & broader & self.traits["grades"].where(facts.issuperset)
        opposing = self.shown & concepts.where(lambda concept: opposites & ontology.implied([concept]))
        return self.covering(asked.site, asked.side) & (denying | opposing)

    @cached_method(_MASKS_KEPT)
    def differing(self, side: str | None, grades: tuple[str, ...]) -> np.ndarray:
        """Mark those with the other side, or with a grade that excludes one of these."""
        ontology = self.ontology
        rivals = {rival for grade in ontology.implied(grades) for rival in ontology.opposites(grade)}
        other_side = self.at_place(lambda _, ours: ours in OPPOSITE and side == OPPOSITE[ours])
        return other_side | self.traits["grades"].where(
            lambda ours: rivals and rivals & ontology.implied(ours)
        )
