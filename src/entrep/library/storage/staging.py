"""A rebuild's new features. They are staged, so that the library answers as before until all are there."""

from entrep.library.storage.store import LibraryStore, feature_blobs
from entrep.model.engine import Engine, FrameFeatures


def unstaged_frames(store: LibraryStore, model: str) -> list[int]:
    store.run("DELETE FROM rebuilt WHERE model != ?", model)
    rows = store.rows("SELECT id FROM frames WHERE id NOT IN (SELECT frame FROM rebuilt) ORDER BY id")
    return [frame for (frame,) in rows]


def stage(store: LibraryStore, model: str, frame: int, encoding: FrameFeatures, jpeg: bytes | None) -> None:
    query = "INSERT OR REPLACE INTO rebuilt SELECT id, ?, ?, ?, ?, ? FROM frames WHERE id = ?"
    store.run(query, model, encoding.flag, *feature_blobs(encoding), jpeg, frame)


def switch_to_staged(store: LibraryStore, engine: Engine) -> int:
    """Return how many frames got no new thumbnail, since their originals are missing."""
    without_original = store.value("SELECT count(*) FROM rebuilt WHERE jpeg IS NULL")
    store.run("INSERT OR REPLACE INTO features SELECT frame, features, patches FROM rebuilt")
    store.run("INSERT OR REPLACE INTO thumbnails SELECT frame, jpeg FROM rebuilt WHERE jpeg IS NOT NULL")
    store.run("INSERT OR REPLACE INTO vectors SELECT frame, flag, x'', x'', x'' FROM rebuilt")
    store.run("DELETE FROM rebuilt")
    store.run("DELETE FROM lessons WHERE model != ?", engine.manifest.fingerprint)
    store.set("model", engine.manifest.fingerprint)
    store.set("lesson", 0)
    store.advance("rebuilds")
    store.refresh(store.ids().tolist())
    store.recompute_vectors(engine)
    return int(without_original)
