"""Tell work in progress from what a killed process left behind.

Whatever writes files that no row names yet holds the library's work lock, which is shared. While someone
holds it exclusively, each such file is a leftover.
"""

import secrets
import sqlite3
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from os import fsencode
from pathlib import Path

from entrep.core.locks import LOCKS, exclusive_lock, shared_lock
from entrep.library.storage.layout import OUTGOING, TARGETS
from entrep.library.storage.store import LibraryStore

_WORK_LOCK = Path(LOCKS, "work")


def working(store: LibraryStore) -> AbstractContextManager[object]:
    return closing(shared_lock(store.folder / _WORK_LOCK))


def hold_off_work(store: LibraryStore) -> sqlite3.Connection | None:
    """Return None while there is work in progress. Otherwise new work waits until the result is closed."""
    return exclusive_lock(store.folder / _WORK_LOCK)


@contextmanager
def writing_copy(store: LibraryStore, target: Path) -> Iterator[None]:
    """Record where an export or a backup goes, so that its hidden, partial copy is found after a kill."""
    record = store.folder / TARGETS / secrets.token_hex(8)
    with working(store):
        if not target.resolve().is_relative_to((store.folder / OUTGOING).resolve()):
            with suppress(OSError):  # A library on a full disk needs its backup most.
                record.parent.mkdir(exist_ok=True)
                record.write_bytes(fsencode(target.resolve()))
        try:
            yield
        finally:
            record.unlink(missing_ok=True)
