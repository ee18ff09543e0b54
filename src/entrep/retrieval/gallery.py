"""Frames that can be ranked. A library and an evaluation build the same thing, and rank it the same way."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from entrep.language.records import ParsedRecord
from entrep.model.heads.outputs import FrameVectors


@dataclass(frozen=True)
class Gallery:
    """Ties go to the lower row. A benchmark's rows are in the order of their digests, so names play no part.

    A benchmark's gallery has no `records` and no `groups`. `record_of` is each frame's position in
    `records`, since many frames share one. `groups` numbers the patients, with 0 where none is known.
    """

    vectors: FrameVectors
    flagged: np.ndarray
    patches: Callable[[int], np.ndarray] | None = None
    records: Sequence[ParsedRecord] = ()
    record_of: np.ndarray | None = None
    groups: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.flagged)


@dataclass(frozen=True)
class Ranked:
    """`fits` is None where neither the record nor the model can tell."""

    row: int
    score: float
    why: tuple[str, ...] = ()
    fits: bool | None = None
