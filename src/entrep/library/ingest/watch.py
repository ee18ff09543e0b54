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

_POLL_SECONDS = 2.0


def _versions(scans: Sequence[SourceFiles]) -> dict[Path, str]:
    versions = {}
    for scan in scans:
        for path in (*scan.files(), *scan.tables):
            with suppress(UnreadableFile):
                versions[path] = version_of(path)
    return versions


class Watch:
    """A file is taken once it is unchanged between two polls, since a recorder may still be writing it."""

    def __init__(
        self, session: LibrarySession, folders: Sequence[Path], patient_folders: bool = False
    ) -> None:
        self._session, self._folders, self._patient_folders = session, folders, patient_folders
        self._previous: dict[Path, str] = {}
        self._imported: dict[Path, str] | None = None
        self._skipped: set[tuple[Path, str]] = set()
        self._reported: set[str] = set()
        self.pause = _POLL_SECONDS

    def _report_once(self, error: EntrepError) -> None:
        if str(error) not in self._reported:
            note(f"{error}. Still watching.")
        self._reported.add(str(error))

    def poll(self) -> Added | None:
        """Return None if nothing changed. A folder that is away, or a full disk, is waited for."""
        start, scans = time.monotonic(), []
        for folder in self._folders:
            try:
                scans.append(scan_source(folder))
            except EntrepError as error:
                self._report_once(error)
        versions = _versions(scans)
        settled = {path: version for path, version in versions.items() if self._previous.get(path) == version}
        self._previous, self.pause = versions, max(_POLL_SECONDS, 10 * (time.monotonic() - start))
        if settled == self._imported or (versions and not settled):
            return None
        for scan in scans:
            scan.tables = [table for table in scan.tables if table in settled]
        listing = list_sources(scans, self._session.regions(), None, self._patient_folders)
        ready = {path for path, version in settled.items() if (path, version) not in self._skipped}
        try:
            added = Importer(self._session, listing).run(ready)
        except StorageError as error:
            self._report_once(error)
            return None
        self._skipped |= {(file.path, settled[file.path]) for file in added.skipped if file.path in settled}
        self._imported, self._reported = settled, set()
        return added

    def follow(self, stop: threading.Event, report: Callable[[Added], None]) -> None:
        with collecting_skipped():  # So that each fault is reported once.
            while not stop.is_set():
                if added := self.poll():
                    report(added)
                stop.wait(self.pause)
