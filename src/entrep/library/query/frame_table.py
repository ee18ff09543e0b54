"""A library's frames as columns in memory, in the order of their ids."""

import copy
import json
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from itertools import compress
from typing import Any

import numpy as np

from entrep.core.files import digest_of
from entrep.core.growing_arrays import Column, appended, with_room
from entrep.core.names import name_key
from entrep.core.progress import track
from entrep.language.matching import StatementMatcher
from entrep.language.records import ParsedRecord
from entrep.library.query.active_model import ActiveModel, RecordLabels
from entrep.library.query.smoothing import smooth_regions
from entrep.library.storage.store import FRAMES_AT_ONCE, Epoch, Frame, LibraryStore, matrix
from entrep.model.heads.outputs import FrameVectors

_COLUMNS = "region", "type", "side", "checked", "wordings", "device", "date", "patient", "record", "flag"
_DIGEST_LENGTH = 24
# Parsing a description takes as long as loading this many frames.
_FRAMES_PER_PARSE = 100


def _fields(labels: RecordLabels, record: Mapping[str, str]) -> dict[str, Hashable]:
    return labels._asdict() | {
        "wordings": json.dumps(labels.wordings, ensure_ascii=False) if labels.wordings else None,
        "device": record.get("device"),
        "date": record.get("date"),
        "patient": name_key(record["group"]) if "group" in record else None,
        "record": digest_of(json.dumps(labels).encode())[:_DIGEST_LENGTH],
    }


class FrameTable:
    """It starts empty. Without `with_embeddings` it leaves out the image and text vectors.

    `region_probabilities` are the region head's, smoothed over time in videos. `records` holds each distinct
    record, parsed, at its code in the column "record". `changed` are the rows that the last update added or
    changed, and `unsaved` is the work, in frames, that a file of this table would spare the next process.
    """

    def __init__(self, model: ActiveModel, epoch: Epoch, with_embeddings: bool) -> None:
        self.model, self.epoch, self.revision, self.with_embeddings = model, epoch, -1, with_embeddings
        self.ids = self.contents = np.zeros(0, np.int64)
        self.changed: np.ndarray = np.zeros(0, np.int64)
        self.rows_by_id, self.unsaved = np.zeros(0, np.int32), 0
        self.vectors = model.engine.vectors(np.zeros((0, model.engine.feature_width), np.float32))
        self.region_probabilities = self.vectors.outputs.regions
        self.columns = {name: Column() for name in _COLUMNS}
        self.records = StatementMatcher.of(model.text_pipeline.parser.ontology, [model.parse(RecordLabels())])

    @property
    def last_frame(self) -> int:
        return int(self.ids[-1]) if len(self.ids) else 0

    def updated(self, store: LibraryStore, revision: int, parsed: "FrameTable | None") -> "FrameTable":
        """Return the table at a later revision, reading only what changed. This one stays as it is.

        A record that the table `parsed` holds is not parsed again.
        """
        table, last, videos = copy.copy(self), self.last_frame, set[int]()
        table.revision, table.changed = revision, np.zeros(0, np.int64)
        if last and (rows := store.changed_rows(self.revision, last)):
            table.changed, values = self.rows_by_id[[row[0] for row in rows]], table._values(rows, parsed)
            table.columns = {
                n: column.changed(table.changed, values[n]) for n, column in self.columns.items()
            }
            videos = _videos(rows)
        if videos:  # Older snapshots still read the earlier array.
            table.region_probabilities = with_room(self.region_probabilities)
        batches, count = store.rows_after(last, self.with_embeddings), -(-store.count(last) // FRAMES_AT_ONCE)
        for rows in track(batches, count, "Reading the records") if count > 1 else batches:
            table._append(rows, parsed)
            videos |= _videos(rows)
        smoothed = [table._smooth(store.frames_of([video])) for video in videos]
        table.changed = np.concatenate([table.changed, *smoothed, np.arange(len(self.ids), len(table.ids))])
        table.unsaved += len(table.changed)
        return table

    def without_removed(self, store: LibraryStore, epoch: Epoch) -> "FrameTable":
        """Return the table without the frames that have been removed, or any trace of their records."""
        table, kept = copy.copy(self), np.isin(self.ids, store.ids(), kind="table")
        rows = np.flatnonzero(kept)
        table.ids, table.contents, table.region_probabilities, image, text, outputs = (
            with_room(array[rows])
            for array in (self.ids, self.contents, self.region_probabilities, *self.vectors.arrays())
        )
        table.vectors = FrameVectors(image, text, replace(self.vectors.outputs, values=outputs))
        table.rows_by_id = np.zeros_like(self.rows_by_id)
        table.rows_by_id[table.ids] = np.arange(len(rows))
        columns = {name: column.take(rows) for name, column in self.columns.items()}
        table.records = StatementMatcher(self.records.index.take(columns["record"].used_codes()).compacted())
        table.columns = {name: column.compacted() for name, column in columns.items()}
        for video in np.unique(table.contents[np.isin(table.contents, self.contents[~kept])]).tolist():
            table._smooth(store.frames_of([video]))
        table.epoch = epoch
        table.unsaved = len(rows) + _FRAMES_PER_PARSE * len(table.columns["wordings"].values)
        return table

    def _append(self, rows: Sequence[Any], parsed: "FrameTable | None") -> None:
        ids, contents, _, _, _, *blobs = zip(*rows, strict=True)
        positions = np.zeros(ids[-1] + 1 - len(self.rows_by_id), np.int32)
        positions[np.array(ids) - len(self.rows_by_id)] = len(self.ids) + np.arange(len(ids))
        self.rows_by_id = appended(self.rows_by_id, positions)
        self.ids = appended(self.ids, np.array(ids, np.int64))
        self.contents = appended(self.contents, np.array(contents, np.int64))
        pairs = zip(self.vectors.arrays(), blobs, strict=True)
        image, text, outputs = (appended(old, matrix(new)) for old, new in pairs)
        self.vectors = FrameVectors(image, text, replace(self.vectors.outputs, values=outputs))
        new = self.vectors.outputs.regions[-len(rows) :]
        self.region_probabilities = appended(self.region_probabilities, new)
        values = self._values(rows, parsed)
        self.columns = {name: column.extended(values[name]) for name, column in self.columns.items()}

    def _values(self, rows: Sequence[Any], parsed: "FrameTable | None") -> dict[str, list[Hashable]]:
        """Return these frames' values for each column. Records that are new are parsed and indexed."""
        fields, by_digest = {}, {}
        for text in dict.fromkeys(row[3] for row in rows):
            labels = self.model.labels_in(record := json.loads(text))
            fields[text] = _fields(labels, record)
            by_digest[fields[text]["record"]] = labels
        if new := [digest for digest in by_digest if self.columns["record"].code(digest) < 0]:
            self.columns["record"].encode(new)
            records = [(parsed and parsed._record(d)) or self._parse(by_digest[d]) for d in new]
            self.records = StatementMatcher(self.records.index.extended(records))
        values = {name: [fields[row[3]][name] for row in rows] for name in _COLUMNS if name != "flag"}
        for position, row in enumerate(rows):
            if row[2] is not None and values["patient"][position] is None:
                values["patient"][position] = row[1]  # A video that names no patient is still one patient's.
        return values | {"flag": [row[4] for row in rows]}

    def _parse(self, labels: RecordLabels) -> ParsedRecord:
        self.unsaved += _FRAMES_PER_PARSE * len(labels.wordings)
        return self.model.parse(labels)

    def _record(self, digest: Hashable) -> ParsedRecord | None:
        index, code = self.records.index, self.columns["record"].code(digest)
        if not 0 < code < len(index):
            return None
        parser = self.model.text_pipeline.parser
        return ParsedRecord(
            parser, index.statements_of(code), organ=index.organs[code], side=index.sides[code]
        )

    def _smooth(self, keyframes: list[Frame]) -> np.ndarray:
        """Return the rows that this may have changed."""
        rows = self.rows_by_id[[frame.id for frame in keyframes]]
        if not (head := self.model.engine.heads.region):
            return rows[:0]
        answered = self.columns["flag"].codes[rows] == 0
        rows, keyframes = rows[answered], [*compress(keyframes, answered)]
        classes = [*map(self.model.regions.label, head.classes)]
        corrected = {
            n: head.classes.index(frame.record["region"])
            for n, frame in enumerate(keyframes)
            if frame.record.get("checked") == "region" and frame.record.get("region") in head.classes
        }
        self.region_probabilities[rows] = smooth_regions(
            self.vectors.outputs.regions[rows], [f.spans or () for f in keyframes], classes, corrected
        )
        return rows


def _videos(rows: Sequence[Any]) -> set[int]:
    return {content for _, content, time, *_ in rows if time is not None}
