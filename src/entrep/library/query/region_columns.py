"""Set each frame's stored region and side beside the model's prediction."""

from collections.abc import Callable

import numpy as np

from entrep.library.query.frame_table import FrameTable
from entrep.library.query.growing_arrays import Column
from entrep.library.regions import RegionNames
from entrep.model.heads.classifier import Classifier


class RegionColumns:
    """`predicted` is None for a flagged frame. `wrong_side` marks unchecked frames whose sides conflict."""

    def __init__(self, table: FrameTable, head: Classifier | None, names: RegionNames) -> None:
        columns, self.predicted, self._settle = table.columns, Column(), names.settle
        self.predicted.values += head.classes if head else ()
        answered = (columns["flag"].codes == 0) & bool(head)
        self.predicted.codes = (1 + table.vectors.outputs.regions.argmax(axis=1)) * answered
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
        return self._where(lambda stored, side, predicted: test(self._settle(stored, side, predicted)))
