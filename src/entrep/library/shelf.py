"""A library's frames in memory at one moment, ready to be filtered and ranked."""

import copy
import json
from collections.abc import Callable, Hashable, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from entrep.core.errors import NotFound
from entrep.core.names import name_key
from entrep.language.stated import Stated
from entrep.library.columns import Column, appended
from entrep.library.indexes import Indexes, kinds_of
from entrep.library.regions import Regions
from entrep.library.store import Store, matrix, no_frame
from entrep.runtime.engine import UNFAMILIAR, Engine
from entrep.runtime.gallery import Gallery, Vectors
from entrep.runtime.wording import Wording

if TYPE_CHECKING:
    from entrep.search.approximate import Approximate

T = TypeVar("T")
_REMEMBERED = 48
_FIELDS = ("region", "type", "side", "device", "date", "checked")
_ROWS_AT_ONCE = 4096


def wordings_in(record: Mapping[str, str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(record[name] for name in ("description_en", "description") if name in record))


def patient_of(record: Mapping[str, str], video: int | None) -> Hashable:
    """A video that names no patient is still one patient's."""
    return name_key(record["group"]) if "group" in record else video


class Shelf:
    """Rows are in the order of the frames' ids. `at` gives a later shelf, and leaves this one as it is.

    A `large` one holds no image or text vectors. It has an index of each, and fetches the few that it needs.
    """

    def __init__(
        self, store: Store, engine: Engine, wording: Wording, regions: Regions, indexes: Indexes
    ) -> None:
        self.store, self.engine, self.wording, self.regions = store, engine, wording, regions
        self._settings, self._indexes = store.settings(), indexes
        self.epoch, self.revision = self._settings["epoch"], -1
        self.large = store.count() >= indexes.exact_below
        self.ids, self.contents = np.zeros(0, np.int64), np.zeros(0, np.int64)
        self.vectors = engine.vectors(
            np.zeros((0, sum(i.width for i in engine.manifest.image_encoders)), "f4")
        )
        self.columns = {name: Column() for name in (*_FIELDS, "flag", "patient", "wordings", "stated")}
        self._stated: dict[Hashable, Stated] = {}

    def __len__(self) -> int:
        return len(self.ids)

    def at(self, revision: int) -> "Shelf":
        if revision == self.revision:
            return self
        later = copy.copy(self)
        for name, value in vars(Shelf).items():
            if isinstance(value, cached_property):
                vars(later).pop(name, None)
        later._load(self.ids[-1].item() if len(self) else 0)
        later.revision = revision
        return later

    def _load(self, last: int) -> None:
        joined = "FROM frames JOIN vectors ON frame = id"
        count = len(self) + self.store.value(f"SELECT count(*) {joined} WHERE id > ?", last)
        self.columns = {name: column.copy(count) for name, column in self.columns.items()}
        with self.store.reading() as db:
            spaces = "x'', x''" if self.large else "image, text"
            fields = "id, content, time, record, flag"
            changed = f"SELECT {fields} {joined} WHERE revision > ? AND +id <= ?"
            if last and (rows := self.store.rows(changed, self.revision, last)):
                self._describe(rows)
            new = db.execute(
                f"SELECT {fields}, {spaces}, evidence {joined} WHERE id > ? ORDER BY id", (last,)
            )
            while rows := new.fetchmany(_ROWS_AT_ONCE):
                ids, contents, _, _, _, *blobs = zip(*rows, strict=True)
                self.ids = appended(self.ids, np.array(ids, np.int64), count)
                self.contents = appended(self.contents, np.array(contents, np.int64), count)
                pairs = zip(vars(self.vectors).values(), blobs, strict=True)
                self.vectors = Vectors(*(appended(old, matrix(more), count) for old, more in pairs))
                self._describe(rows)

    def _describe(self, rows: list[Any]) -> None:
        at = np.searchsorted(self.ids, [row[0] for row in rows])
        parsed = {text: json.loads(text) for text in {row[3] for row in rows}}
        records = [parsed[row[3]] for row in rows]
        values = {name: [record.get(name) for record in records] for name in _FIELDS}
        # Once a person has settled the region, the file's own side no longer counts.
        values["side"] = [None if r.get("checked") == "region" else r.get("side") for r in records]
        values["flag"] = [row[4] for row in rows]
        videos = [None if row[2] is None else row[1] for row in rows]
        values["patient"] = [*map(patient_of, records, videos)]
        values["wordings"] = [wordings_in(record) or None for record in records]
        values["stated"] = [*zip(*(values[n] for n in ("wordings", "region", "type", "side")), strict=True)]
        for name, own in values.items():
            self.columns[name].set(at, own)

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

    @cached_property
    def _memory(self) -> dict[Hashable, Any]:
        return {}

    def remembered(self, key: Hashable, work: Callable[[], T]) -> T:
        """Keep what takes a pass over every frame, such as a filter. The caller must not change it."""
        memory = self._memory
        value = memory.pop(key, memory)
        memory[key] = value = work() if value is memory else value
        for old in [*memory][:-_REMEMBERED]:
            memory.pop(old, None)
        return value

    @cached_property
    def _ready(self) -> dict[str, "Approximate"]:
        return {}

    def index(self, kind: str) -> "Approximate":
        if kind not in self._ready:
            self._ready[kind] = self._indexes.holding(kind, self._settings, self.ids)
        return self._ready[kind]

    def prepare(self) -> None:
        """Load or make the indexes that a large library's first search would wait for."""
        for kind in kinds_of(self.engine) if self.large else ():
            self.index(kind)

    def exact(self, kind: str, rows: np.ndarray) -> np.ndarray:
        """Return these rows' "image" or "text" vectors."""
        if not self.large:
            return getattr(self.vectors, kind)[rows]
        found, vectors = self.store.vectors_of(kind, self.ids[rows])
        if len(found) < len(rows):
            raise NotFound("A frame was removed meanwhile. Try again.")
        return vectors

    def patches(self, row: int) -> np.ndarray:
        return np.asarray(self.store.reading_of(int(self.ids[row]), self.engine).patches)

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

    def _read(self, key: tuple[Any, ...] | None) -> Stated:
        if key not in self._stated:
            texts, stored, kind, side = key or (None,) * 4
            name, side = self.regions.find(stored), self.regions.side(stored) or side
            label = self.regions.label(name) if name else None
            self._stated[key] = Stated.read(
                self.wording.parser, [*(texts or ()), *filter(None, [side])], label, kind
            )
        return self._stated[key]

    @cached_property
    def described(self) -> Gallery:
        column = self.columns["stated"]
        records = [*map(self._read, column.values[:])]
        return Gallery(self.vectors, self.flagged, records=records, record_of=column.codes)

    @cached_property
    def guesses(self) -> Column:
        """The model's region for each frame that is not flagged."""
        column, head = Column(), self.engine.heads.region
        column.codes = np.zeros(len(self), np.int32)
        if head:
            column.values = [None, *head.classes]
            column.codes = (1 + self.vectors.evidence[:, : len(head.classes)].argmax(axis=1)) * ~self.flagged
        return column

    @cached_property
    def _region_codes(self) -> tuple[tuple[int, ...], np.ndarray, np.ndarray]:
        """Each frame's stored region, stored side and guess as one number, and the numbers in use."""
        columns = self.columns["region"], self.columns["side"], self.guesses
        shape = tuple(len(column.values) for column in columns)
        codes = np.ravel_multi_index([column.codes for column in columns], shape)
        return shape, codes, np.flatnonzero(np.bincount(codes))

    def where_region(self, test: Callable[[str | None, str | None, str | None], object]) -> np.ndarray:
        """Mark frames by their stored region, their stored side and the model's region."""
        columns, (shape, codes, used) = (
            (self.columns["region"], self.columns["side"], self.guesses),
            self._region_codes,
        )
        passes = np.zeros(shape, bool)
        for code in used:
            at = np.unravel_index(code, shape)
            passes[at] = bool(test(*(column.values[n] for column, n in zip(columns, at, strict=True))))
        return passes.ravel()[codes]

    @cached_property
    def wrong_side(self) -> np.ndarray:
        """Marks the frames whose stored side is in doubt, and that nobody has looked at."""
        settled = self.columns["checked"].where(lambda what: what == "region")
        return self.where_region(self.regions.sides_differ) & ~settled
