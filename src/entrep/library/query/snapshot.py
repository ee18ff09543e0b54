"""A library's frames in memory at one moment, ready to be filtered and ranked."""

from collections.abc import Callable, Hashable
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import numpy as np

from entrep.core.errors import NotFound
from entrep.language.records import ParsedRecord
from entrep.library.query.frame_table import FrameTable
from entrep.library.query.region_columns import RegionColumns
from entrep.library.regions import RegionNames
from entrep.library.storage.index_files import IndexFiles, kinds_of
from entrep.library.storage.store import LibraryStore, no_frame
from entrep.model.engine import UNFAMILIAR, Engine
from entrep.retrieval.gallery import Gallery
from entrep.retrieval.text_pipeline import TextPipeline

if TYPE_CHECKING:
    from entrep.retrieval.ivf_index import IVFIndex

T = TypeVar("T")
_CACHE_SIZE = 48


class ActiveModel(NamedTuple):
    """The library's model with the lesson in use, and what reads words and region names for it."""

    engine: Engine
    text_pipeline: TextPipeline
    regions: RegionNames


class LibrarySnapshot:
    """Rows are in the order of the frames' ids.

    A `large` one holds no image or text vectors. It has an index of each, and fetches the few that it needs.
    """

    def __init__(
        self, store: LibraryStore, model: ActiveModel, indexes: IndexFiles, previous: "LibrarySnapshot | None"
    ) -> None:
        """What `previous` has loaded is not read again."""
        self.store, self._settings, self._index_files = store, store.settings(), indexes
        self.engine, self.text_pipeline, self.regions = model
        self.epoch, self.revision = self._settings["epoch"], self._settings["revision"]
        if previous is None:
            table = FrameTable(self.engine, self.regions, with_embeddings=store.count() < indexes.exact_below)
        else:
            table = previous._table
        self._table: FrameTable = table.updated(store, self.revision)
        self.ids, self.contents, self.large = self._table.ids, self._table.contents, not table.with_embeddings
        self.vectors, self.columns = self._table.vectors, self._table.columns
        self._parsed: dict[Hashable, ParsedRecord] = {} if previous is None else previous._parsed
        # For what follows from a frame's picture alone. A removal or a rebuild starts it afresh.
        self.by_frame: dict[int, Any] = {} if previous is None else previous.by_frame
        self._cache: dict[Hashable, Any] = {}
        self._indexes: dict[str, IVFIndex] = {}

    def __len__(self) -> int:
        return len(self.ids)

    def row(self, frame: int) -> int:
        row = int(np.searchsorted(self.ids, frame)) if 0 < frame < 2**63 else len(self)
        if row == len(self) or self.ids[row] != frame:
            raise no_frame(frame)
        return row

    @cached_property
    def rows_by_id(self) -> np.ndarray:
        """For ids that are known to be here. Thousands of binary searches would take milliseconds."""
        rows = np.zeros(self.ids.max(initial=0) + 1, np.int32)
        rows[self.ids] = np.arange(len(self))
        return rows

    def cached(self, key: Hashable, compute: Callable[[], T]) -> T:
        """An LRU cache for what takes a pass over every frame. The caller must not change the value."""
        cache = self._cache
        value = cache.pop(key, cache)
        cache[key] = value = compute() if value is cache else value
        for old in [*cache][:-_CACHE_SIZE]:
            cache.pop(old, None)
        return value

    def index(self, kind: str) -> "IVFIndex":
        if kind not in self._indexes:
            self._indexes[kind] = self._index_files.synced(kind, self._settings, self.ids)
        return self._indexes[kind]

    def prepare(self) -> None:
        """Load or make the indexes that a large library's first search would wait for."""
        for kind in kinds_of(self.engine) if self.large else ():
            self.index(kind)

    def exact(self, kind: str, rows: np.ndarray) -> np.ndarray:
        """Return these rows' "image" or "text" vectors."""
        if not self.large:
            return getattr(self.vectors, kind)[rows]
        present, vectors = self.store.vectors_of(kind, self.ids[rows])
        if len(present) < len(rows):
            raise NotFound("A frame was removed meanwhile. Try again.")
        return vectors

    def patches(self, row: int) -> np.ndarray:
        return np.asarray(self.store.encoding_of(int(self.ids[row]), self.engine).patches)

    @cached_property
    def flagged(self) -> np.ndarray:
        return self.columns["flag"].codes > 0

    @cached_property
    def legible(self) -> np.ndarray:
        """Marks the frames that a person could read, whatever the model makes of them."""
        return ~self.columns["flag"].where(lambda flag: flag != UNFAMILIAR)

    @cached_property
    def images(self) -> Gallery:
        """The gallery without its records, which take time to read."""
        return Gallery(self.vectors, self.flagged, self.patches, groups=self.columns["patient"].codes)

    def _parse(self, key: tuple[Any, ...] | None) -> ParsedRecord:
        if key not in self._parsed:
            texts, stored, kind, side, checked = key or (None,) * 5
            # A side that only the file gives is no person's word, and overrules nothing.
            by_person = checked == "region" and side is None
            name, side = self.regions.find(stored), self.regions.side(stored) or side
            label = self.regions.stored_label(stored)
            parser = self.text_pipeline.parser
            record = ParsedRecord.read(parser, texts or (), label, kind, side)
            if by_person and record.conflicts:
                record = ParsedRecord.read(parser, texts, label, kind, side, overrule=True)
            if checked == "region" and name and (excluded := self.regions.excluded_states(name)):
                kept = (s for s in record.statements if s.concept not in excluded or s.certainty == "absent")
                record = replace(record, statements=tuple(kept))
            self._parsed[key] = record
        return self._parsed[key]

    @cached_property
    def described(self) -> Gallery:
        column = self.columns["record"]
        records = [*map(self._parse, column.values[:])]
        return Gallery(self.vectors, self.flagged, records=records, record_of=column.codes)

    @cached_property
    def region_columns(self) -> RegionColumns:
        return RegionColumns(self._table, self.engine.heads.region, self.regions)
