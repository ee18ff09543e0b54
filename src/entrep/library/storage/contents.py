"""Contents: each distinct file, by its digest, with the frames that were made of it."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import groupby, islice

import numpy as np

from entrep.core.errors import NotFound
from entrep.library.storage.issuers import qualify_patient
from entrep.library.storage.store import TAGS, Facts, Frame, LibraryStore, feature_blobs, no_frame
from entrep.model.engine import Engine, FrameFeatures

# Few enough that the heads round a frame as they would alone.
_VECTORS_AT_ONCE = 64


@dataclass(frozen=True)
class EncodedFrame:
    encoding: FrameFeatures
    thumbnail: bytes
    time: float | None = None
    spans: list[tuple[float, float]] | None = None


@dataclass(frozen=True)
class EncodedFile:
    """`notes` say what was left out or may be off, such as a video's damaged parts."""

    frames: list[EncodedFrame]
    tags: Facts = field(default_factory=dict)
    duration: float | None = None
    notes: list[str] = field(default_factory=list)


def content_id(store: LibraryStore, digest: str) -> int | None:
    return store.value("SELECT id FROM contents WHERE digest = ?", digest)


def was_removed(store: LibraryStore, digest: str) -> bool:
    return bool(store.value("SELECT 1 FROM removed WHERE digest = ?", digest))


def insert_content(
    store: LibraryStore, digest: str, file: EncodedFile
) -> tuple[int, dict[int, FrameFeatures]]:
    """Return the content's id and its frames, which must go to `insert_vectors` in the same transaction."""
    store.run("DELETE FROM removed WHERE digest = ?", digest)
    content = store.run("INSERT INTO contents (digest, duration) VALUES (?, ?)", digest, file.duration)
    new = {}
    for frame in file.frames:
        values = content, frame.time, frame.spans and json.dumps(frame.spans)
        key = store.run("INSERT INTO frames (content, time, spans) VALUES (?, ?, ?)", *values)
        store.run("INSERT INTO features VALUES (?, ?, ?)", key, *feature_blobs(frame.encoding))
        store.run("INSERT INTO thumbnails VALUES (?, ?)", key, frame.thumbnail)
        new[key] = frame.encoding
    store.import_facts(content, {TAGS: qualify_patient(store, file.tags)})
    return content, new


def insert_vectors(store: LibraryStore, engine: Engine, new: Mapping[int, FrameFeatures]) -> None:
    """The heads take half as long a frame in batches."""
    items = iter(new.items())
    while batch := dict(islice(items, _VECTORS_AT_ONCE)):
        features = np.array([encoding.features for encoding in batch.values()])
        store.write_vectors(engine, [*batch], features, [encoding.flag for encoding in batch.values()])


def times_by_content(store: LibraryStore, frames: Sequence[int]) -> Iterator[tuple[int, dict[int, float]]]:
    """Yield each content with the times of these of its frames, by id and earliest first. A still's is 0."""
    query = """SELECT content, id, coalesce(time, 0) FROM frames
        WHERE id IN (SELECT value FROM json_each(?)) ORDER BY content, time"""
    for content, rows in groupby(store.rows(query, json.dumps(frames)), lambda row: row[0]):
        yield content, {frame: time for _, frame, time in rows}


def delete_frame(store: LibraryStore, frame: Frame) -> None:
    """A content goes with its last frame, and its digest is remembered as removed."""
    emptied = "id = ? AND NOT EXISTS (SELECT 1 FROM frames WHERE content = contents.id)"
    store.run("DELETE FROM frames WHERE id = ?", frame.id)
    store.run(f"INSERT OR IGNORE INTO removed SELECT digest FROM contents WHERE {emptied}", frame.content)
    store.run(f"DELETE FROM contents WHERE {emptied}", frame.content)


def stored_thumbnail(store: LibraryStore, frame: int) -> bytes:
    """It is empty where a damaged library has lost it."""
    query = "SELECT jpeg FROM frames LEFT JOIN thumbnails ON frame = id WHERE id = ?"
    for (jpeg,) in store.rows(query, frame):
        return bytes(jpeg or b"")
    raise no_frame(frame)


def video_of(store: LibraryStore, video: int) -> tuple[str, float]:
    """Return its digest and its duration."""
    query = "SELECT digest, duration FROM contents WHERE id = ? AND duration IS NOT NULL"
    for digest, duration in store.rows(query, video):
        return digest, duration
    raise NotFound(f"The library has no video {video}.")
