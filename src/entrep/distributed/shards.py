"""Parquet shards: what a model made of some files, a row a frame. They outlast a stopped run."""

import json
import threading
from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache
from os import fsencode
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from entrep.core.atomic import write_atomically
from entrep.core.errors import EntrepError, UnreadableFile
from entrep.core.files import digest_of, version_of
from entrep.library.service import EncodedFile, EncodedFrame, content_digest, encode_file, feature_blobs
from entrep.model.engine import Engine, FrameFeatures

FORMAT = 2
_TEXTS = ("version", "digest", "error", "tags", "spans", "flag", "notes")
_SCHEMA = pa.schema(
    {name: pa.binary() for name in ("path", "features", "patches", "thumbnail")}
    | {name: pa.string() for name in _TEXTS}
    | {"time": pa.float64(), "duration": pa.float64()}
)


def _rows(engine: Engine, path: Path) -> list[dict[str, Any]]:
    file: dict[str, Any] = {"path": fsencode(path)}
    try:
        file["version"] = version_of(path)
        file["digest"], encoded = content_digest(path), encode_file(engine, path, threading.Event())
    except UnreadableFile as error:
        return [file | {"error": error.cause}]
    file |= {"tags": json.dumps(encoded.tags), "duration": encoded.duration}
    file["notes"] = json.dumps(encoded.notes)
    rows = []
    for frame in encoded.frames:
        features, patches = feature_blobs(frame.encoding)
        row = file | {"features": features, "patches": patches, "flag": frame.encoding.flag}
        row |= {"thumbnail": frame.thumbnail, "time": frame.time, "spans": json.dumps(frame.spans)}
        rows.append(row)
    return rows


def shard_bytes(engine: Engine, paths: Iterable[Path]) -> bytes:
    schema = _SCHEMA.with_metadata({"format": str(FORMAT), "model": engine.manifest.fingerprint})
    content = pa.BufferOutputStream()
    rows = [row for path in paths for row in _rows(engine, path)]
    pq.write_table(pa.Table.from_pylist(rows, schema), content)
    return bytes(content.getvalue())


def _frame(row: dict[str, Any]) -> EncodedFrame:
    patches = row["patches"] and np.frombuffer(row["patches"], np.int8)
    encoding = FrameFeatures(row["digest"], np.frombuffer(row["features"], "<f4"), row["flag"], patches)
    return EncodedFrame(encoding, row["thumbnail"], row["time"], json.loads(row["spans"]))


def _notes(row: dict[str, Any]) -> list[str]:
    """Format 1 has only a flag for a damaged video."""
    if "notes" in row:
        return json.loads(row["notes"])
    return ["parts of the video are damaged. The rest was added."] if row["damaged"] else []


class Shards:
    """One model's shards in a folder. A file counts as done only in the version that was read."""

    def __init__(self, folder: Path, engine: Engine) -> None:
        self._folder, self._model = folder, engine.manifest.fingerprint
        self._shard_of: dict[tuple[bytes, str | None], Path] = {}
        self._read = lru_cache(maxsize=4)(self._by_file)
        for shard in sorted(folder.glob(f"{self._model}-*.parquet")):
            with suppress(pa.ArrowException):  # A damaged shard's files are simply done again.
                self._register(shard, fresh=False)

    def _register(self, shard: Path, fresh: bool) -> None:
        """A file that could not be read in an earlier run is tried again."""
        if int((pq.read_schema(shard).metadata or {}).get(b"format", FORMAT)) > FORMAT:
            raise EntrepError(f"{shard}: is newer than this entrep. Upgrade entrep.")
        for row in pq.read_table(shard, columns=["path", "version", "error"]).to_pylist():
            if fresh or not row["error"]:
                self._shard_of[row["path"], row["version"]] = shard

    def _by_file(self, shard: Path) -> dict[bytes, list[dict[str, Any]]]:
        files: dict[bytes, list[dict[str, Any]]] = {}
        for row in pq.read_table(shard).to_pylist():
            files.setdefault(row["path"], []).append(row)
        return files

    def holds(self, path: Path) -> bool:
        with suppress(UnreadableFile):
            return (fsencode(path), version_of(path)) in self._shard_of
        return False

    def add(self, content: bytes) -> None:
        write_atomically(shard := self._folder / f"{self._model}-{digest_of(content)[:16]}.parquet", content)
        self._register(shard, fresh=True)

    def encoded(self, path: Path) -> tuple[str, EncodedFile]:
        """Return the file's digest and its frames."""
        if (shard := self._shard_of.get((fsencode(path), version_of(path)))) is None:
            cause = "the cluster saw another file there, or none. Every machine needs it at the same path."
            raise UnreadableFile(path, cause)
        first, *_ = rows = self._read(shard)[fsencode(path)]
        if first["error"]:
            raise UnreadableFile(path, first["error"])
        frames, tags = [*map(_frame, rows)], json.loads(first["tags"])
        return first["digest"], EncodedFile(frames, tags, first["duration"], _notes(first))

    def clear(self) -> None:
        for shard in self._folder.glob("*.parquet"):
            shard.unlink()
        with suppress(OSError):
            self._folder.rmdir()
