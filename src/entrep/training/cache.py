"""Keep encoders, features and checkpoints between runs. Deleting any of it only costs time."""

import os
import sqlite3
from collections.abc import Callable, Sequence
from contextlib import closing
from pathlib import Path

import numpy as np
import platformdirs

from entrep.core.atomic import write_atomically
from entrep.core.errors import EntrepError, first_line
from entrep.core.files import digest_of
from entrep.core.parallel import map_in_order
from entrep.core.progress import track

# Raise this when a change to decoding, preprocessing, training or exporting outdates what is cached.
CACHE_VERSION = 5


def cache_folder() -> Path:
    return Path(os.environ.get("ENTREP_CACHE") or platformdirs.user_cache_path("entrep"))


def checkpoint_path(key: str) -> Path:
    return cache_folder() / "checkpoints" / digest_of(key.encode())


def cached_graph(key: str, make: Callable[[], tuple[bytes, str]]) -> tuple[bytes, str]:
    """Return a graph and a line about it, calling `make` unless an intact pair is stored."""
    path = cache_folder() / "encoders" / digest_of(key.encode())
    if path.is_file():
        digest, _, stored = path.read_bytes().partition(b"\n")
        if digest == digest_of(stored).encode():
            info, _, graph = stored.partition(b"\n")
            return graph, info.decode()
    graph, line = make()
    stored = line.encode() + b"\n" + graph
    write_atomically(path, digest_of(stored).encode() + b"\n" + stored)
    return graph, line


def cached_vectors(
    encoder: str,
    digests: Sequence[str],
    start: Callable[[], Callable[[int], np.ndarray]],
    label: str,
    dtype: str = "<f4",
) -> np.ndarray:
    """Return a vector for each digest.

    If any is not stored, `start` is called once, for the function that computes one from its position.
    """
    path = cache_folder() / "features.sqlite"
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with closing(sqlite3.connect(path, timeout=60, isolation_level=None)) as db:
            db.executescript(
                "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;"
                "CREATE TABLE IF NOT EXISTS vectors (encoder, digest, vector, PRIMARY KEY (encoder, digest))"
            )
            query = "SELECT vector FROM vectors WHERE encoder = ? AND digest = ?"
            blobs = {d: row[0] for d in set(digests) if (row := db.execute(query, (encoder, d)).fetchone())}
            missing = {digest: index for index, digest in enumerate(digests) if digest not in blobs}
            computed = map_in_order(start(), missing.values()) if missing else ()
            for digest, vector in zip(missing, track(computed, len(missing), label), strict=True):
                blobs[digest] = blob = vector.astype(dtype).tobytes()
                db.execute("INSERT OR REPLACE INTO vectors VALUES (?, ?, ?)", (encoder, digest, blob))
    except (sqlite3.Error, OSError) as error:
        raise EntrepError(
            f"{path}: {first_line(error)}. Delete it, or set ENTREP_CACHE to another folder."
        ) from error
    return np.array([np.frombuffer(blobs[digest], dtype) for digest in digests])
