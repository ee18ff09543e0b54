"""Frames that can be ranked. A library and an evaluation build the same thing, and rank it the same way."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from entrep.core.growing_arrays import Rows
from entrep.language.matching import StatementMatcher
from entrep.model.heads.outputs import FrameVectors

_SAMPLED_FRAMES = 500


@dataclass(frozen=True)
class Gallery:
    """Ties go to the lower row. A benchmark's rows are in the order of their digests, so names play no part.

    A benchmark's gallery has no `records` and no `groups`. `record_of` is each frame's position in
    `records`, since many frames share one. `groups` numbers the patients, with 0 where none is known.
    `cache` keeps, under a key, what a function of rows gives for all of them.
    """

    vectors: FrameVectors
    flagged: np.ndarray
    patches: Callable[[int], np.ndarray] | None = None
    records: StatementMatcher | None = None
    record_of: np.ndarray | None = None
    groups: np.ndarray | None = None
    cache: Callable[[Hashable, Callable[[Rows], np.ndarray]], np.ndarray] | None = None

    def __len__(self) -> int:
        return len(self.flagged)

    def take(self, rows: Rows, **vectors: np.ndarray) -> "Gallery":
        """Return a gallery of these rows. `vectors` replace their "image" or "text" vectors."""
        if isinstance(rows, slice):
            return self
        records, record_of, patches = self.records, self.record_of, self.patches
        record_of = None if record_of is None else record_of[rows]
        if records and record_of is not None and len(rows) < len(records.index):
            records, record_of = records.take(record_of), np.arange(len(rows))
        return Gallery(
            replace(self.vectors.row(rows), **vectors),  # type: ignore[arg-type]
            self.flagged[rows],
            patches and (lambda row: patches(int(rows[row]))),
            records,
            record_of,
            None if self.groups is None else self.groups[rows],
        )

    def cached(self, key: Hashable, compute: Callable[["Gallery"], np.ndarray]) -> np.ndarray:
        """For a value that depends on each frame alone. The caller must not change the result."""
        return self.cache(key, lambda rows: compute(self.take(rows))) if self.cache else compute(self)

    @cached_property
    def _sparse_records(self) -> tuple[int, np.ndarray, np.ndarray]:
        """The commonest record, which in an archive is the empty one, the other frames, and their records."""
        assert self.record_of is not None
        commonest = int(np.bincount(self.record_of[:: 1 + len(self) // _SAMPLED_FRAMES]).argmax())
        rows = np.flatnonzero(self.record_of != commonest)
        return commonest, rows, self.record_of[rows].astype(np.intp)

    def of_records(self, read: Callable[[StatementMatcher], np.ndarray], otherwise: float) -> np.ndarray:
        """Give each frame what `read` finds in its record, or `otherwise` in a gallery without records."""
        if self.records is None or self.record_of is None:
            return np.full(len(self), otherwise)
        by_record = read(self.records)
        if len(self) <= len(self.records.index):
            return by_record.take(self.record_of, axis=-1)
        commonest, rows, records = self._sparse_records
        by_frame = np.full((*by_record.shape[:-1], len(self)), by_record[..., [commonest]])
        for own, values in zip(np.atleast_2d(by_frame), np.atleast_2d(by_record), strict=True):
            own[rows] = values.take(records)
        return by_frame


@dataclass(frozen=True)
class Ranked:
    """`fits` is None where neither the record nor the model can tell."""

    row: int
    score: float
    why: tuple[str, ...] = ()
    fits: bool | None = None
