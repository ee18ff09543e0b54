"""Locks between threads, processes and computers. The system releases one when its holder dies.

Each is SQLite's lock on an empty file, which is the same on every system and needs no room on the disk.
"""

import socket
import sqlite3
from pathlib import Path
from urllib.parse import quote, unquote

from entrep.core.errors import StorageError, first_line

LOCKS = "locks"
_SHARED_TIMEOUT = 120
# Long enough to outlast another process that only tests the same lock.
_PROBE_TIMEOUT = 0.5


def _lock(path: Path, timeout: float, *statements: str) -> sqlite3.Connection | None:
    db = None
    try:
        path.parent.mkdir(exist_ok=True)
        db = sqlite3.connect(path, timeout, isolation_level=None, check_same_thread=False)
        for statement in statements:
            db.execute(statement).fetchall()
    except (OSError, sqlite3.Error) as error:
        if db:
            db.close()
        if getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_BUSY:
            return None
        raise StorageError(f"{path.parent.parent}: cannot be locked: {first_line(error)}") from error
    return db


def shared_lock(path: Path) -> sqlite3.Connection:
    """Wait while someone holds the lock exclusively. Closing the result releases it."""
    if lock := _lock(path, _SHARED_TIMEOUT, "BEGIN", "SELECT 1 FROM sqlite_master"):
        return lock
    raise StorageError(f"{path.parent.parent}: is busy. Try again.")


def exclusive_lock(path: Path, timeout: float = 0) -> sqlite3.Connection | None:
    """Return None if anyone else holds the lock."""
    return _lock(path, timeout, "PRAGMA journal_mode = OFF", "BEGIN EXCLUSIVE")


def claim_for_this_computer(folder: Path) -> sqlite3.Connection:
    """Refuse a folder that another computer has open. WAL shares memory, which two computers cannot.

    Each computer holds a lock of its own name. The file that a crashed one leaves is not locked.
    """
    own = folder / LOCKS / f"{quote(socket.gethostname().lower(), safe='')}.computer"
    claim = shared_lock(own)
    try:
        for other in set(own.parent.glob("*.computer")) - {own}:
            if (probe := exclusive_lock(other, _PROBE_TIMEOUT)) is None:
                raise StorageError(
                    f'{folder}: is in use on the computer "{unquote(other.stem)}", and opening it here too '
                    "would damage it. Close it there, or serve it there and use a browser here."
                )
            probe.close()
    except BaseException:
        claim.close()
        raise
    return claim
