"""Check a library's database, model, indexes, originals and folders."""

from collections import Counter
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path

from entrep.library.ingest.repair import repair
from entrep.library.maintenance.leftovers import delete, find_leftovers, other_files
from entrep.library.maintenance.remove import PATIENCE, finish_removals, unfinished_message
from entrep.library.session import LibrarySession
from entrep.library.storage.degraded import degraded_count
from entrep.library.storage.index_files import damaged_indexes
from entrep.library.storage.integrity import find_problems
from entrep.library.storage.layout import TARGETS
from entrep.library.storage.originals import look_for_files, missing_frames
from entrep.library.storage.store import LibraryStore
from entrep.library.storage.work import hold_off_work

_NOT_SEARCHED = "An import, export or backup is running, so leftovers were not looked for."


@dataclass(frozen=True)
class Checked:
    """`missing` counts frames whose originals are not where they were. That is not damage.

    `problems` lists all that is wrong, and `damaged` says that the database or the model is among it.
    `leftovers` counts the files and folders that cleaning would delete.
    """

    frames: int
    missing: int
    problems: list[str]
    damaged: bool = False
    leftovers: int = 0
    notes: list[str] = field(default_factory=list)


def _place(store: LibraryStore, path: Path) -> str:
    if path.parent == store.folder or not path.is_relative_to(store.folder):
        return str(path.parent)
    return str(store.folder / path.relative_to(store.folder).parts[0])


def _leftovers(store: LibraryStore, clean: bool, problems: list[str], notes: list[str]) -> int:
    if (lock := hold_off_work(store)) is None:
        notes.append(_NOT_SEARCHED)
        return 0
    with closing(lock):
        if clean:
            problems += dict.fromkeys(delete([*find_leftovers(store), *damaged_indexes(store)]))
        found = [path for path in find_leftovers(store) if path.parent != store.folder / TARGETS]
        indexes = damaged_indexes(store)
    for place, count in Counter(_place(store, path) for path in found).items():
        problems.append(f"Leftovers that nothing refers to, in {place}: {count}")
    if indexes:
        problems.append(f"Damaged index files: {len(indexes)}")
    return len(found) + len(indexes)


def check(session: LibrarySession, clean: bool = False) -> Checked:
    """It also finishes removals, marks which originals are missing, and repairs frames whose are back."""
    store = session.store
    with store.reading():
        problems = list(find_problems(store, session.engine))
    damaged, notes = bool(problems), list[str]()
    look_for_files(store)
    leftovers = 0
    if not damaged:  # Damaged rows cannot be trusted to say which files are needed.
        if causes := finish_removals(store, PATIENCE)[0]:
            problems.append(unfinished_message(causes))
        leftovers = _leftovers(store, clean, problems, notes)
        if clean:
            store.vacuum()
            if not store.truncate_log():
                notes.append("The database is in use, so its log was not emptied. Clean the library again.")
        if repaired := repair(session):
            notes.append(f"Frames encoded again, since their originals are back: {repaired}")
        if degraded := degraded_count(store):
            notes.append(f"Frames encoded from their thumbnails, until their originals are back: {degraded}")
    if others := other_files(store):
        notes.append(f"In the library's folder, but no part of it: {', '.join(others)}")
    return Checked(store.count(), missing_frames(store), problems, damaged, leftovers, notes)
