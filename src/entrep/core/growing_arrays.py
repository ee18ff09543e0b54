"""Dictionary-encoded columns. Unlike Arrow's, they grow while older views of them are still being read."""

from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

# Some rows by their numbers, or `ALL_ROWS`.
Rows = slice | np.ndarray
ALL_ROWS = slice(None)
# Comparing every row with this many codes is still quicker than looking each one up.
_MAX_COMPARED = 4


def appended(rows: np.ndarray, new_rows: np.ndarray) -> np.ndarray:
    """Return `rows` and then `new_rows`, in the spare capacity behind `rows` where there is any.

    Only the latest result may be appended to, since it shares that capacity with the earlier ones.
    """
    count, buffer = len(rows) + len(new_rows), rows.base
    has_room = isinstance(buffer, np.ndarray) and buffer.ndim == rows.ndim and len(buffer) >= count
    if buffer is None or not has_room or not len(rows):
        buffer = np.empty((count * 5 // 4 + 64, *new_rows.shape[1:]), new_rows.dtype)
        if len(rows):
            buffer[: len(rows)] = rows
    buffer[len(rows) : count] = new_rows
    return buffer[:count]


def with_room(rows: np.ndarray) -> np.ndarray:
    """Return a copy with spare capacity of its own."""
    return appended(rows[:0], rows)


@dataclass(frozen=True, eq=False)
class Column:
    """One value for each row, as a code into the dictionary `values`. Code 0 is None.

    Columns that are made from this one share its dictionary, which only grows.
    """

    values: list[Any] = field(default_factory=lambda: [None])
    codes: np.ndarray = field(default_factory=lambda: np.zeros(0, np.int32))
    _code_of: dict[Hashable, int] = field(default_factory=dict)

    def _lookup(self) -> dict[Hashable, int]:
        """It is filled when first needed, which for most columns of a loaded table is never."""
        if not self._code_of:
            self._code_of.update({value: code for code, value in enumerate(self.values)})
        return self._code_of

    def encode(self, values: Iterable[Hashable]) -> np.ndarray:
        code_of, codes = self._lookup(), []
        for value in values:
            if value not in code_of:
                self.values.append(value)
                code_of[value] = len(self.values) - 1
            codes.append(code_of[value])
        return np.array(codes, np.int32)

    def extended(self, values: Iterable[Hashable]) -> "Column":
        return replace(self, codes=appended(self.codes, self.encode(values)))

    def changed(self, rows: np.ndarray, values: Iterable[Hashable]) -> "Column":
        if np.array_equal(new := self.encode(values), self.codes[rows]):
            return self
        codes = with_room(self.codes)
        codes[rows] = new
        return replace(self, codes=codes)

    def take(self, rows: Rows) -> "Column":
        return replace(self, codes=self.codes[rows])

    def __getitem__(self, row: int) -> Any:
        return self.values[self.codes[row]]

    def code(self, value: Hashable) -> int:
        """A value that no row has gets a code that no row has."""
        return self._lookup().get(value, -1)

    def used_codes(self) -> np.ndarray:
        """Code 0 always counts as used."""
        return np.r_[0, 1 + np.flatnonzero(np.bincount(self.codes)[1:])]

    def distinct(self) -> list[Any]:
        return [self.values[code] for code in self.used_codes()[1:].tolist()]

    def compacted(self) -> "Column":
        """Return it with a dictionary of its own, which keeps no value that the rows have lost."""
        new_codes, used = np.zeros(len(self.values), np.int32), self.used_codes()
        new_codes[used] = np.arange(len(used))
        return Column([self.values[code] for code in used.tolist()], with_room(new_codes[self.codes]))

    def where(self, test: Callable[[Any], object]) -> np.ndarray:
        """Mark the rows that have a value which passes."""
        passes = np.array([value is not None and bool(test(value)) for value in self.values], bool)
        if len(codes := np.flatnonzero(passes)) > _MAX_COMPARED:
            return passes.take(self.codes)
        marked = np.zeros(len(self.codes), bool)
        for code in codes.tolist():
            marked |= self.codes == code
        return marked
