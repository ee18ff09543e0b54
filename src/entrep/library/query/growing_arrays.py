"""Dictionary-encoded columns. Unlike Arrow's, they grow while older views of them are still being read."""

from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np


def appended(rows: np.ndarray, new_rows: np.ndarray, expected: int = 0) -> np.ndarray:
    """Return `rows` and then `new_rows`, in the spare capacity behind `rows` where there is any."""
    count, buffer = len(rows) + len(new_rows), rows.base
    if not len(rows) or not isinstance(buffer, np.ndarray) or len(buffer) < count:
        buffer = np.empty((max(count, expected) * 5 // 4 + 64, *new_rows.shape[1:]), new_rows.dtype)
        if len(rows):
            buffer[: len(rows)] = rows
    buffer[len(rows) : count] = new_rows
    return buffer[:count]


class Column:
    """One value for each frame, as a code into the dictionary `values`. Code 0 is None."""

    def __init__(self) -> None:
        self.values: list[Any] = [None]
        self._code_of: dict[Hashable, int] = {None: 0}
        self.codes = np.zeros(0, np.int32)

    def copy(self, length: int) -> "Column":
        other = Column()
        other.values, other._code_of = self.values, self._code_of
        other.codes = np.concatenate([self.codes, np.zeros(length - len(self.codes), np.int32)])
        return other

    def set(self, rows: np.ndarray, values: Sequence[Hashable]) -> None:
        for value in values:
            if value not in self._code_of:
                self.values.append(value)
                self._code_of[value] = len(self.values) - 1
        self.codes[rows] = [self._code_of[value] for value in values]

    def __getitem__(self, row: int) -> Any:
        return self.values[self.codes[row]]

    def code(self, value: Hashable) -> int:
        """A value that no frame has gets a code that no frame has."""
        return self._code_of.get(value, -1)

    def distinct(self) -> list[Any]:
        return [self.values[code] for code in np.unique(self.codes).tolist() if code]

    def where(self, test: Callable[[Any], object]) -> np.ndarray:
        """Mark the frames that have a value which passes."""
        return np.array([value is not None and bool(test(value)) for value in self.values], bool)[self.codes]
