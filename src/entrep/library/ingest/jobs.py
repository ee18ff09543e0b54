"""Imports that run behind the server, one at a time. One that a kill cut short goes on at the next start."""

import json
import os
import re
import secrets
import shutil
import sys
import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path

from entrep.core.archive import forget_archives
from entrep.core.atomic import write_atomically
from entrep.core.errors import EntrepError, NotFound, first_line
from entrep.core.names import normalize_text
from entrep.core.progress import note, silently
from entrep.core.records import Skipped
from entrep.library.ingest.importer import Added, Importer
from entrep.library.ingest.sources import check_not_empty, list_sources, scan_source
from entrep.library.ingest.watch import Watch
from entrep.library.session import LibrarySession
from entrep.library.storage.layout import INCOMING

_FILES, _ORDER = "files", "order.json"
_UNSAFE = re.compile(r'[\x00-\x1f<>:"|?*]')
_MAX_DEPTH, _MAX_NAME_BYTES = 20, 200
_JOBS_KEPT = 50


@dataclass(frozen=True)
class Order:
    """`folder` is one on the server, which is indexed where it lies. Without it, files are uploaded."""

    folder: str | None = None
    patient: str | None = None
    patient_folders: bool = False


@dataclass
class Job:
    """`state` goes from "receiving" through "waiting" and "running" to "done" or "failed"."""

    id: str
    state: str = "receiving"
    done: int = 0
    total: int = 0
    result: Added | None = None
    error: str | None = None


class _Stopped(Exception):
    pass


def _yield_to_searches() -> None:
    """On Linux a priority is a thread's own, and the threads that it starts inherit it."""
    if sys.platform == "linux":
        with suppress(OSError):
            os.setpriority(os.PRIO_PROCESS, threading.get_native_id(), 10)


class Jobs:
    def __init__(self, session: LibrarySession) -> None:
        self._session, self._folder = session, session.store.folder / INCOMING
        self._jobs: dict[str, tuple[Job, Order]] = {}
        self._stop, self._lock = threading.Event(), threading.Lock()
        self._worker = ThreadPoolExecutor(1, initializer=_yield_to_searches)

    def resume(self) -> None:
        for folder in sorted(self._folder.glob("*")):
            try:
                order = Order(**json.loads((folder / _ORDER).read_bytes()))
            except (OSError, ValueError, TypeError):
                shutil.rmtree(folder, ignore_errors=True)  # Its upload never finished.
            else:
                self._jobs[folder.name] = Job(folder.name), order
                self.start(folder.name)

    def stop(self) -> None:
        self._stop.set()
        self._worker.shutdown(cancel_futures=True)

    def all(self) -> list[Job]:
        return [job for job, _ in reversed([*self._jobs.values()])]

    def get(self, key: str) -> Job:
        if key not in self._jobs:
            raise NotFound("There is no such import.")
        return self._jobs[key][0]

    def open(self, order: Order) -> Job:
        job = Job(secrets.token_hex(8))
        (self._folder / job.id / _FILES).mkdir(parents=True)
        with self._lock:
            for old in [other for other in self.all() if other.state in ("done", "failed")][_JOBS_KEPT:]:
                del self._jobs[old.id]
            self._jobs[job.id] = job, order
        return job

    def _receiving(self, key: str) -> Job:
        if (job := self.get(key)).state != "receiving":
            raise EntrepError("That import has already started.")
        return job

    def place_for(self, key: str, name: str) -> Path:
        """Return where an uploaded file goes. Its folders are kept, since they and its name carry facts."""
        parts = [_UNSAFE.sub("_", normalize_text(part)) for part in re.split(r"[/\\]", name)]
        parts = [part for part in parts if part.strip(". ")]
        if not 0 < len(parts) <= _MAX_DEPTH or max(len(part.encode()) for part in parts) > _MAX_NAME_BYTES:
            limits = f"at most {_MAX_NAME_BYTES} bytes, in at most {_MAX_DEPTH} folders"
            raise EntrepError(f"A file needs a name of {limits}.")
        return self._folder.joinpath(self._receiving(key).id, _FILES, *parts)

    def cancel(self, key: str) -> None:
        with self._lock:
            del self._jobs[self._receiving(key).id]
        shutil.rmtree(self._folder / key, ignore_errors=True)

    def start(self, key: str) -> Job:
        with self._lock:
            job, order = self._receiving(key), self._jobs[key][1]
            write_atomically(self._folder / key / _ORDER, json.dumps(asdict(order)).encode())
            job.state = "waiting"
        self._worker.submit(self._run, job, order)
        return job

    def _on_progress(self, job: Job, done: int, total: int) -> None:
        job.done, job.total = done, total
        if self._stop.is_set():
            raise _Stopped

    def _add(self, job: Job, order: Order) -> None:
        source = Path(order.folder).expanduser() if order.folder else self._folder / job.id / _FILES
        scan = scan_source(source)
        check_not_empty(scan, source if order.folder else "The upload")
        patient = normalize_text(order.patient or "")
        listing = list_sources([scan], self._session.regions(), patient, order.patient_folders)
        importer = Importer(self._session, listing, copy=not order.folder)
        try:
            importer.run()
        finally:
            root = f"{scan.root}{os.sep}"
            skipped = [
                Skipped(Path(str(file.path).removeprefix(root)), file.cause.replace(root, ""))
                for file in importer.result.skipped
            ]
            job.result = replace(importer.result, skipped=skipped)

    def _run(self, job: Job, order: Order) -> None:
        job.state = "running"
        try:
            with silently(partial(self._on_progress, job)):
                self._add(job, order)
        except _Stopped:
            return
        except Exception as error:  # Nobody is waiting on this thread, so the job must say what happened.
            job.error = first_line(error)
        forget_archives()
        shutil.rmtree(self._folder / job.id, ignore_errors=True)
        job.state = "failed" if job.error else "done"

    def watch(self, folders: Sequence[Path], patient_folders: bool) -> None:
        """Each poll that adds or skips something shows as a finished import."""
        watcher = Watch(self._session, folders, patient_folders)

        def report(added: Added) -> None:
            if added.added or added.skipped:
                with self._lock:
                    self._jobs.pop("watched", None)
                    self._jobs["watched"] = Job("watched", "done", result=added), Order()

        def follow() -> None:
            _yield_to_searches()
            try:
                with suppress(_Stopped), silently(partial(self._on_progress, Job("watched"))):
                    watcher.follow(self._stop, report)
            except EntrepError as error:
                self._jobs["watched"] = Job("watched", "failed", error=str(error)), Order()
                note("error: watching has stopped. The import page says why.")

        threading.Thread(target=follow, daemon=True).start()
