"""Arrays that grow while older views of them are still being read."""

from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np


def appended(rows: np.ndarray, more: np.ndarray, expected: int = 0) -> np.ndarray:
    """Return `rows` and then `more`, in the spare room behind `rows` where there is any."""
    count, room = len(rows) + len(more), rows.base
    if not len(rows) or not isinstance(room, np.ndarray) or len(room) < count:
        room = np.empty((max(count, expected) * 5 // 4 + 64, *more.shape[1:]), more.dtype)
        if len(rows):
            room[: len(rows)] = rows
    room[len(rows) : count] = more
    return room[:count]


class Column:
    """One value for each frame. Many share a value, so each frame holds only its value's number."""

    def __init__(self) -> None:
        self.values: list[Any] = [None]
        self._numbers: dict[Hashable, int] = {None: 0}
        self.codes = np.zeros(0, np.int32)

    def copy(self, length: int) -> "Column":
        other = Column()
        other.values, other._numbers = self.values, self._numbers
        other.codes = np.concatenate([self.codes, np.zeros(length - len(self.codes), np.int32)])
        return other

    def set(self, rows: np.ndarray, values: Sequence[Hashable]) -> None:
        for value in values:
            if value not in self._numbers:
                self.values.append(value)
                self._numbers[value] = len(self.values) - 1
        self.codes[rows] = [self._numbers[value] for value in values]

    def __getitem__(self, row: int) -> Any:
        return self.values[self.codes[row]]

    def number(self, value: Hashable) -> int:
        """A value that no frame has gets a number that no frame has."""
        return self._numbers.get(value, -1)

    def distinct(self) -> list[Any]:
        return [self.values[number] for number in np.unique(self.codes).tolist() if number]

    def where(self, test: Callable[[Any], object]) -> np.ndarray:
        """Mark the frames that have a value which passes."""
        return np.array([value is not None and bool(test(value)) for value in self.values], bool)[self.codes]
