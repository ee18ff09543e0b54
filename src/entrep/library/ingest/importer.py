"""Bring files into a library. A file is stored whole or not at all, so a stopped run can go on."""

import threading
import time
from collections import defaultdict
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
from entrep.library.ingest.encode import content_digest
from entrep.library.ingest.listing import Folder, Listing
from entrep.library.ingest.records import join
from entrep.library.ingest.sources import table_fault
from entrep.library.ingest.workers import WorkerPool
from entrep.library.session import LibrarySession
from entrep.library.storage import originals
from entrep.library.storage.contents import EncodedFile, content_id, insert_content, was_removed
from entrep.library.storage.store import TABLE, Facts

EncodeElsewhere = Callable[[Path], tuple[str, EncodedFile]]
_FILES_PER_TRANSACTION, _SECONDS_PER_TRANSACTION = 64, 2
# A fifth of the frames from a known camera are out of the domain, by how its limit is set.
_MIN_FRAMES_TO_COMPARE, _UNLIKE_SHARE = 20, 0.6


@dataclass
class Added:
    """`added` counts frames. `known` counts files that the library had, and `removed` those removed before.

    `described` counts stored files that got facts from a table that came without them.
    `unlike_training` says that most new frames are unlike the known ones, as from another camera.
    """

    added: int = 0
    known: int = 0
    skipped: list[Skipped] = field(default_factory=list)
    removed: int = 0
    described: int = 0
    unlike_training: bool = False


@dataclass(frozen=True)
class _ReadFile:
    """`new` is None where the library holds the content, and `place` where an upload needs no copy."""

    name: str
    place: Path | None
    version: str
    digest: str
    folder: Folder
    new: EncodedFile | None


class Importer:
    """One run. With `copy` the library keeps the files, and with `restore` takes back removed ones."""

    def __init__(
        self, session: LibrarySession, listing: Listing, copy: bool = False, restore: bool = False
    ) -> None:
        self._session, self._store, self._listing = session, session.store, listing
        self._copy, self._restore = copy, restore
        self._engine, self._stop = session.engine(), threading.Event()
        self._encoded: EncodeElsewhere | None = None
        self._workers = WorkerPool(self._engine)
        self._out_of_domain = 0
        self.result = Added(skipped=[*listing.skipped])

    def _is_removed(self, digest: str) -> bool:
        return not self._restore and was_removed(self._store, digest)

    def _unchanged(self, folder: Folder, names: Sequence[str]) -> Iterator[originals.Seen | None]:
        """Yield each file's stored row, or None for a file that is new or was modified since."""
        rows = [None] * len(names) if self._copy else originals.seen_before(self._store, folder.place, names)
        for seen, version in zip(rows, versions_in(folder.place, names), strict=True):
            yield seen if seen and seen[0] == version else None

    def _read(self, path: Path) -> _ReadFile:
        folder, version = self._listing.folders[path.parent], version_of(path)
        place, digest, encoded = folder.place / path.name, None, None
        if seen := next(self._unchanged(folder, [path.name])):
            digest = self._store.digest(seen[2])
        elif self._encoded:
            digest, encoded = self._encoded(place)
        digest = digest or content_digest(path)
        if self._is_removed(digest):
            return _ReadFile(path.name, None, version, digest, folder, None)
        content = content_id(self._store, digest)
        new = None if content else encoded or self._workers.encode_file(path, self._stop)
        if version_of(path) != version:
            raise UnreadableFile(path, "is still being written. Add it again when it is finished.")
        original: Path | None = place
        if self._copy:
            has_original = content and not originals.locate(self._store, content)[1]
            original = None if has_original else originals.keep_copy(self._store, path, digest)
        return _ReadFile(path.name, original, version, digest, folder, new)

    def _commit(self, files: Sequence[_ReadFile]) -> None:
        """The counts grow only once the files are safe on disk."""
        added = known = removed = 0
        store, frames, features = self._store, set[int](), list[np.ndarray]()
        with store.writing():
            if (engine := self._session.engine()).manifest is not self._engine.manifest:
                raise EntrepError(f"{store.folder}: its model was changed meanwhile. Add the files again.")
            for file in files:
                if content := content_id(store, file.digest):
                    known += 1
                elif file.new and not self._is_removed(file.digest):
                    content = insert_content(store, engine, file.digest, file.new)
                    added += len(file.new.frames)
                    features += [frame.encoding.features for frame in file.new.frames]
                else:
                    removed += 1
                    continue
                if file.place:
                    token = file.folder.token(file.name)
                    originals.note_file(store, file.place, content, file.name, file.version, token)
                frames.update(store.import_facts(content, file.folder.facts_of(file.name)))
            store.refresh(frames)
        self.result.added += added
        self._out_of_domain += sum(map(engine.heads.is_out_of_domain, features))
        total = self.result.added
        self.result.unlike_training = (
            total >= _MIN_FRAMES_TO_COMPARE and self._out_of_domain > _UNLIKE_SHARE * total
        )
        self.result.known += known
        self.result.removed += removed

    def _skip(self, skipped: Skipped) -> None:
        self.result.skipped.append(skipped)
        report_skipped(skipped)

    def _describe_by_name(self) -> None:
        """Apply tables that came without their files to the stored files, matched by an unambiguous name."""
        if not self._listing.loose:
            return
        store, by_name = self._store, defaultdict[str, set[int]](set)
        for name, content in originals.file_names(store):
            for key in (name, name.rpartition(".")[0]):
                by_name[key].add(content)
        facts: dict[int, Facts] = defaultdict(dict)
        faults: dict[Path, list[str]] = defaultdict(list)
        for table, line in self._listing.loose:
            contents = by_name[name_key(line.name).rpartition("/")[2]]
            if len(contents) == 1:
                join(facts[min(contents)], line, faults[table])
            else:
                count = len(contents) or "no"
                faults[table].append(f'{line.where}: the library has {count} files called "{line.name}"')
        with store.writing():
            store.refresh(
                [f for content in facts for f in store.import_facts(content, {TABLE: facts[content]})]
            )
        self.result.described = len(facts)
        for table, messages in faults.items():
            if messages:
                self._skip(table_fault(table, messages))

    def unread(self) -> list[Path]:
        """Return the places of the files that are new or were written since."""
        return [
            folder.place / name
            for folder in self._listing.folders.values()
            for name, seen in zip(folder.names, self._unchanged(folder, folder.names.ordered()), strict=True)
            if not seen
        ]

    def _changed(self, path: Path, only: Container[Path] | None) -> list[str]:
        """Return the names in one folder that need work, and count the others."""
        folder = self._listing.folders[path]
        names = [name for name in folder.names if only is None or path / name in only]
        pairs = zip(names, self._unchanged(folder, names), strict=True)
        changed = [name for name, seen in pairs if not seen or seen[1] != folder.token(name)]
        self.result.known += len(names) - len(changed)
        return changed

    def run(self, only: Container[Path] | None = None, encoded: EncodeElsewhere | None = None) -> Added:
        """Encode only what is new. `only` leaves the other listed files for later.

        `encoded` gives the digest and the frames of each unread place, where a cluster has made them.
        """
        self._encoded = encoded
        if not self._copy:
            originals.mark_missing(self._store, self._listing.roots, self._listing.membership())
        changed = {folder: self._changed(folder, only) for folder in self._listing.folders}
        paths = (folder / name for folder, names in changed.items() for name in names)
        total = sum(map(len, changed.values()))
        batch: list[_ReadFile] = []
        deadline = time.monotonic() + _SECONDS_PER_TRANSACTION
        files = map_files(self._read, paths, "Indexing", self.result.skipped, self._stop, total)
        with self._workers.working_on(0 if encoded else total), closing(files):
            for path, file in files:
                batch.append(file)
                if file.new and file.new.notes:
                    self._skip(Skipped(path, "parts of the video are damaged. The rest was added."))
                if len(batch) == _FILES_PER_TRANSACTION or time.monotonic() > deadline:
                    self._commit(batch)
                    batch, deadline = [], time.monotonic() + _SECONDS_PER_TRANSACTION
        if batch:
            self._commit(batch)
        self._describe_by_name()
        self._session.make_indexes()
        return self.result
