"""Imports that run behind the server, one at a time. One that a kill cut short goes on at the next start.

Several servers may share a library. Each holds a file lock on the imports that it receives or runs, and
the operating system lets go of it when the process ends. So an unfinished import without one was interrupted.
"""

import json
import os
import re
import shutil
import sqlite3
import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext, suppress
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from entrep.core.archive import forget_archives
from entrep.core.errors import EntrepError, NotFound, StorageError, first_line
from entrep.core.locks import exclusive_lock
from entrep.core.names import normalize_text
from entrep.core.parallel import yield_to_searches
from entrep.core.progress import note, silently
from entrep.core.records import Skipped
from entrep.data.inventory import take_inventory
from entrep.library.ingest.importer import Added, Importer
from entrep.library.ingest.listing import ImportOptions, Listing
from entrep.library.ingest.patients import Preview, preview
from entrep.library.ingest.reports import (
    keep_report,
    new_import_id,
    relative_to,
    stored_error,
    stored_result,
)
from entrep.library.ingest.sources import check_not_empty, list_sources
from entrep.library.ingest.watch import Watch
from entrep.library.session import LibrarySession
from entrep.library.storage.imports import (
    FINISHED,
    RELEASED_ORDER,
    StoredImport,
    delete_import,
    live_upload_folders,
    save_import,
    stored_imports,
)
from entrep.library.storage.layout import INCOMING
from entrep.library.storage.work import working

_FILES, _LOCK = "files", "lock"
_UNSAFE = re.compile(r'[\x00-\x1f<>:"|?*]')
_MAX_DEPTH, _MAX_NAME_BYTES = 20, 200
_JOBS_LISTED, _LINES_LISTED = 50, 200
# Another server holds a lock for a moment when it tests it.
_LOCK_SECONDS = 0.5


@dataclass(frozen=True)
class Order(ImportOptions):
    """`folder` is one on the server, which is indexed where it lies. Without it, files are uploaded.

    `files` is how many an upload will have. `unsent` gives the cause for each that could not be sent.
    """

    folder: str | None = None
    files: int | None = None
    unsent: dict[str, str] | None = None


@dataclass
class Job:
    """`state` goes from "receiving" through "waiting" and "running" to "done" or "failed".

    It is "interrupted" if its server ended first. Until it starts, `done` counts the files that arrived.
    """

    id: str
    state: str = "receiving"
    done: int = 0
    total: int = 0
    result: Added | None = None
    error: str | None = None
    at: str | None = None
    order: Order | None = None


class _Stopped(Exception):
    pass


class Jobs:
    def __init__(self, session: LibrarySession) -> None:
        self._session, self._store = session, session.store
        self._folder = session.store.folder / INCOMING
        self._held: dict[str, sqlite3.Connection] = {}
        self._progress: dict[str, tuple[int, int]] = {}
        self._stop, self._lock = threading.Event(), threading.RLock()
        self._worker = ThreadPoolExecutor(1, initializer=yield_to_searches)
        self._watchers: dict[str, tuple[threading.Thread, threading.Event]] = {}

    def _is_held(self, key: str) -> bool:
        if key in self._held or not (self._folder / key).is_dir():
            return key in self._held
        if probe := exclusive_lock(self._folder / key / _LOCK):
            probe.close()
        return probe is None

    def _hold(self, key: str) -> None:
        if key not in self._held:
            (self._folder / key / _FILES).mkdir(parents=True, exist_ok=True)
            if (lock := exclusive_lock(self._folder / key / _LOCK, _LOCK_SECONDS)) is None:
                raise EntrepError("Another entrep server is working on that import.")
            self._held[key] = lock

    def _release(self, key: str) -> None:
        self._progress.pop(key, None)
        if lock := self._held.pop(key, None):
            lock.close()

    def _discard_files(self, key: str) -> None:
        forget_archives()
        self._release(key)
        shutil.rmtree(self._folder / key, ignore_errors=True)

    def resume(self) -> None:
        """Go on with the imports that had been started, and leave other servers' alone."""
        for order in self._folder.glob(f"*/{RELEASED_ORDER}"):
            save_import(self._store, order.parent.name, "waiting", json.loads(order.read_bytes()))
            order.unlink()
        for folder in {*self._folder.glob("*")} - live_upload_folders(self._store):
            shutil.rmtree(folder, ignore_errors=True)
        for stored in reversed(stored_imports(self._store)):
            if stored.state in ("waiting", "running") and not self._is_held(stored.id):
                with suppress(EntrepError):  # It shows as interrupted, or another server has just taken it.
                    self.start(stored.id)

    def stop(self) -> None:
        self._stop.set()
        self._worker.shutdown(cancel_futures=True)
        for name in [*self._watchers]:
            self.watch(name, [], ImportOptions())
        for key in [*self._held]:
            self._release(key)

    def _stored(self, key: str) -> StoredImport:
        for stored in stored_imports(self._store, key):
            return stored
        raise NotFound("There is no such import.")

    def missing(self, key: str, names: Sequence[str]) -> list[str]:
        """Return those of an upload's files that are still to be sent. They must include all that arrived."""
        order, root = self._take(key), self._folder / key / _FILES
        places: dict[str, Path] = {}
        for name in names:
            with suppress(EntrepError):  # Sending it will give the cause.
                places[name] = root.joinpath(*_upload_name(name))
        arrived = {Path(folder, name) for folder, _, files in os.walk(root) for name in files}
        if arrived - {*places.values()} or len(names) != (order.files or len(names)):
            raise EntrepError(
                "These are not the files of that upload. Choose the same ones again, or discard it."
            )
        return [name for name in names if places.get(name) not in arrived]

    def _count_arrived(self, key: str, order: Order) -> int:
        return sum(len(names) for _, _, names in os.walk(self._folder / key / _FILES)) + len(
            order.unsent or ()
        )

    def _job(self, stored: StoredImport, lines: int = -1) -> Job:
        key, job = stored.id, Job(stored.id, stored.state, at=stored.at)
        if stored.state in FINISHED:
            job.result, job.error = stored_result(self._store, stored, lines), stored_error(self._store, key)
            job.done = job.total = job.result.report.files if job.result else 0
            return job
        job.order, held = Order(**stored.details), self._is_held(key)
        if held and stored.state != "receiving":
            job.done, job.total = self._progress.get(key, (0, 0))
        else:
            job.done, job.total = self._count_arrived(key, job.order), job.order.files or 0
        return job if held else replace(job, state="interrupted")

    def all(self) -> list[Job]:
        """Return the unfinished imports and the latest reports, each with its first lines only."""
        with self._lock:
            listed = enumerate(stored_imports(self._store))
            shown = [stored for n, stored in listed if n < _JOBS_LISTED or stored.state not in FINISHED]
            return [self._job(stored, _LINES_LISTED) for stored in shown]

    def get(self, key: str) -> Job:
        with self._lock:
            return self._job(self._stored(key))

    def open(self, order: Order) -> Job:
        with self._lock:
            save_import(self._store, key := new_import_id(), "receiving", asdict(order))
            self._hold(key)
            return self.get(key)

    def _take(self, key: str) -> Order:
        """Become the server of an import that is receiving or was interrupted, and return its order."""
        with self._lock:
            stored = self._stored(key)
            if stored.state in FINISHED or (stored.state != "receiving" and key in self._held):
                raise EntrepError("That import has already started.")
            self._hold(key)
            if stored.state != "receiving":
                save_import(self._store, key, "receiving", stored.details)
            return Order(**stored.details)

    def amend(self, key: str, changes: dict[str, Any]) -> Job:
        with self._lock:
            save_import(self._store, key, "receiving", asdict(replace(self._take(key), **changes)))
            return self.get(key)

    def place_for(self, key: str, name: str) -> Path:
        """Return where an uploaded file goes. Its folders are kept, since they and its name carry facts."""
        self._take(key)
        return self._folder.joinpath(key, _FILES, *_upload_name(name))

    def place_for_part(self, key: str) -> Path:
        """Return where a file lies while it arrives, so that a part of one is never taken for the whole."""
        return self._folder / key / f"{new_import_id()}.partial"

    def cancel(self, key: str) -> None:
        with self._lock:
            self._take(key)
            delete_import(self._store, key)
            self._discard_files(key)

    def start(self, key: str) -> Job:
        with self._lock:
            order = self._take(key)
            if order.files and (arrived := self._count_arrived(key, order)) < order.files:
                raise EntrepError(
                    f"Only {arrived} of {order.files} files have arrived. Send the rest, or discard them."
                )
            save_import(self._store, key, "waiting", asdict(order))
            job = self.get(key)
        self._worker.submit(self._run, key, order)
        return job

    def _on_progress(self, key: str, done: int, total: int) -> None:
        self._progress[key] = done, total
        if self._stop.is_set():
            raise _Stopped

    def _listing(self, key: str, order: Order) -> tuple[Listing, Path]:
        """Also return the folder that the report's paths start from."""
        source = Path(order.folder).expanduser() if order.folder else self._folder / key / _FILES
        inventory = take_inventory(source)
        inventory.skipped += [Skipped(source / name, cause) for name, cause in (order.unsent or {}).items()]
        check_not_empty(inventory, source if order.folder else "The upload")
        return list_sources([inventory], self._session.regions(), order, not order.folder), inventory.root

    def preview(self, key: str) -> Preview:
        with silently():
            listing, root = self._listing(key, self._take(key))
            found = preview(self._store, listing)
        patients = [replace(patient, example=patient.example.relative_to(root)) for patient in found.patients]
        return replace(found, patients=patients, notes=[relative_to(root, line) for line in found.notes])

    def _run(self, key: str, order: Order) -> None:
        importer, root, cause = None, None, None
        try:
            with silently(partial(self._on_progress, key)):
                save_import(self._store, key, "running", asdict(order))
                listing, root = self._listing(key, order)
                importer = Importer(self._session, listing, copy=not order.folder)
                with nullcontext() if order.folder else working(self._store):
                    importer.run()
        except _Stopped:
            return
        except Exception as error:  # Nobody is waiting on this thread, so the job must say what happened.
            cause = first_line(error)
        try:
            with self._lock:
                keep_report(self._store, key, importer, cause, root)
                self._discard_files(key)
        except StorageError as error:
            self._release(key)
            note(f"error: {error}. An import shows as interrupted.")

    def watch(self, name: str, folders: Sequence[Path], options: ImportOptions) -> None:
        """Follow these folders, in place of those that were followed under this name.

        The latest poll that found a change shows as a finished import.
        """
        stop = threading.Event()

        def on_progress(done: int, total: int) -> None:
            self._progress[name] = done, total
            if stop.is_set():
                raise _Stopped

        def follow() -> None:
            yield_to_searches()
            with suppress(_Stopped), silently(on_progress):
                Watch(self._session, folders, options).follow(stop, lambda _: self._progress.pop(name, None))

        if earlier := self._watchers.pop(name, None):
            earlier[1].set()
            earlier[0].join(_LOCK_SECONDS)  # A drive that hangs must not hold this up.
            self._progress.pop(name, None)
        if folders:
            self._watchers[name] = threading.Thread(target=follow, daemon=True), stop
            self._watchers[name][0].start()

    def files_left(self) -> int:
        """Count the files that running imports and watched folders have still to read."""
        return sum(total - done for done, total in [*self._progress.values()])


def _upload_name(name: str) -> list[str]:
    """Return the folders and the name that an uploaded file is kept under."""
    parts = [_UNSAFE.sub("_", normalize_text(part)) for part in re.split(r"[/\\]", name)]
    parts = [part for part in parts if part.strip(". ")]
    if not 0 < len(parts) <= _MAX_DEPTH or max(len(part.encode()) for part in parts) > _MAX_NAME_BYTES:
        raise EntrepError(
            f"A file needs a name of at most {_MAX_NAME_BYTES} bytes, in at most {_MAX_DEPTH} folders."
        )
    return parts
