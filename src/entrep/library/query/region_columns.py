"""Set each frame's stored region and side beside the model's prediction."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from entrep.library.query.frame_table import FrameTable
from entrep.library.query.growing_arrays import Column
from entrep.library.regions import RegionNames
from entrep.model.heads.classifier import Classifier

# Below this probability within its organ, a side or a state is not shown.
SURE = 0.8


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

    def __init__(self, table: FrameTable, head: Classifier | None, names: RegionNames) -> None:
        columns, self.predicted, self._table, self._names = table.columns, Column(), table, names
        self._classes = [*map(names.label, head.classes)] if head else []
        self.predicted.values += head.classes if head else ()
        answered = (columns["flag"].codes == 0) & bool(head)
        self.predicted.codes = (1 + table.region_probabilities.argmax(axis=1)) * answered
        self._columns = columns["region"], columns["side"], self.predicted
        # Few of the combinations occur, so a test runs once for each of those and not for each frame.
        self._shape = tuple(len(column.values) for column in self._columns)
        self._codes = np.ravel_multi_index([column.codes for column in self._columns], self._shape)
        self._used = np.flatnonzero(np.bincount(self._codes))
        self.wrong_side = self._where(names.sides_differ) & ~columns["checked"].where("region".__eq__)

    def _where(self, test: Callable[[str | None, str | None, str | None], object]) -> np.ndarray:
        """Mark frames by their stored region, their stored side and the predicted region."""
        passes = np.zeros(self._shape, bool)
        for at in zip(*np.unravel_index(self._used, self._shape), strict=True):
            passes[at] = bool(test(*(column.values[n] for column, n in zip(self._columns, at, strict=True))))
        return passes.ravel()[self._codes]

    def where_settled(self, test: Callable[[str | None], object]) -> np.ndarray:
        return self._where(lambda *values: test(self._names.settle(*values)))

    def _probability(self, probabilities: np.ndarray, region: str | None) -> float:
        name = self._names.find(region)
        pairs = zip(self._classes, probabilities.tolist(), strict=False)
        return sum(probability for label, probability in pairs if name in (label.name, label.organ))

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
