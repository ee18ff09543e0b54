"""Follow capture folders. They are polled, since shared drives send no events."""

import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

from entrep.core.errors import EntrepError, StorageError, UnreadableFile
from entrep.core.files import version_of
from entrep.core.progress import collecting_skipped, note
from entrep.library.ingest.importer import Added, Importer
from entrep.library.ingest.sources import SourceFiles, list_sources, scan_source
from entrep.library.session import LibrarySession

_SECONDS = 2.0


def _versions(sources: Sequence[tuple[Path, SourceFiles]]) -> dict[Path, str]:
    versions = {}
    for _, source_files in sources:
        for path in (*source_files.files(), *source_files.tables):
            with suppress(UnreadableFile):
                versions[path] = version_of(path)
    return versions


class Watch:
    """A file is taken once it is the same at two looks, since a recorder may still be writing it."""

    def __init__(
        self, session: LibrarySession, folders: Sequence[Path], patient_folders: bool = False
    ) -> None:
        self._session, self._folders, self._patient_folders = session, folders, patient_folders
        self._last: dict[Path, str] = {}
        self._taken: dict[Path, str] | None = None
        self._passed: set[tuple[Path, str]] = set()
        self._trouble: set[str] = set()
        self.pause = _SECONDS

    def _tell(self, error: EntrepError) -> None:
        if str(error) not in self._trouble:
            note(f"{error}. Still watching.")
        self._trouble.add(str(error))

    def poll(self) -> Added | None:
        """Return None if nothing changed. A folder that is away, or a full disk, is waited for."""
        start, sources = time.monotonic(), []
        for folder in self._folders:
            try:
                sources.append((folder, scan_source(folder)))
            except EntrepError as error:
                self._tell(error)
        versions = _versions(sources)
        settled = {path: version for path, version in versions.items() if self._last.get(path) == version}
        self._last, self.pause = versions, max(_SECONDS, 10 * (time.monotonic() - start))
        if settled == self._taken or (versions and not settled):
            return None
        for _, source_files in sources:
            source_files.tables = [table for table in source_files.tables if table in settled]
        listing = list_sources(sources, self._session.regions(), None, self._patient_folders)
        ready = {path for path, version in settled.items() if (path, version) not in self._passed}
        try:
            added = Importer(self._session, listing).run(ready)
        except StorageError as error:
            self._tell(error)
            return None
        self._passed |= {(own.path, settled[own.path]) for own in added.skipped if own.path in settled}
        self._taken, self._trouble = settled, set()
        return added

    def follow(self, stop: threading.Event, report: Callable[[Added], None]) -> None:
        with collecting_skipped():  # So that each fault is told once.
            while not stop.is_set():
                if added := self.poll():
                    report(added)
                stop.wait(self.pause)
