"""Bring files into a library. A file is stored whole or not at all, so a stopped run can go on."""

import json
import threading
import time
from collections.abc import Callable, Container, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from entrep.core.errors import EntrepError, UnreadableFile
from entrep.core.files import version_of, versions_in
from entrep.core.names import name_key
from entrep.core.parallel import map_files
from entrep.core.progress import report_skipped
from entrep.core.records import Skipped
from entrep.library import originals
from entrep.library.examine import NewContent, content_digest
from entrep.library.helpers import Helpers
from entrep.library.listing import Folder, Listing
from entrep.library.records import join
from entrep.library.sources import table_fault
from entrep.library.state import State
from entrep.library.store import TABLE, TAGS, Facts, feature_blobs
from entrep.runtime.engine import Engine

Examined = Callable[[Path], tuple[str, NewContent]]
_FILES_A_TRANSACTION, _SECONDS_A_TRANSACTION = 64, 2


@dataclass
class Added:
    """`added` counts frames. `known` counts files that the library held, and `removed` those it had let go.

    `described` counts the files it held that a table on its own spoke of.
    """

    added: int = 0
    known: int = 0
    skipped: list[Skipped] = field(default_factory=list)
    removed: int = 0
    described: int = 0


@dataclass(frozen=True)
class _File:
    """`new` is None where the library holds the content, and `place` where an upload needs no copy."""

    name: str
    place: Path | None
    version: str
    digest: str
    folder: Folder
    new: NewContent | None


class Import:
    """One run. With `copy` the library keeps the files, and with `restore` takes back removed ones."""

    def __init__(self, state: State, listing: Listing, copy: bool = False, restore: bool = False) -> None:
        self._state, self._store, self._listing = state, state.store, listing
        self._copy, self._restore = copy, restore
        self._engine, self._stop = state.engine(), threading.Event()
        self._examined: Examined | None = None
        self._helpers = Helpers(self._engine)
        self.result = Added(skipped=[*listing.skipped])

    def _content(self, digest: str) -> int | None:
        return self._store.value("SELECT id FROM contents WHERE digest = ?", digest)

    def _is_removed(self, digest: str) -> bool:
        return not self._restore and bool(self._store.value("SELECT 1 FROM removed WHERE digest = ?", digest))

    def _held(self, folder: Folder, names: Sequence[str]) -> Iterator[originals.Seen | None]:
        """Give what the library knows of each file, unless that is new or was written since."""
        before = (
            [None] * len(names) if self._copy else originals.seen_before(self._store, folder.place, names)
        )
        for seen, version in zip(before, versions_in(folder.place, names), strict=True):
            yield seen if seen and seen[0] == version else None

    def _read(self, path: Path) -> _File:
        folder, version = self._listing.folders[path.parent], version_of(path)
        place, digest, ready = folder.place / path.name, None, None
        if seen := next(self._held(folder, [path.name])):
            digest = self._store.value("SELECT digest FROM contents WHERE id = ?", seen[2])
        elif self._examined:
            digest, ready = self._examined(place)
        digest = digest or content_digest(path)
        if self._is_removed(digest):
            return _File(path.name, None, version, digest, folder, None)
        content = self._content(digest)
        new = None if content else ready or self._helpers.examine(path, self._stop)
        if version_of(path) != version:
            raise UnreadableFile(path, "is still being written. Add it again when it is finished.")
        if not self._copy:
            return _File(path.name, place, version, digest, folder, new)
        held = content and not originals.locate(self._store, content)[1]
        copy = None if held else originals.keep_copy(self._store, path, digest)
        return _File(path.name, copy, version, digest, folder, new)

    def _insert(self, digest: str, new: NewContent, engine: Engine) -> int:
        store = self._store
        store.run("DELETE FROM removed WHERE digest = ?", digest)
        content = store.run("INSERT INTO contents (digest, duration) VALUES (?, ?)", digest, new.duration)
        ids = []
        for frame in new.frames:
            spans = frame.spans and json.dumps(frame.spans)
            ids.append(
                store.run(
                    "INSERT INTO frames (content, time, spans) VALUES (?, ?, ?)", content, frame.time, spans
                )
            )
            store.run("INSERT INTO features VALUES (?, ?, ?)", ids[-1], *feature_blobs(frame.reading))
            store.run("INSERT INTO thumbnails VALUES (?, ?)", ids[-1], frame.thumbnail)
        readings = [frame.reading for frame in new.frames]
        store.write_vectors(engine, ids, np.array([r.features for r in readings]), [r.flag for r in readings])
        store.import_facts(content, {TAGS: new.tags})
        return content

    def _commit(self, files: Sequence[_File]) -> None:
        """The counts grow only once the files are safe on disk."""
        added = known = removed = 0
        frames: set[int] = set()
        with self._store.writing():
            if (engine := self._state.engine()).manifest is not self._engine.manifest:
                raise EntrepError(
                    f"{self._store.folder}: its model was changed meanwhile. Add the files again."
                )
            for file in files:
                if content := self._content(file.digest):
                    known += 1
                elif file.new and not self._is_removed(file.digest):
                    content = self._insert(file.digest, file.new, engine)
                    added += len(file.new.frames)
                else:
                    removed += 1
                    continue
                if file.place:
                    token = file.folder.token(file.name)
                    originals.note_file(self._store, file.place, content, file.name, file.version, token)
                frames.update(self._store.import_facts(content, file.folder.said(file.name)))
            self._store.refresh(frames)
        self.result.added += added
        self.result.known += known
        self.result.removed += removed

    def _skip(self, skipped: Skipped) -> None:
        self.result.skipped.append(skipped)
        report_skipped(skipped)

    def _describe_by_name(self) -> None:
        """A table that came without its files speaks of those in the library, where a name is only one's."""
        if not self._listing.loose:
            return
        named: dict[str, set[int]] = {}
        for name, content in self._store.rows("SELECT name, content FROM files"):
            for key in (name, name.rpartition(".")[0]):
                named.setdefault(key, set()).add(content)
        said: dict[int, Facts] = {}
        faults: dict[Path, list[str]] = {}
        for table, line in self._listing.loose:
            contents, own = (
                named.get(name_key(line.name).rpartition("/")[2], ()),
                faults.setdefault(table, []),
            )
            if len(contents) == 1:
                join(said.setdefault(min(contents), {}), line, own)
            else:
                own.append(
                    f'{line.where}: the library has {len(contents) or "no"} files called "{line.name}"'
                )
        with self._store.writing():
            self._store.refresh(
                [f for c, facts in said.items() for f in self._store.import_facts(c, {TABLE: facts})]
            )
        self.result.described = len(said)
        for table, own in faults.items():
            if own:
                self._skip(table_fault(table, own))

    def unread(self) -> list[Path]:
        """Return the places of the files that are new or were written since."""
        return [
            folder.place / name
            for folder in self._listing.folders.values()
            for name, seen in zip(folder.names, self._held(folder, folder.names.ordered()), strict=True)
            if not seen
        ]

    def _changed(self, path: Path, only: Container[Path] | None) -> list[str]:
        """Return the names in one folder that need work, and count the others."""
        folder = self._listing.folders[path]
        names = [name for name in folder.names if only is None or path / name in only]
        pairs = zip(names, self._held(folder, names), strict=True)
        changed = [name for name, seen in pairs if not seen or seen[1] != folder.token(name)]
        self.result.known += len(names) - len(changed)
        return changed

    def run(self, only: Container[Path] | None = None, examined: Examined | None = None) -> Added:
        """Encode only what is new. `only` leaves the other listed files for later.

        `examined` gives the digest and the frames of each unread place, where a cluster has made them.
        """
        self._examined = examined
        if not self._copy:
            originals.mark_missing(self._store, self._listing)
        changed = {folder: self._changed(folder, only) for folder in self._listing.folders}
        paths = (folder / name for folder, names in changed.items() for name in names)
        total = sum(map(len, changed.values()))
        batch: list[_File] = []
        due = time.monotonic() + _SECONDS_A_TRANSACTION
        files = map_files(self._read, paths, "Indexing", self.result.skipped, self._stop, total)
        with self._helpers.working_on(0 if examined else total), closing(files):
            for path, file in files:
                batch.append(file)
                if file.new and file.new.damaged:
                    self._skip(Skipped(path, "parts of the video are damaged. The rest was added."))
                if len(batch) == _FILES_A_TRANSACTION or time.monotonic() > due:
                    self._commit(batch)
                    batch, due = [], time.monotonic() + _SECONDS_A_TRANSACTION
        if batch:
            self._commit(batch)
        self._describe_by_name()
        self._state.make_indexes()
        return self.result
