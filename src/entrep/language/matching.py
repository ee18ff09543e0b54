"""Three-valued entailment, for many records at once.

A verdict is 1 where a record agrees with a statement, −1 where it contradicts it, and 0 where it is silent.
"""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from typing import TypeVar

import numpy as np

from entrep.core.method_cache import keep_latest
from entrep.language.implications import is_shown
from entrep.language.ontology import ABNORMAL, NORMAL, Ontology
from entrep.language.record_index import RecordIndex
from entrep.language.records import ParsedRecord
from entrep.language.sides import BOTH, OPPOSITE
from entrep.language.statement_table import StatementTable
from entrep.language.statements import Statement

T = TypeVar("T")
YES, NO, SILENT = 1, -1, 0
_VERDICTS_KEPT = 128


def _first_that_holds(*cases: tuple[np.ndarray, int | np.ndarray]) -> np.ndarray:
    """Each case marks some records, and gives their verdict. Other records are silent."""
    verdicts = np.zeros(len(cases[0][0]), np.int8)
    for holds, verdict in reversed(cases):
        verdicts += holds * (verdict - verdicts)  # As np.where, which is several times slower.
    return verdicts


class StatementMatcher:
    """Gives each record of an index its verdict. The results are cached, and must not be changed."""

    def __init__(
        self, index: RecordIndex, whole: "tuple[StatementMatcher, np.ndarray] | None" = None
    ) -> None:
        """`whole` is a matcher that has these records too, with their rows in it."""
        self.index, self._table, self._ontology = index, index.table, index.table.ontology
        self._whole, self._known = whole, dict[Hashable, np.ndarray]()

    @classmethod
    def of(cls, ontology: Ontology, records: Sequence[ParsedRecord]) -> "StatementMatcher":
        return cls(RecordIndex(StatementTable(ontology)).extended(records))

    def take(self, rows: np.ndarray) -> "StatementMatcher":
        return StatementMatcher(self.index.take(rows), (self, rows))

    def _remembered(self, work_out: Callable[[T], np.ndarray], question: T) -> np.ndarray:
        if (verdicts := self._known.get(key := (work_out.__name__, question))) is None:
            whole, rows = self._whole or (None, None)
            known = whole._known.get(key) if whole else None
            verdicts = work_out(question) if known is None else known[rows]
            keep_latest(self._known, key, verdicts, _VERDICTS_KEPT)
        return verdicts

    def says(self, concept: str) -> np.ndarray:
        """Does a concept hold anywhere in the frame? Of sides and organs, only the frame's own does."""
        return self._remembered(self._says, concept)

    def fits(self, asked: Statement) -> np.ndarray:
        """Does a statement hold, with its site, side and grades?"""
        return self._remembered(self._fits, asked)

    def _affirms_any(self, concepts: frozenset[str]) -> np.ndarray:
        """A record with anything abnormal is not normal."""
        having, affirming = self.index.having, self._table.affirming
        found = having(affirming(concepts - {NORMAL}))
        if NORMAL in concepts:
            found |= having(affirming(frozenset([NORMAL]))) & ~having(affirming(frozenset([ABNORMAL])))
        return found

    def _in_other_organ(self, organ: str) -> np.ndarray:
        placed = self._table.at_place(lambda site, _: site)
        within = self._table.at_place(lambda site, _: site and self._ontology.organ(site) == organ)
        return self.index.having(placed) & ~self.index.having(within)

    def _is_elsewhere(self, asked: Statement) -> np.ndarray:
        ontology, elsewhere = self._ontology, np.zeros(len(self.index), bool)
        if organ := asked.site and ontology.organ(asked.site):
            elsewhere |= self._remembered(self._in_other_organ, organ)
        if not (asked.concept in ontology.concepts and ontology.is_direction(asked.concept)):
            elsewhere |= self.index.sides.where(lambda side: asked.side == OPPOSITE[side])
        return elsewhere

    def _shows_normal(self, asked: Statement) -> np.ndarray:
        """A finding somewhere in a larger part leaves open a smaller one that is said to be normal."""
        table, having, site = self._table, self.index.having, asked.site
        abnormal = table.shown & table.kinds_of(ABNORMAL) & table.overlapping(site, asked.side)
        normal = table.shown & table.traits["concept"].where(NORMAL.__eq__)
        larger = table.at_place(
            lambda ours, _: ours and site and ours != site and self._ontology.within(site, ours)
        )
        excepted = having(normal & table.at_place(lambda ours, _: ours == site))
        sided = table.at_place(lambda _, side: side or not asked.side)
        return _first_that_holds(
            (having(abnormal & ~larger) | (having(abnormal & larger) & ~excepted), NO),
            (having(normal & table.covering(site, asked.side) & sided), YES),
        )

    def _shows(self, asked: Statement) -> np.ndarray:
        if asked.concept == NORMAL:
            return self._shows_normal(asked)
        table, having = self._table, self.index.having
        entailing = table.shown & table.entailing(asked)
        if self._ontology.kind.get(asked.concept) in ("anatomy", "sides") and not asked.grades:
            entailing |= table.naming(asked.concept, asked.side)
        shows = having(entailing)
        if asked.side == BOTH:
            shows |= np.all([self._shows(replace(asked, side=side)) == YES for side in OPPOSITE], axis=0)
        alike = table.with_certainty("present", "suspected") & table.kinds_of(asked.concept)
        alike &= table.overlapping(asked.site, None)
        return _first_that_holds(
            (shows, YES),
            (having(alike & ~table.differing(asked.side, asked.grades)), SILENT),
            (having(alike | table.ruling_out(asked)), NO),
        )

    def _lacks(self, asked: Statement) -> np.ndarray:
        """A finding on the left does not deny it on the right."""
        shows, denies = self._shows(replace(asked, certainty="present")), self._table.ruling_out(asked)
        return _first_that_holds((shows == YES, NO), ((shows == NO) & self.index.having(denies), YES))

    def _fits(self, asked: Statement) -> np.ndarray:
        """What is suspected or past neither shows a finding nor rules it out."""
        if asked.certainty == "absent" and asked.concept == asked.site:
            return -self._mentions(asked.concept)
        if asked.certainty == "absent":
            verdicts = self._lacks(asked)
        elif is_shown(asked, self._ontology):
            verdicts = self._shows(asked)
        else:
            as_sure = self.index.having(
                self._table.with_certainty(asked.certainty) & self._table.entailing(asked)
            )
            otherwise = self._shows(asked) if asked.certainty == "suspected" else SILENT
            verdicts = _first_that_holds((as_sure, YES), (~as_sure, otherwise))
        return _first_that_holds((self._is_elsewhere(asked), NO), (verdicts != SILENT, verdicts))

    def _mentions(self, concept: str) -> np.ndarray:
        ontology, table, having = self._ontology, self._table, self.index.having
        if concept not in ontology.concepts:
            return self._shows(Statement(concept))
        needs = ontology.implied([concept])
        denying = table.with_certainty("absent") & table.traits["concept"].where(needs.__contains__)
        denied = having(denying & ~table.traits["grades"].where(bool))
        denied |= self._affirms_any(frozenset().union(*map(ontology.opposites, needs)))
        if organ := ontology.organ(concept):
            denied |= self._affirms_any(ontology.organs - {organ}) & ~self._affirms_any(frozenset([organ]))
        return _first_that_holds(
            (self._affirms_any(frozenset([concept])), YES),
            (having(table.with_certainty("suspected") & table.implying(concept)), SILENT),
            (denied, NO),
        )

    def _says(self, concept: str) -> np.ndarray:
        verdicts = self._mentions(concept)
        foreign = self.index.sides.where(lambda side: concept in (OPPOSITE[side], BOTH))
        if concept in self._ontology.organs:
            foreign |= self.index.organs.where(concept.__ne__)
        return _first_that_holds((foreign & (verdicts == YES), NO), (verdicts != SILENT, verdicts))

    def has_side(self, side: str) -> np.ndarray:
        """Is this the frame's own side?"""
        sides = self.index.sides
        return _first_that_holds(
            (sides.where(side.__eq__), YES), ((sides.codes > 0) & (side in OPPOSITE), NO)
        )

    def has_word(self, word: str) -> np.ndarray:
        """Is a word from outside the ontology affirmed, or denied? A record that does both is silent."""
        table, having = self._table, self.index.having
        affirms, denies = (
            having(table.with_word(word) & table.with_certainty(c)) for c in ("present", "absent")
        )
        return affirms.view(np.int8) - denies.view(np.int8)
