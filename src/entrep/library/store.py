"""A library's SQLite database."""

import sqlite3
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from os import fsdecode, fsencode
from pathlib import Path

import numpy as np

from entrep.core.errors import EntrepError, first_line

DATABASE = "library.sqlite"

# Applied in order, each once. Add to the end; never change one that has been released.
MIGRATIONS: dict[str, tuple[str, ...]] = {
    "0001-frames": (
        "CREATE TABLE settings (name TEXT PRIMARY KEY, value TEXT NOT NULL)",
        """CREATE TABLE frames (
            id INTEGER PRIMARY KEY AUTOINCREMENT, digest TEXT NOT NULL UNIQUE, flag TEXT,
            features BLOB NOT NULL, image_vector BLOB NOT NULL, text_vector BLOB
        )""",
        # Paths are bytes, since a file system does not promise valid Unicode.
        """CREATE TABLE files (
            path BLOB PRIMARY KEY, version TEXT NOT NULL, frame INTEGER NOT NULL REFERENCES frames
        )""",
        "CREATE INDEX files_by_frame ON files (frame)",
    ),
}


@dataclass(frozen=True)
class Frame:
    flag: str | None
    features: np.ndarray
    image_vector: np.ndarray
    text_vector: np.ndarray | None


@dataclass(frozen=True)
class File:
    """`frame` is None where the library already holds this content."""

    path: Path
    version: str
    digest: str
    frame: Frame | None


def _blob(vector: np.ndarray | None) -> bytes | None:
    return None if vector is None else vector.astype("<f4").tobytes()


class Store:
    """Safe to share between threads."""

    def __init__(self, folder: Path) -> None:
        self._path = folder / DATABASE
        self._lock = threading.RLock()
        with self._guarded():
            self._db = sqlite3.connect(self._path, timeout=30, isolation_level=None, check_same_thread=False)
            try:
                self._migrate()
                self._db.execute("PRAGMA journal_mode = WAL")
                self._db.execute("PRAGMA foreign_keys = ON")
            except BaseException:
                self._db.close()
                raise

    def close(self) -> None:
        self._db.close()

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        try:
            with self._lock:
                yield
        except sqlite3.Error as error:
            raise EntrepError(f"{self._path}: {first_line(error)}") from error

    @contextmanager
    def _writing(self) -> Iterator[sqlite3.Connection]:
        with self._guarded(), self._db:
            self._db.execute("BEGIN IMMEDIATE")
            yield self._db

    def _rows(self, query: str, *values: object) -> list[tuple]:
        with self._guarded():
            return self._db.execute(query, values).fetchall()

    def _pending(self) -> list[str]:
        started = self._rows("SELECT 1 FROM sqlite_master WHERE name = 'migrations'")
        done = {name for (name,) in self._rows("SELECT name FROM migrations")} if started else set()
        if done - MIGRATIONS.keys():
            raise EntrepError(f"{self._path.parent}: the library is newer than this entrep. Upgrade entrep.")
        return [name for name in MIGRATIONS if name not in done]

    def _migrate(self) -> None:
        if not self._pending():
            return
        with self._writing() as db:
            db.execute("CREATE TABLE IF NOT EXISTS migrations (name TEXT PRIMARY KEY)")
            for name in self._pending():
                for statement in MIGRATIONS[name]:
                    db.execute(statement)
                db.execute("INSERT INTO migrations VALUES (?)", (name,))

    def setting(self, name: str) -> str | None:
        return next(
            (value for (value,) in self._rows("SELECT value FROM settings WHERE name = ?", name)), None
        )

    def set(self, name: str, value: str) -> None:
        with self._writing() as db:
            db.execute("INSERT OR REPLACE INTO settings VALUES (?, ?)", (name, value))

    def revision(self) -> tuple[int, int]:
        """Changes whenever this connection or another one writes."""
        return self._rows("PRAGMA data_version")[0][0], self._db.total_changes

    def count(self) -> int:
        return self._rows("SELECT count(DISTINCT frame) FROM files")[0][0]

    def has_file(self, path: Path, version: str) -> bool:
        return bool(self._rows("SELECT 1 FROM files WHERE path = ? AND version = ?", fsencode(path), version))

    def frame_id(self, digest: str) -> int | None:
        return next((key for (key,) in self._rows("SELECT id FROM frames WHERE digest = ?", digest)), None)

    def add(self, files: Sequence[File]) -> int:
        """Store the files in one transaction. Return how many frames were new."""
        new = 0
        with self._writing() as db:
            for file in files:
                if (frame := file.frame) and self.frame_id(file.digest) is None:
                    vectors = map(_blob, (frame.features, frame.image_vector, frame.text_vector))
                    db.execute(
                        "INSERT INTO frames (digest, flag, features, image_vector, text_vector)"
                        " VALUES (?, ?, ?, ?, ?)",
                        (file.digest, frame.flag, *vectors),
                    )
                    new += 1
                db.execute(
                    "INSERT OR REPLACE INTO files VALUES (?, ?, ?)",
                    (fsencode(file.path), file.version, self.frame_id(file.digest)),
                )
        return new

    def vectors(self, space: str) -> tuple[list[int], list[str], np.ndarray]:
        """Return ids, digests and vectors. A frame whose only file was overwritten is left out."""
        column = {"image": "image_vector", "text": "text_vector"}[space]
        rows = self._rows(f"SELECT id, digest, {column} FROM frames WHERE id IN (SELECT frame FROM files)")
        vectors = np.frombuffer(b"".join(row[2] for row in rows), "<f4").reshape(len(rows), -1 if rows else 0)
        return [row[0] for row in rows], [row[1] for row in rows], vectors

    def frame(self, key: int) -> tuple[list[tuple[Path, str]], np.ndarray, str | None]:
        """Return a frame's files with their versions, its features and its flag."""
        files = self._rows("SELECT path, version FROM files WHERE frame = ? ORDER BY path", key)
        [(features, flag)] = self._rows("SELECT features, flag FROM frames WHERE id = ?", key)
        return (
            [(Path(fsdecode(path)), version) for path, version in files],
            np.frombuffer(features, "<f4"),
            flag,
        )
