"""Set each frame's stored region and side beside the model's prediction."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from entrep.core.growing_arrays import Column, Rows
from entrep.core.method_cache import cached_method
from entrep.library.query.frame_table import FrameTable
from entrep.library.query.snapshot_cache import SnapshotCache

# Below this probability within its organ, a side or a state is not shown.
SURE = 0.8
_REGIONS_KEPT = 256


@dataclass(frozen=True)
class Placement:
    """`recorded` is what the record alone says. `shown` adds what the model is sure of.

    `probability` is the model's for the region that is shown, from this frame alone.
    """

    recorded: str | None
    shown: str | None
    probability: float

    @property
    def guessed(self) -> bool:
        return self.shown != self.recorded


class RegionColumns:
    """`predicted` is None for a flagged frame. `wrong_side` marks unchecked frames whose sides conflict."""

    def __init__(self, table: FrameTable, cache: SnapshotCache) -> None:
        self._table, self._names, head = table, table.model.regions, table.model.engine.heads.region
        self._classes = [*map(self._names.label, head.classes)] if head else []
        self.predicted = Column(
            [None, *(head.classes if head else ())], cache.by_row("predicted", self._predict)
        )
        self._columns = table.columns["region"], table.columns["side"], self.predicted
        self.wrong_side = cache.by_row("wrong side", self._has_wrong_side)

    def _predict(self, rows: Rows) -> np.ndarray:
        answered = (self._table.columns["flag"].codes[rows] == 0) & bool(self._classes)
        return ((1 + self._table.region_probabilities[rows].argmax(axis=1)) * answered).astype(np.int16)

    def _has_wrong_side(self, rows: Rows) -> np.ndarray:
        checked = self._table.columns["checked"].take(rows).where("region".__eq__)
        return self._where(self._names.sides_differ, rows) & ~checked

    def _where(self, test: Callable[[str | None, str | None, str | None], object], rows: Rows) -> np.ndarray:
        """Mark frames by their stored region, their stored side and the predicted region.

        Few of the combinations occur, so the test runs once for each of those and not for each frame.
        """
        passes = np.zeros([len(column.values) for column in self._columns], bool)
        stored, side, predicted = (column.codes[rows] for column in self._columns)
        codes = ((stored * passes.shape[1] + side) * passes.shape[2] + predicted).astype(np.intp)
        for at in zip(*np.unravel_index(np.flatnonzero(np.bincount(codes)), passes.shape), strict=True):
            passes[at] = bool(test(*(column.values[n] for column, n in zip(self._columns, at, strict=True))))
        return passes.take(codes)

    def where_settled(self, test: Callable[[str | None], object], rows: Rows) -> np.ndarray:
        return self._where(lambda *values: test(self._names.settle(*values)), rows)

    def _probability(self, probabilities: np.ndarray, region: str | None) -> float:
        return sum(map(probabilities.item, self._positions(region)))

    @cached_method(_REGIONS_KEPT)
    def _positions(self, region: str | None) -> list[int]:
        name = self._names.find(region)
        return [n for n, label in enumerate(self._classes) if name in (label.name, label.organ)]

    def placement(self, row: int) -> Placement:
        stored, side, guess = (column[row] for column in self._columns)
        if not stored and self._table.columns["checked"][row] == "region":
            guess = None  # A person could not tell, so the model's answer is not offered.
        if guess:
            smoothed, organ = self._table.region_probabilities[row], self._names.label(guess).organ
            if self._probability(smoothed, guess) < SURE * self._probability(smoothed, organ):
                guess = organ
        recorded, shown = (self._names.settle(stored, side, predicted) for predicted in (None, guess))
        return Placement(recorded, shown, self._probability(self._table.vectors.outputs.regions[row], shown))
