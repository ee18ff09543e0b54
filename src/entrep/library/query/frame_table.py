"""A library's frames as columns in memory, in the order of their ids."""

import copy
import json
from collections.abc import Hashable, Mapping
from dataclasses import replace
from itertools import compress
from typing import Any

import numpy as np

from entrep.core.names import name_key
from entrep.library.query.growing_arrays import Column, appended
from entrep.library.query.smoothing import smooth_regions
from entrep.library.regions import RegionNames
from entrep.library.storage.store import DESCRIPTIONS, Frame, LibraryStore, matrix
from entrep.model.engine import Engine
from entrep.model.heads.outputs import FrameVectors

_FIELDS = ("region", "type", "side", "device", "date", "checked")


def wordings_in(record: Mapping[str, str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(record[name] for name in DESCRIPTIONS if name in record))


def patient_of(record: Mapping[str, str], video: int | None) -> Hashable:
    """A video that names no patient is still one patient's."""
    return name_key(record["group"]) if "group" in record else video


class FrameTable:
    """It starts empty. Without `with_embeddings` it leaves out the image and text vectors.

    `region_probabilities` are the region head's, smoothed over time in videos.
    """

    def __init__(self, engine: Engine, regions: RegionNames, with_embeddings: bool) -> None:
        self.revision, self.with_embeddings, self._regions = -1, with_embeddings, regions
        self.ids, self.contents = np.zeros(0, np.int64), np.zeros(0, np.int64)
        self.vectors = engine.vectors(np.zeros((0, engine.feature_width), np.float32))
        self.region_probabilities = self.vectors.outputs.regions
        self._classes = [*map(regions.label, engine.heads.region.classes)] if engine.heads.region else []
        self.columns = {name: Column() for name in (*_FIELDS, "flag", "patient", "wordings", "record")}

    def updated(self, store: LibraryStore, revision: int) -> "FrameTable":
        """Return the table at a later revision, reading only what changed. This one stays as it is."""
        table, last = copy.copy(self), int(self.ids.max(initial=0))
        count = len(self.ids) + store.count(after=last)
        table.revision = revision
        table.columns = {name: column.copy(count) for name, column in self.columns.items()}
        videos: set[int] = set()
        if last and (rows := store.changed_rows(self.revision, last)):
            videos = table._set_columns(rows)
        if videos:  # Older snapshots still read the earlier array.
            table.region_probabilities = self.region_probabilities.copy()
        for rows in store.rows_after(last, self.with_embeddings):
            ids, contents, _, _, _, *blobs = zip(*rows, strict=True)
            table.ids = appended(table.ids, np.array(ids, np.int64), count)
            table.contents = appended(table.contents, np.array(contents, np.int64), count)
            pairs = zip(table.vectors.arrays(), blobs, strict=True)
            image, text, outputs = (appended(old, matrix(new), count) for old, new in pairs)
            table.vectors = FrameVectors(image, text, replace(self.vectors.outputs, values=outputs))
            new = table.vectors.outputs.regions[-len(rows) :]
            table.region_probabilities = appended(table.region_probabilities, new, count)
            videos |= table._set_columns(rows)
        for video in videos if self._classes else ():
            table._smooth(store.frames_of([video]))
        return table

    def _smooth(self, keyframes: list[Frame]) -> None:
        rows = np.searchsorted(self.ids, [frame.id for frame in keyframes])
        answered = self.columns["flag"].codes[rows] == 0
        rows, keyframes = rows[answered], [*compress(keyframes, answered)]
        positions = {label.name: position for position, label in enumerate(self._classes)}
        corrected = {
            n: positions[frame.record["region"]]
            for n, frame in enumerate(keyframes)
            if frame.record.get("checked") == "region" and frame.record.get("region") in positions
        }
        self.region_probabilities[rows] = smooth_regions(
            self.vectors.outputs.regions[rows], [f.spans or () for f in keyframes], self._classes, corrected
        )

    def _side(self, record: Mapping[str, str]) -> str | None:
        """The file's own side counts until a person chooses a side, or cannot tell the region."""
        side, region = record.get("side"), record.get("region")
        if side and record.get("checked") == "region" and (not region or self._regions.side(region)):
            return None
        return side

    def _set_columns(self, rows: list[Any]) -> set[int]:
        """Return the videos that these frames are of."""
        positions = np.searchsorted(self.ids, [row[0] for row in rows])
        parsed = {text: json.loads(text) for text in {row[3] for row in rows}}
        records = [parsed[row[3]] for row in rows]
        values = {name: [record.get(name) for record in records] for name in _FIELDS}
        values["side"] = [*map(self._side, records)]
        values["flag"] = [row[4] for row in rows]
        videos = [None if row[2] is None else row[1] for row in rows]
        values["patient"] = [*map(patient_of, records, videos)]
        values["wordings"] = [wordings_in(record) or None for record in records]
        parts = (values[name] for name in ("wordings", "region", "type", "side", "checked"))
        values["record"] = [*zip(*parts, strict=True)]
        for name, column_values in values.items():
            self.columns[name].set(positions, column_values)
        return {video for video in videos if video}
