"""Follow capture folders. They are polled, since shared drives send no events."""

import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from entrep.core.errors import EntrepError, StorageError, UnreadableFile, first_line
from entrep.core.files import version_of
from entrep.core.progress import collecting_skipped, note
from entrep.core.records import Skipped
from entrep.data.inventory import Inventory, tables_of, take_inventory
from entrep.library.ingest.importer import Added, Importer
from entrep.library.ingest.listing import ImportOptions
from entrep.library.ingest.reports import WATCHED, keep_report
from entrep.library.ingest.sources import list_sources
from entrep.library.session import LibrarySession

_POLL_SECONDS, _MAX_POLLS_BETWEEN_TRIES = 2.0, 256
_UNSETTLED = "is still being written. It is taken when it is finished."


@dataclass(frozen=True)
class _Failure:
    """The file is tried again at poll number `due`, `wait` polls after its last try."""

    cause: str
    wait: int
    due: int


def _versions(inventories: Sequence[Inventory]) -> dict[Path, str]:
    versions = {}
    for inventory in inventories:
        for path in (*inventory.files(), *inventory.tables):
            with suppress(UnreadableFile):
                versions[path] = version_of(path)
    return versions


class Watch:
    """A file is taken once it is unchanged between two polls, since a recorder may still be writing it.

    An error does not say whether it will pass, so every failed file is tried again, with exponential backoff.
    """

    def __init__(
        self, session: LibrarySession, folders: Sequence[Path], options: ImportOptions | None = None
    ) -> None:
        self._session, self._folders, self._options = session, folders, options or ImportOptions()
        self._previous: dict[Path, str] = {}
        self._imported: object = None
        self._failures: dict[Path, _Failure] = {}
        self._reported: set[str] = set()
        self._polls = 0
        self.pause = _POLL_SECONDS

    def _report_once(self, error: Exception) -> None:
        if (message := first_line(error)) not in self._reported:
            note(f"{message}. Still watching.")
        self._reported.add(message)

    def _import(self, inventories: list[Inventory], settled: dict[Path, str], changed: bool) -> Added | None:
        deferred = {
            path: failure.cause for path, failure in self._failures.items() if failure.due > self._polls
        }
        unsettled = dict.fromkeys(self._previous.keys() - settled.keys(), _UNSETTLED)
        tables = [table for table in tables_of(inventories) if table in unsettled]
        for inventory in inventories:
            inventory.tables = [table for table in inventory.tables if table not in unsettled]
        listing = list_sources(inventories, self._session.regions(), self._options)
        listing.report.files += len(tables)
        listing.report.name(Skipped(table, _UNSETTLED) for table in tables)
        added = (importer := Importer(self._session, listing)).run(deferred | unsettled)
        failures = {path: self._failures[path] for path in deferred}
        for file in added.report.unread:
            if file.path in settled and file.path not in deferred:
                earlier = self._failures.get(file.path)
                wait = min(2 * earlier.wait, _MAX_POLLS_BETWEEN_TRIES) if earlier else 1
                failures[file.path] = _Failure(file.cause, wait, self._polls + wait)
        if is_news := changed or failures.keys() != self._failures.keys():
            keep_report(self._session.store, WATCHED, importer)
        self._failures = failures
        return added if is_news else None

    def poll(self) -> Added | None:
        """Return None if nothing changed. A folder that is away, or a full disk, is waited for."""
        start, inventories = time.monotonic(), []
        self._polls += 1
        for folder in self._folders:
            try:
                inventories.append(take_inventory(folder))
            except (EntrepError, OSError) as error:
                self._report_once(error)
        versions = _versions(inventories)
        settled = {path: version for path, version in versions.items() if self._previous.get(path) == version}
        self._previous, self.pause = versions, max(_POLL_SECONDS, 10 * (time.monotonic() - start))
        self._failures = {path: failure for path, failure in self._failures.items() if path in settled}
        state = settled, [(inventory.skipped[:], inventory.others) for inventory in inventories]
        due = any(failure.due <= self._polls for failure in self._failures.values())
        if versions and not settled:
            self._imported = None
            return None
        if state == self._imported and not due:
            return None
        changed, self._imported = state != self._imported, None
        try:
            added = self._import(inventories, settled, changed)
        except (EntrepError, OSError) as error:
            self._report_once(error)
            with suppress(StorageError):  # A full disk cannot take the report either.
                keep_report(self._session.store, WATCHED, None, f"{first_line(error)}. Still watching.")
            return None
        self._imported = state
        if len(inventories) == len(self._folders):
            self._reported.clear()
        return added

    def follow(self, stop: threading.Event, report: Callable[[Added], object]) -> None:
        with collecting_skipped():  # So that each fault is reported once.
            while not stop.is_set():
                if added := self.poll():
                    report(added)
                stop.wait(self.pause)
