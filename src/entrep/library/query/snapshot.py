"""A library's frames in memory at one moment, ready to be filtered and ranked."""

from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np

from entrep.core.errors import NotFound
from entrep.library.query.frame_table import FrameTable
from entrep.library.query.region_columns import RegionColumns
from entrep.library.query.snapshot_cache import SnapshotCache
from entrep.library.storage.index_files import IndexFiles, kinds_of
from entrep.library.storage.store import LibraryStore, no_frame
from entrep.model.engine import UNFAMILIAR, Engine
from entrep.retrieval.gallery import Gallery

if TYPE_CHECKING:
    from entrep.retrieval.ivf_index import IVFIndex


def _patches(store: LibraryStore, engine: Engine, ids: np.ndarray, row: int) -> np.ndarray:
    return np.asarray(store.encoding_of(int(ids[row]), engine).patches)


class LibrarySnapshot:
    """Rows are in the order of the frames' ids.

    A `large` one holds no image or text vectors. It has an index of each, and fetches the few that it needs.
    """

    def __init__(
        self, store: LibraryStore, table: FrameTable, indexes: IndexFiles, previous: "LibrarySnapshot | None"
    ) -> None:
        """`previous` is the snapshot whose table this one's was updated from."""
        self.store, self._settings, self.table, self._index_files = store, store.settings(), table, indexes
        self.engine, self.text_pipeline = table.model.engine, table.model.text_pipeline
        self.regions, self.epoch, self.large = table.model.regions, table.epoch, not table.with_embeddings
        self.ids, self.contents, self.rows_by_id = table.ids, table.contents, table.rows_by_id
        self.vectors, self.columns = table.vectors, table.columns
        # For what follows from a frame's picture alone. A removal or a rebuild starts it afresh.
        self.by_frame: dict[int, Any] = {} if previous is None else previous.by_frame
        self.cache: SnapshotCache = (
            SnapshotCache(len(self)) if previous is None else previous.cache.after(table.changed, len(self))
        )
        self._indexes: dict[str, IVFIndex] = {}

    def __len__(self) -> int:
        return len(self.ids)

    def row(self, frame: int) -> int:
        row = int(np.searchsorted(self.ids, frame)) if 0 < frame < 2**63 else len(self)
        if row == len(self) or self.ids[row] != frame:
            raise no_frame(frame)
        return row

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

    @cached_property
    def flagged(self) -> np.ndarray:
        return self.columns["flag"].codes > 0

    @cached_property
    def legible(self) -> np.ndarray:
        """Marks the frames that a person could read, whatever the model makes of them."""
        return ~self.columns["flag"].where(lambda flag: flag != UNFAMILIAR)

    @cached_property
    def images(self) -> Gallery:
        patches = partial(_patches, self.store, self.engine, self.ids)
        return Gallery(self.vectors, self.flagged, patches, groups=self.columns["patient"].codes)

    @cached_property
    def described(self) -> Gallery:
        records, record_of = self.table.records, self.columns["record"].codes
        return Gallery(self.vectors, self.flagged, None, records, record_of, cache=self.cache.by_row)

    @cached_property
    def region_columns(self) -> RegionColumns:
        return RegionColumns(self.table, self.cache)
