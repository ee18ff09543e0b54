"""A library's SQLite database."""

import sqlite3
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from os import fsdecode, fsencode
from pathlib import Path

import numpy as np

from entrep.core.errors import EntrepError, first_line
from entrep.core.names import tidy
from entrep.runtime.gallery import Vectors

DATABASE = "library.sqlite"
_IMPORTED = "import"

# Applied in order, each once. Add to the end; never change one that has been released.
MIGRATIONS: dict[str, tuple[str, ...]] = {
    "0001-frames": (
        "CREATE TABLE settings (name TEXT PRIMARY KEY, value TEXT NOT NULL)",
        """CREATE TABLE frames (
            id INTEGER PRIMARY KEY AUTOINCREMENT, digest TEXT NOT NULL UNIQUE, flag TEXT,
            features BLOB NOT NULL, image_vector BLOB NOT NULL, text_vector BLOB NOT NULL,
            evidence BLOB NOT NULL
        )""",
        # Paths are bytes, since a file system does not promise valid Unicode.
        """CREATE TABLE files (
            path BLOB PRIMARY KEY, version TEXT NOT NULL, frame INTEGER NOT NULL REFERENCES frames
        )""",
        "CREATE INDEX files_by_frame ON files (frame)",
        # Apart from the frames, so that loading their vectors does not wade through these.
        "CREATE TABLE patches (frame INTEGER PRIMARY KEY REFERENCES frames, patches BLOB NOT NULL)",
        """CREATE TABLE facts (
            frame INTEGER NOT NULL REFERENCES frames, name TEXT NOT NULL, value TEXT NOT NULL,
            source TEXT NOT NULL, PRIMARY KEY (frame, name, source)
        ) WITHOUT ROWID""",
    ),
}


@dataclass(frozen=True)
class Frame:
    flag: str | None
    features: np.ndarray
    vectors: Vectors
    patches: np.ndarray | None


@dataclass(frozen=True)
class File:
    """`frame` is None where the library already holds this content."""

    path: Path
    version: str
    digest: str
    frame: Frame | None


def _blob(vector: np.ndarray) -> bytes:
    return vector.astype("<f4").tobytes()


def _matrix(blobs: Sequence[bytes]) -> np.ndarray:
    return np.frombuffer(b"".join(blobs), "<f4").reshape(len(blobs), len(blobs[0]) // 4 if blobs else 0)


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
                    vectors = map(_blob, (frame.features, *vars(frame.vectors).values()))
                    key = db.execute(
                        "INSERT INTO frames (digest, flag, features, image_vector, text_vector, evidence)"
                        " VALUES (?, ?, ?, ?, ?, ?)",
                        (file.digest, frame.flag, *vectors),
                    ).lastrowid
                    if frame.patches is not None:
                        db.execute("INSERT INTO patches VALUES (?, ?)", (key, frame.patches.tobytes()))
                    new += 1
                db.execute(
                    "INSERT OR REPLACE INTO files VALUES (?, ?, ?)",
                    (fsencode(file.path), file.version, self.frame_id(file.digest)),
                )
        return new

    def import_facts(self, files: Sequence[tuple[Path, Mapping[str, str]]]) -> None:
        """A newer value replaces an older one. A value that is no longer given is kept."""
        with self._writing() as db:
            db.executemany(
                "INSERT INTO facts SELECT frame, ?, ?, ? FROM files WHERE path = ?"
                " ON CONFLICT DO UPDATE SET value = excluded.value WHERE value != excluded.value",
                (
                    (name, tidy(value), _IMPORTED, fsencode(path))
                    for path, own in files
                    for name, value in own.items()
                ),
            )

    def facts(self) -> dict[int, dict[str, str]]:
        found: dict[int, dict[str, str]] = {}
        for key, name, value in self._rows("SELECT frame, name, value FROM facts"):
            found.setdefault(key, {})[name] = value
        return found

    def vectors(self) -> tuple[list[int], Vectors, np.ndarray]:
        """Return ids, vectors and flags, by digest. A frame whose only file was overwritten is left out."""
        rows = self._rows(
            "SELECT id, flag, image_vector, text_vector, evidence FROM frames"
            " WHERE id IN (SELECT frame FROM files) ORDER BY digest"
        )
        vectors = Vectors(*(_matrix([row[column] for row in rows]) for column in (2, 3, 4)))
        return [row[0] for row in rows], vectors, np.array([row[1] is not None for row in rows], bool)

    def patches(self, key: int) -> np.ndarray:
        return np.frombuffer(self._rows("SELECT patches FROM patches WHERE frame = ?", key)[0][0], np.int8)

    def frame(self, key: int) -> tuple[list[tuple[Path, str]], np.ndarray, str | None]:
        """Return a frame's files with their versions, its features and its flag."""
        files = self._rows("SELECT path, version FROM files WHERE frame = ? ORDER BY path", key)
        [(features, flag)] = self._rows("SELECT features, flag FROM frames WHERE id = ?", key)
        return (
            [(Path(fsdecode(path)), version) for path, version in files],
            np.frombuffer(features, "<f4"),
            flag,
        )
