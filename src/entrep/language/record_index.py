"""Many parsed records as numbers into one table of their statements, so that all are matched at once."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from entrep.core.growing_arrays import Column, appended
from entrep.language.records import ParsedRecord
from entrep.language.statement_table import StatementTable
from entrep.language.statements import Statement


def _ranges(starts: np.ndarray, ends: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the ranges' numbers end to end, and the bounds of each range among them."""
    bounds = np.zeros(len(starts) + 1, np.intp)
    np.cumsum(lengths := ends - starts, out=bounds[1:])
    return np.arange(bounds[-1]) + np.repeat(starts - bounds[:-1], lengths), bounds


@dataclass(frozen=True, eq=False)
class RecordIndex:
    """A sparse matrix of records × statements, in CSR form.

    Record `n` has the statements `entries[starts[n]:starts[n + 1]]`. `organs` and `sides` are its frame's.
    """

    table: StatementTable
    entries: np.ndarray = field(default_factory=lambda: np.zeros(0, np.intp))
    starts: np.ndarray = field(default_factory=lambda: np.zeros(1, np.intp))
    organs: Column = field(default_factory=Column)
    sides: Column = field(default_factory=Column)

    def __len__(self) -> int:
        return len(self.starts) - 1

    def extended(self, records: Sequence[ParsedRecord]) -> "RecordIndex":
        # The order puts the statements of one concept side by side, for `count_findings`.
        statements = [s for record in records for s in sorted(record.statements, key=lambda s: s.concept)]
        table = self.table.with_statements(statements)
        ends = self.starts[-1] + np.cumsum([len(record.statements) for record in records], dtype=np.intp)
        return RecordIndex(
            table,
            appended(self.entries, table.numbers_of(statements)),
            appended(self.starts, ends),
            self.organs.extended(record.organ for record in records),
            self.sides.extended(record.side for record in records),
        )

    def take(self, rows: np.ndarray) -> "RecordIndex":
        positions, starts = _ranges(self.starts[rows], self.starts[rows + 1])
        return RecordIndex(
            self.table, self.entries[positions], starts, self.organs.take(rows), self.sides.take(rows)
        )

    def compacted(self) -> "RecordIndex":
        """Return it without any statement that none of its records makes."""
        used, entries = np.unique(self.entries, return_inverse=True)
        traits = {name: column.take(used).compacted() for name, column in self.table.traits.items()}
        table = StatementTable(self.table.ontology, traits)
        return RecordIndex(table, entries, self.starts, self.organs.compacted(), self.sides.compacted())

    def statements_of(self, row: int) -> tuple[Statement, ...]:
        numbers = self.entries[self.starts[row] : self.starts[row + 1]].tolist()
        return tuple(self.table.statements[number] for number in numbers)

    @cached_property
    def _owners(self) -> np.ndarray:
        return np.repeat(np.arange(len(self)), np.diff(self.starts))

    @cached_property
    def _postings(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The inverted index: the statements that occur, the bounds of each one's records, and those."""
        statements, counts = np.unique(self.entries, return_counts=True)
        return statements, np.r_[0, np.cumsum(counts)], self._owners[np.argsort(self.entries)]

    def having(self, marked: np.ndarray) -> np.ndarray:
        """Mark the records that have any of the marked statements."""
        (statements, bounds, records), found = self._postings, np.zeros(len(self), bool)
        if len(chosen := np.flatnonzero(marked.take(statements))):
            found[records.take(_ranges(bounds[chosen], bounds[chosen + 1])[0])] = True
        return found

    def count_findings(self, test: Callable[[str], bool]) -> np.ndarray:
        """Count each record's distinct findings that are present and pass the test; NaN if it has none."""
        positions = np.flatnonzero(self.table.present_findings.take(self.entries))
        owners, concepts = self._owners[positions], self.table.traits["concept"].take(self.entries[positions])
        is_first = np.diff(owners * len(concepts.values) + concepts.codes, prepend=-1) != 0
        counts = np.full(len(self), np.nan)
        counts[owners] = np.bincount(owners, is_first & concepts.where(test))[owners]
        return counts

    def shown_concepts(self) -> frozenset[str]:
        """Return the concepts that any of the records shows, and all that those imply."""
        numbers = self.entries[self.table.shown[self.entries]]
        return self.table.ontology.implied(self.table.traits["concept"].take(numbers).distinct())
