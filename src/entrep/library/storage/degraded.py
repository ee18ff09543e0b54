"""Frames whose features were made from their thumbnails, since their originals were away."""

from entrep.library.storage.store import LibraryStore, feature_blobs
from entrep.model.engine import Engine, FrameFeatures


def degraded_count(store: LibraryStore) -> int:
    return int(store.value("SELECT count(*) FROM degraded"))


def repairable_frames(store: LibraryStore) -> list[int]:
    there = "SELECT 1 FROM files WHERE files.content = frames.content AND NOT missing"
    rows = store.rows(f"SELECT frame FROM degraded JOIN frames ON id = frame WHERE EXISTS ({there})")
    return [frame for (frame,) in rows]


def store_repair(
    store: LibraryStore, engine: Engine, frame: int, encoding: FrameFeatures, jpeg: bytes
) -> bool:
    """Return False for a frame that was repaired or removed meanwhile."""
    if not store.rows("DELETE FROM degraded WHERE frame = ? RETURNING frame", frame):
        return False
    store.run("INSERT OR REPLACE INTO features VALUES (?, ?, ?)", frame, *feature_blobs(encoding))
    store.run("INSERT OR REPLACE INTO thumbnails VALUES (?, ?)", frame, jpeg)
    store.write_vectors(engine, [frame], encoding.features[None], [encoding.flag])
    return True
