"""Cache what takes a pass over every frame, and carry it from one snapshot to the next.

An import makes a new snapshot every second or so. Working out only its new rows keeps searches quick.
"""

from collections.abc import Callable, Hashable
from typing import Any, NamedTuple, TypeVar

import numpy as np

from entrep.core.growing_arrays import ALL_ROWS, Rows
from entrep.core.method_cache import keep_latest

T = TypeVar("T")
_SIZE, _MAX_REVISIONS_BEHIND = 128, 1000


class _Cached(NamedTuple):
    """`changed` holds the rows of each revision since. It is None for a value that cannot follow them."""

    value: Any
    changed: tuple[np.ndarray, ...] | None


class SnapshotCache:
    """An LRU cache. The caller must not change a value."""

    def __init__(self, length: int, entries: dict[Hashable, _Cached] | None = None) -> None:
        self._length, self._entries = length, entries or {}

    def after(self, changed: np.ndarray, length: int) -> "SnapshotCache":
        """Return the cache of the next snapshot, in which these rows are new or different."""
        entries = {
            key: _Cached(value, (*earlier, changed))
            for key, (value, earlier) in self._entries.copy().items()
            if earlier is not None and len(earlier) < _MAX_REVISIONS_BEHIND
        }
        return SnapshotCache(length, entries)

    def get(
        self, key: Hashable, compute: Callable[[], T], update: Callable[[T, np.ndarray], T] | None = None
    ) -> T:
        """`update` is given an earlier snapshot's value, and the rows that have changed since."""
        if (cached := self._entries.get(key)) is None:
            value = compute()
        elif cached.changed and update:
            value = update(cached.value, np.unique(np.concatenate(cached.changed)))
        else:
            value = cached.value
        keep_latest(self._entries, key, _Cached(value, () if update else None), _SIZE)
        return value

    def by_row(self, key: Hashable, compute: Callable[[Rows], np.ndarray]) -> np.ndarray:
        """For an array with a value for each frame that depends on that frame alone."""

        def update(earlier: np.ndarray, rows: np.ndarray) -> np.ndarray:
            values = np.empty(self._length, earlier.dtype)
            values[: len(earlier)] = earlier
            values[rows] = compute(rows) if len(rows) else ()
            return values

        return self.get(key, lambda: compute(ALL_ROWS), update)
