"""Bring files into a library. A file is stored whole or not at all, so a stopped run can go on."""

import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path

from entrep.core.errors import EntrepError, UnreadableFile
from entrep.core.files import version_of, versions_in
from entrep.core.names import name_key
from entrep.core.parallel import map_files
from entrep.core.progress import report_skipped
from entrep.core.records import FileReport, Skipped
from entrep.data.inventory import cause_in
from entrep.library.ingest.encode import content_digest
from entrep.library.ingest.listing import Folder, Listing
from entrep.library.ingest.patients import other_patient
from entrep.library.ingest.records import join
from entrep.library.ingest.repair import repair
from entrep.library.ingest.sources import table_fault
from entrep.library.ingest.workers import WorkerPool
from entrep.library.session import LibrarySession
from entrep.library.storage import originals
from entrep.library.storage.contents import (
    EncodedFile,
    content_id,
    insert_content,
    insert_vectors,
    was_removed,
)
from entrep.library.storage.store import TABLE, Facts
from entrep.model.engine import FrameFeatures

EncodeElsewhere = Callable[[Path], tuple[str, EncodedFile]]
_FILES_PER_TRANSACTION, _SECONDS_PER_TRANSACTION = 64, 2
# A fifth of the frames from a known camera are out of the domain, by how its limit is set.
_MIN_FRAMES_TO_COMPARE, _UNLIKE_SHARE = 20, 0.6
_MOVED = 'was moved from patient "{}" to patient "{}"'
_CONFLICT = (
    'the same file is already filed under patient "{}", so it was not filed under "{}". '
    "If the first is wrong, change the frame's patient in the app."
)


@dataclass
class Added:
    """`added` counts frames. `known` counts files that the library had, and `removed` those removed before.

    `described` counts stored files that got facts from a table that came without them.
    `unlike_training` says that most new frames are unlike the known ones, as from another camera.
    `skipped` names the files with a fault, and `report` accounts for every file.
    """

    added: int = 0
    known: int = 0
    skipped: list[Skipped] = field(default_factory=list)
    removed: int = 0
    described: int = 0
    unlike_training: bool = False
    report: FileReport = field(default_factory=FileReport)


@dataclass(frozen=True)
class _ReadFile:
    """`new` is None where the library holds the content, and `place` where an upload needs no copy."""

    path: Path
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
        self._session, self._store, self.listing = session, session.store, listing
        self._copy, self._restore = copy, restore
        self._engine, self._stop = session.engine(), threading.Event()
        self._encoded: EncodeElsewhere | None = None
        self._workers = WorkerPool(self._engine)
        self._out_of_domain = 0
        self._pending: dict[Path, dict[str, None]] = {}
        self.result = Added(skipped=[*listing.skipped], report=listing.report)
        self.contents: dict[Path, list[int]] = defaultdict(list)

    def _is_removed(self, digest: str) -> bool:
        return not self._restore and was_removed(self._store, digest)

    def _unchanged(self, folder: Folder, names: Sequence[str]) -> Iterator[originals.Seen | None]:
        """Yield each file's stored row, or None for a file that is new or was modified since."""
        rows = [None] * len(names) if self._copy else originals.seen_before(self._store, folder.place, names)
        for seen, version in zip(rows, versions_in(folder.place, names), strict=True):
            yield seen if seen and seen[0] == version else None

    def _read(self, path: Path) -> _ReadFile:
        folder, version = self.listing.folders[path.parent], version_of(path)
        place, digest, encoded = folder.place / path.name, None, None
        if seen := next(self._unchanged(folder, [path.name])):
            digest = self._store.digest(seen[2])
        elif self._encoded:
            digest, encoded = self._encoded(place)
        digest = digest or content_digest(path)
        if self._is_removed(digest):
            return _ReadFile(path, None, version, digest, folder, None)
        content = content_id(self._store, digest)
        new = None if content else encoded or self._workers.encode_file(path, self._stop)
        if version_of(path) != version:
            raise UnreadableFile(path, "is still being written. Add it again when it is finished.")
        original: Path | None = place
        if self._copy:
            has_original = content and not originals.locate(self._store, content)[1]
            original = None if has_original else originals.keep_copy(self._store, path, digest)
        return _ReadFile(path, original, version, digest, folder, new)

    def _file(self, file: _ReadFile, batch: Added, new: dict[int, FrameFeatures]) -> list[int]:
        """Store one file, count it in `batch`, and return the frames whose facts may have changed."""
        store, name, report = self._store, file.path.name, batch.report
        facts = file.folder.facts_of(name)
        if content := content_id(store, file.digest):
            change = other_patient(store, content, facts)
            # New facts for a file that the library knows at this very place are a correction.
            if change and (self._copy or not originals.is_noted(store, file.folder.place / name, content)):
                batch.skipped.append(Skipped(file.path, _CONFLICT.format(*change)))
                report.name(batch.skipped[-1:])
                if self._copy and file.place:  # The copy now stands in for a missing original.
                    originals.note_file(store, file.place, content, name, file.version, "")
                return []
            report.notes += [Skipped(file.path, _MOVED.format(*change))] if change else []
            report.known += 1
        elif file.new and not self._is_removed(file.digest):
            content, frames = insert_content(store, file.digest, file.new)
            new |= frames
            report.read += 1
            report.notes += [Skipped(file.path, text) for text in file.new.notes]
            batch.skipped += [Skipped(file.path, text) for text in file.new.notes if "damaged" in text]
            batch.added += len(file.new.frames)
        else:
            report.removed += 1
            return []
        self.contents[file.path.parent].append(content)
        if file.place:
            originals.note_file(store, file.place, content, name, file.version, file.folder.token(name))
        return store.import_facts(content, facts)

    def _commit(self, files: Sequence[_ReadFile]) -> None:
        """The counts grow only once the files are safe on disk."""
        store, batch, result, report = self._store, Added(), self.result, self.result.report
        with store.writing():
            if (engine := self._session.engine()).manifest is not self._engine.manifest:
                raise EntrepError(f"{store.folder}: its model was changed meanwhile. Add the files again.")
            new: dict[int, FrameFeatures] = {}
            changed = {frame for file in files for frame in self._file(file, batch, new)}
            insert_vectors(store, engine, new)
            store.refresh(changed)
        self._out_of_domain += sum(engine.heads.is_out_of_domain(frame.features) for frame in new.values())
        for file in files:
            del self._pending[file.path.parent][file.path.name]
        for skipped in batch.skipped:
            self._skip(skipped)
        report.read += batch.report.read
        report.known += batch.report.known
        report.removed += batch.report.removed
        report.notes += batch.report.notes
        report.name(batch.report.unread)
        result.added += batch.added
        result.unlike_training = (
            result.added >= _MIN_FRAMES_TO_COMPARE and self._out_of_domain > _UNLIKE_SHARE * result.added
        )

    def _skip(self, skipped: Skipped) -> None:
        self.result.skipped.append(skipped)
        report_skipped(skipped)

    def _describe_by_name(self) -> None:
        """Apply tables that came without their files to the stored files, matched by an unambiguous name."""
        if not self.listing.loose:
            return
        store, by_name = self._store, defaultdict[str, set[int]](set)
        for name, content in originals.file_names(store):
            for key in (name, name.rpartition(".")[0]):
                by_name[key].add(content)
        facts: dict[int, Facts] = defaultdict(dict)
        faults: dict[Path, list[str]] = defaultdict(list)
        for table, line in self.listing.loose:
            contents = by_name[name_key(line.name).rpartition("/")[2]]
            if len(contents) == 1:
                if change := other_patient(store, min(contents), {TABLE: line.facts}):
                    self.result.report.notes.append(Skipped(table, f'"{line.name}" {_MOVED.format(*change)}'))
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
                self.result.report.notes += [Skipped(table, cause_in(table, text)) for text in messages]
                self._skip(table_fault(table, messages))

    def unread(self) -> list[Path]:
        """Return the places of the files that are new or were written since."""
        return [
            folder.place / name
            for folder in self.listing.folders.values()
            for name, seen in zip(folder.names, self._unchanged(folder, folder.names.ordered()), strict=True)
            if not seen
        ]

    def _changed(self, path: Path, deferred: Mapping[Path, str]) -> dict[str, None]:
        """Return the names in one folder that need work, and account for the others."""
        folder, changed = self.listing.folders[path], dict[str, None]()
        for name, seen in zip(folder.names, self._unchanged(folder, folder.names.ordered()), strict=True):
            if seen and seen[1] == folder.token(name):
                self.result.report.known += 1
                self.contents[path].append(seen[2])
            elif deferred and path / name in deferred:
                self.result.report.name([Skipped(path / name, deferred[path / name])])
            else:
                changed[name] = None
        return changed

    def _import_pending(self, unreadable: list[Skipped]) -> None:
        paths = (folder / name for folder, names in self._pending.items() for name in [*names])
        total = sum(map(len, self._pending.values()))
        batch: list[_ReadFile] = []
        deadline = time.monotonic() + _SECONDS_PER_TRANSACTION
        files = map_files(self._read, paths, "Indexing", unreadable, self._stop, total)
        with self._workers.working_on(0 if self._encoded else total), closing(files):
            for _, file in files:
                batch.append(file)
                if len(batch) == _FILES_PER_TRANSACTION or time.monotonic() > deadline:
                    self._commit(batch)
                    batch, deadline = [], time.monotonic() + _SECONDS_PER_TRANSACTION
        if batch:
            self._commit(batch)

    def _close_report(self, unreadable: list[Skipped]) -> None:
        """Name every file that is not stored, so that the report adds up also after a failure."""
        result, causes = self.result, {file.path: file.cause for file in unreadable}
        left = (folder / name for folder, names in self._pending.items() for name in names)
        result.report.name(
            Skipped(path, causes.get(path, "the import stopped before this file")) for path in left
        )
        result.skipped += unreadable
        result.known, result.removed = result.report.known, result.report.removed

    def run(
        self, deferred: Mapping[Path, str] | None = None, encoded: EncodeElsewhere | None = None
    ) -> Added:
        """Encode only what is new. `deferred` files are left for later, and named with the cause given.

        `encoded` gives the digest and the frames of each unread place, where a cluster has made them.
        """
        self._encoded = encoded
        if not self._copy:
            originals.mark_missing(self._store, self.listing.roots, self.listing.membership())
        self._pending = {folder: self._changed(folder, deferred or {}) for folder in self.listing.folders}
        unreadable: list[Skipped] = []
        try:
            self._import_pending(unreadable)
        finally:
            self._close_report(unreadable)
        self._describe_by_name()
        repair(self._session)
        self._session.make_indexes()
        return self.result
