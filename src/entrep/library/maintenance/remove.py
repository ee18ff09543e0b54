"""Remove frames for good, with every copy that the library made of them.

One transaction deletes the rows and records the removal. The record stays until no copy is left, so a
removal that was killed or held up is finished when the library is next opened or checked.
"""

import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing
from typing import Self, TypeVar

from entrep.core.errors import EntrepError, StorageError, first_line
from entrep.core.names import name_key
from entrep.core.progress import note
from entrep.library.maintenance.leftovers import copies, delete, find_leftovers
from entrep.library.maintenance.removal_scope import scope_of
from entrep.library.maintenance.unfinished_uploads import prune_uploads
from entrep.library.query.cache_files import is_current
from entrep.library.storage import removals
from entrep.library.storage.changes import log
from entrep.library.storage.contents import content_id, delete_frame, was_removed
from entrep.library.storage.imports import forget_patients
from entrep.library.storage.index_files import forget
from entrep.library.storage.layout import SHARDS
from entrep.library.storage.originals import file_names
from entrep.library.storage.patients import find_patient
from entrep.library.storage.store import REMOVAL, LibraryStore
from entrep.library.storage.work import hold_off_work

T = TypeVar("T")
# How many seconds a removal waits for searches and other work to end.
PATIENCE = 3.0
_POLL_SECONDS = 0.02
# Writers wait while the database is rewritten, so a larger one is rewritten only on request.
_MAX_VACUUM_BYTES = 256 * 2**20

_BEING_READ = "The database is in use, so its log still holds the old data."
_WORK_IN_PROGRESS = "An import, export or backup is running, and may hold copies."
_VIDEO_STAYS = "The video still plays the moment of a removed frame. Remove the whole video to be rid of it."
_REPORT_STAYS = "A signed report of patient {} still shows a removed frame. It goes when they are removed."
_UPLOAD_PRUNED = "An unfinished upload may have held the same patient, so it lost files or was discarded."
_NOT_REWRITTEN = "This database is large, and may keep scraps in unused space. Clean the library to clear it."


class Removed(int):
    """How many frames were removed. `notes` is what else the user should know."""

    notes: list[str]

    def __new__(cls, count: int, notes: Sequence[str] = ()) -> Self:
        removed = super().__new__(cls, count)
        removed.notes = [*notes]
        return removed

    def body(self) -> dict[str, object]:
        return {"removed": int(self), **({"notes": self.notes} if self.notes else {})}


class UnfinishedRemoval(EntrepError):
    """The frames are out of every search, but some of their data is still on the disk."""

    def __init__(self, removed: Removed, causes: list[str]) -> None:
        super().__init__(removed, causes)
        self.removed, self.causes = removed, causes

    def __str__(self) -> str:
        return f"Frames removed: {self.removed:d}. {unfinished_message(self.causes)}"

    def body(self) -> dict[str, object]:
        return self.removed.body() | {"unfinished": self.causes}


def unfinished_message(causes: Sequence[str]) -> str:
    return f"A removal is not finished. {' '.join(causes)} Opening or checking the library tries again."


def _within(seconds: float, attempt: Callable[[], T]) -> T:
    deadline = time.monotonic() + seconds
    while not (result := attempt()) and time.monotonic() < deadline:
        time.sleep(_POLL_SECONDS)
    return result


def _finish(store: LibraryStore, patience: float, notes: list[str]) -> list[str]:
    if not (pending := removals.pending_removals(store)):
        return []
    causes = delete([path for path, digest in copies(store) if was_removed(store, digest)])
    causes += delete([store.folder / SHARDS])
    # A reader from before the removal could still write the frames to a file, so it must end first.
    if not _within(patience, store.truncate_log):
        causes.append(_BEING_READ)
    if (lock := _within(patience, lambda: hold_off_work(store))) is None:
        return [*causes, _WORK_IN_PROGRESS]
    with closing(lock):
        causes += delete(find_leftovers(store))
        causes += delete([path for path in forget(store) if not is_current(store, path)])
        pruned, failures = prune_uploads(store, {key for keys in pending.values() for key in keys})
    notes += [_UPLOAD_PRUNED] * bool(pruned)
    if causes or failures:
        return causes + failures
    for change in pending:
        removals.drop_patients(store, change)
    if store.path.stat().st_size <= _MAX_VACUUM_BYTES:
        store.vacuum()
    else:
        notes.append(_NOT_REWRITTEN)
    if not _within(patience, store.truncate_log):
        return [_BEING_READ]
    for change in pending:
        removals.close_removal(store, change)
    return []


def finish_removals(store: LibraryStore, patience: float = 0) -> tuple[list[str], list[str]]:
    """Return why they are still unfinished, if they are, and notes for the user."""
    notes: list[str] = []
    try:
        causes = _finish(store, patience, notes)
    except (StorageError, OSError) as error:
        causes = [f"The disk cannot be used: {first_line(error).rpartition(': ')[2]}."]
    for line in notes:
        note(line)
    return [*dict.fromkeys(causes)], notes


def resume_removals(store: LibraryStore) -> None:
    """For opening a library, which neither waits nor fails on their account."""
    if causes := finish_removals(store)[0]:
        note(unfinished_message(causes))


def remove(
    store: LibraryStore, frames: Iterable[int], patient: str | None = None, *, author: str | None
) -> Removed:
    """Take away the frames with their vectors, thumbnails, labels and paths. The user's own files stay."""
    with store.writing():
        scope = scope_of(store, frames, patient)
        gone, named = scope.frames, removals.ids_ever_given(store, [frame.id for frame in scope.frames])
        names = {frame.digest: file_names(store, frame.content) for frame in gone}
        removals.delete_conclusions(store, gone)
        for frame in gone:
            delete_frame(store, frame)
        kept = {digest for digest in names if content_id(store, digest)}
        if gone or scope.patients:
            removals.delete_patients(store, scope.patients)
            patients = {name_key(n) for n in (*named, *scope.patients.values()) if not find_patient(store, n)}
            forget_patients(store, patients, [n for digest in names.keys() - kept for n, _ in names[digest]])
            removals.record_removal(store, log(store, REMOVAL, author, {"frames": len(gone)}).id, patients)
            store.advance("epoch")
            store.advance("removals")
    causes, notes = finish_removals(store, PATIENCE)
    lines = [_VIDEO_STAYS] * bool(kept) + [*map(_REPORT_STAYS.format, sorted({*scope.kept_reports.values()}))]
    lines += [f"Signed reports that were removed too: {len(scope.reports)}"] * bool(scope.reports)
    if patient and len(scope.patients) > 1:
        lines.append(
            f"These IDs were one patient, and all were removed: {', '.join(scope.patients.values())}"
        )
    for line in lines:
        note(line)
        notes.append(line)
    removed = Removed(len(gone), notes)
    if causes:
        raise UnfinishedRemoval(removed, causes)
    return removed
