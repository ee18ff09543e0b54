"""A SQLite file with named migrations, safe to share between threads and processes."""

import sqlite3
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from entrep.core.errors import StorageError, first_line
from entrep.core.locks import claim_for_this_computer

# Applied in order, each once. Add to the end; never change one that has been released.
# A step is SQL, or a function for what SQL cannot say.
Migrations = Mapping[str, Sequence[str | Callable[[sqlite3.Connection], None]]]

_BUSY_TIMEOUT = 120


def now() -> str:
    """Return the time as it is stored: in UTC, and in a form that sorts as text."""
    return datetime.now(UTC).isoformat(timespec="milliseconds")


def copy_database(source: Path, target: Path) -> None:
    """Copy a consistent snapshot of a database, also while it is being written. Refuse a damaged one."""
    target.touch(source.stat().st_mode & 0o777)
    try:
        with closing(sqlite3.connect(source)) as db, closing(sqlite3.connect(target)) as copy:
            db.backup(copy)
            [verdict] = copy.execute("PRAGMA integrity_check(1)").fetchone()
    except sqlite3.Error as error:
        raise StorageError(f"{source}: cannot be copied: {first_line(error)}") from error
    if verdict != "ok":
        raise StorageError(f"{source}: is damaged, so it was not copied. Keep your earlier backups.")


class Database:
    """Each thread borrows a connection, so that reading never waits for writing."""

    def __init__(self, path: Path, migrations: Migrations) -> None:
        self.path, self._migrations = path.absolute(), migrations
        self._idle: list[sqlite3.Connection] = []
        self._borrowed = threading.local()
        self._writer = threading.RLock()
        self._claim = claim_for_this_computer(self.path.parent)
        try:
            self._migrate()
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        while self._idle:
            self._idle.pop().close()
        self._claim.close()

    def _connect(self) -> sqlite3.Connection:
        db = sqlite3.connect(self.path, _BUSY_TIMEOUT, isolation_level=None, check_same_thread=False)
        # What was committed survives a power cut, and what was deleted does not linger in the file.
        # On macOS, only `fullfsync` empties the drive's own cache.
        for pragma in ("foreign_keys = ON", "synchronous = FULL", "fullfsync = ON", "secure_delete = ON"):
            db.execute(f"PRAGMA {pragma}")
        return db

    @contextmanager
    def _connection(self) -> Iterator[sqlite3.Connection]:
        outer = getattr(self._borrowed, "db", None)
        try:
            try:
                self._borrowed.db = outer or self._idle.pop()
            except IndexError:
                self._borrowed.db = self._connect()
            try:
                yield self._borrowed.db
            finally:
                if outer is None:
                    self._idle.append(self._borrowed.db)
                    self._borrowed.db = None
        except sqlite3.Error as error:
            damaged = getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_CORRUPT
            advice = ". It is damaged: go on from a backup." if damaged else ""
            raise StorageError(f"{self.path}: {first_line(error)}{advice}") from error

    @contextmanager
    def _transaction(self, begin: str) -> Iterator[sqlite3.Connection]:
        with self._connection() as db:
            if db.in_transaction:
                yield db
                return
            with db:
                db.execute(begin)
                yield db

    def reading(self) -> AbstractContextManager[sqlite3.Connection]:
        """Every query in the block sees the same snapshot."""
        return self._transaction("BEGIN")

    @contextmanager
    def writing(self) -> Iterator[sqlite3.Connection]:
        """Run the block as one transaction. A nested block joins the outer transaction."""
        with self._writer, self._transaction("BEGIN IMMEDIATE") as db:
            yield db

    def rows(self, query: str, *values: object) -> list[Any]:
        # No row has a number past 64 bits, which SQLite would refuse to compare.
        parameters = [None if isinstance(v, int) and abs(v) >= 2**63 else v for v in values]
        with self._connection() as db:
            return db.execute(query, parameters).fetchall()

    def value(self, query: str, *values: object) -> Any:
        """Return the first row's first column, or None."""
        return next((row[0] for row in self.rows(query, *values)), None)

    def run(self, statement: str, *values: object) -> int:
        """Return the id of the row that was inserted, if one was."""
        with self.writing() as db:
            return db.execute(statement, values).lastrowid or 0

    def run_if_free(self, statement: str, *values: object) -> None:
        """For a write that only saves later work. It waits for nothing, and joins no open transaction."""
        with suppress(sqlite3.Error), closing(self._connect()) as db:
            db.executescript("PRAGMA busy_timeout = 0; PRAGMA synchronous = NORMAL")
            db.execute(statement, values)

    def truncate_log(self) -> bool:
        """Empty the write-ahead log, which still holds the old content of deleted pages.

        Return False if someone is using it. A checkpoint that waited for a reader would block every writer.
        """
        with self._connection() as db:
            db.execute("PRAGMA busy_timeout = 0")
            try:
                return not db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchall()[0][0]
            finally:
                db.execute(f"PRAGMA busy_timeout = {1000 * _BUSY_TIMEOUT}")

    def vacuum(self) -> None:
        """Write every page anew. `secure_delete` misses the stale copies that moving a row can leave."""
        with self._writer:
            self.rows("VACUUM")

    def _pending(self) -> list[str]:
        has_table = self.value("SELECT 1 FROM sqlite_master WHERE name = 'migrations'")
        applied = {name for (name,) in self.rows("SELECT name FROM migrations")} if has_table else set()
        if applied - self._migrations.keys():
            raise StorageError(f"{self.path}: is newer than this entrep. Upgrade entrep.")
        return [name for name in self._migrations if name not in applied]

    def _migrate(self) -> None:
        if not self._pending():
            return
        self.rows("PRAGMA journal_mode = WAL")
        with self.writing() as db:
            db.execute("CREATE TABLE IF NOT EXISTS migrations (name TEXT PRIMARY KEY)")
            for name in self._pending():
                for step in self._migrations[name]:
                    db.execute(step) if isinstance(step, str) else step(db)
                db.execute("INSERT INTO migrations VALUES (?)", (name,))
