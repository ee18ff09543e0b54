"""A large library's vector indexes. They follow SQLite, and a lost one is simply made again."""

import threading
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from entrep.core.atomic import atomic_file
from entrep.core.errors import EntrepError
from entrep.core.progress import note, track
from entrep.library.storage.layout import INDEXES
from entrep.library.storage.removals import removed_among
from entrep.library.storage.store import LibraryStore
from entrep.library.storage.work import working
from entrep.model.engine import Engine

if TYPE_CHECKING:
    from entrep.retrieval.ivf_index import IVFIndex

# Below this many frames an exact search is quick enough.
EXACT_BELOW = 30_000
_FRAMES_AT_ONCE = 4096
_UNSAVED_SHARE = 0.02
# Release 0.1.0 wrote ".faiss" files without a checksum. They are made again.
_SUFFIX = ".crc.faiss"


def kinds_of(engine: Engine) -> tuple[str, ...]:
    return ("image", "text") if engine.heads.text else ("image",)


class IndexFiles:
    """One for each kind of vector, "image" and "text"."""

    def __init__(self, store: LibraryStore) -> None:
        self._store, self._folder, self._lock = store, store.folder / INDEXES, threading.Lock()
        self.exact_below = EXACT_BELOW
        self._open: dict[str, tuple[Path, IVFIndex]] = {}
        self._unsaved: dict[Path, int] = {}
        # For each kind, the epoch and the last frame that its index was brought up to.
        self._synced: dict[str, tuple[int, int]] = {}

    def _path(self, kind: str, settings: Mapping[str, Any]) -> Path:
        """The name changes whenever all such vectors do."""
        made_by = settings["model"], settings["rebuilds"], *[settings["lesson"]] * (kind == "text")
        return self._folder / f"{'-'.join(map(str, (kind, *made_by)))}{_SUFFIX}"

    def make(self, kinds: Sequence[str]) -> None:
        """Make a large library's first indexes. One is held at a time, so that an import stays small."""
        if not any(self._folder.glob(f"*{_SUFFIX}")) and self._store.count() >= self.exact_below:
            with self._store.reading():
                settings, ids = self._store.settings(), self._store.ids()
                for kind in kinds:
                    self.synced(kind, settings, ids)
                    with self._lock:
                        self._open.pop(kind, None)

    def _load_or_train(self, path: Path, kind: str, ids: np.ndarray) -> "IVFIndex":
        from entrep.retrieval.ivf_index import IVFIndex, list_count, sample_size

        with suppress(OSError, RuntimeError):
            # Inverted lists that were made for a far smaller library would each be too full to read quickly.
            if 3 * (index := IVFIndex.read(path)).lists > list_count(len(ids)):
                return index
        note(f"Making the {kind} index for {len(ids):,} frames. This happens once.")
        sample = np.sort(np.random.default_rng(0).choice(ids, sample_size(len(ids)), replace=False))
        # The text head is a regression onto descriptions, so its vectors lie in few directions.
        return IVFIndex.trained(self._store.vectors_of(kind, sample)[1], len(ids), project=kind == "text")

    def _save(self, path: Path, index: "IVFIndex") -> None:
        with working(self._store), atomic_file(path) as partial:
            index.remove(removed_among(self._store, index.ids()))
            index.write(partial)
        for other in self._folder.glob(f"{path.name.partition('-')[0]}-*.faiss"):
            if other != path:
                with suppress(OSError):  # Another process is reading it. The next save tries again.
                    other.unlink()
        self._unsaved[path] = 0

    def synced(self, kind: str, settings: Mapping[str, Any], ids: np.ndarray) -> "IVFIndex":
        """Return the index with these frames in it. `settings` are the library's, from the same moment."""
        path = self._path(kind, settings)
        with self._lock:
            if kind not in self._open or self._open[kind][0] != path:
                self._open.pop(kind, None)
                self._synced.pop(kind, None)
                self._open[kind] = path, self._load_or_train(path, kind, ids)
            index, (epoch, last) = self._open[kind][1], self._synced.pop(kind, (-1, 0))
            if epoch == settings["epoch"]:
                new, gone = ids[np.searchsorted(ids, last, "right") :], ids[:0]
            else:
                stored, last = index.ids(), 0
                new, gone = (
                    ids[~np.isin(ids, stored, kind="table")],
                    stored[~np.isin(stored, ids, kind="table")],
                )
            # A caller may hold an older list of frames, so only the database can say what is gone.
            if len(gone) and len(gone := removed_among(self._store, gone)):
                index.remove(gone)
            parts = np.array_split(new, -(-len(new) // _FRAMES_AT_ONCE)) if len(new) else []
            for part in track(parts, len(parts), f"Filling the {kind} index"):
                present, vectors = self._store.vectors_of(kind, part)
                if len(present):
                    index.add(present, vectors)
            self._synced[kind] = settings["epoch"], max([last, *ids[-1:].tolist()])
            self._unsaved[path] = self._unsaved.get(path, 0) + len(new)
            # A removal rewrites the file itself, so only one that was just read can still hold its frames.
            if (len(gone) and epoch < 0) or self._unsaved[path] > _UNSAVED_SHARE * len(ids):
                # A full disk must not stop searching; the next start adds them again.
                with suppress(EntrepError):
                    self._save(path, index)
            return index


def damaged_indexes(store: LibraryStore) -> list[Path]:
    damaged = []
    for path in (store.folder / INDEXES).glob(f"*{_SUFFIX}"):
        from entrep.retrieval.ivf_index import is_intact

        if not is_intact(path):
            damaged.append(path)
    return damaged


def forget(store: LibraryStore) -> list[Path]:
    """Take removed frames out of the files. Return those that cannot be rewritten, and must be deleted."""
    paths = [*(store.folder / INDEXES).glob("*")]
    unusable = [path for path in paths if not path.name.endswith(_SUFFIX)]
    for path in sorted({*paths} - {*unusable}):
        try:
            from entrep.retrieval.ivf_index import IVFIndex

            index = IVFIndex.read(path)
            if len(gone := removed_among(store, index.ids())):
                index.remove(gone)
                with atomic_file(path) as partial:
                    index.write(partial)
        except (OSError, RuntimeError, EntrepError):
            unusable.append(path)
    return unusable
