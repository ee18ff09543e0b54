"""A rebuild's new features. They are staged, so that the library answers as before until all are there."""

from entrep.library.storage.degraded import degraded_count
from entrep.library.storage.store import LibraryStore, feature_blobs
from entrep.model.engine import Engine, FrameFeatures


def unstaged_frames(store: LibraryStore, model: str) -> list[int]:
    store.run("DELETE FROM rebuilt WHERE model != ?", model)
    rows = store.rows("SELECT id FROM frames WHERE id NOT IN (SELECT frame FROM rebuilt) ORDER BY id")
    return [frame for (frame,) in rows]


def stage(store: LibraryStore, model: str, frame: int, encoding: FrameFeatures, jpeg: bytes | None) -> None:
    query = "INSERT OR REPLACE INTO rebuilt SELECT id, ?, ?, ?, ?, ? FROM frames WHERE id = ?"
    store.run(query, model, encoding.flag, *feature_blobs(encoding), jpeg, frame)


def stage_stored(store: LibraryStore, engine: Engine, frame: int) -> bool:
    """Keep a frame's features, if this model made them and they are whole."""
    query = """INSERT OR REPLACE INTO rebuilt SELECT frame, ?1, flag, features, patches, NULL
        FROM features LEFT JOIN vectors USING (frame) WHERE frame = ?2 AND length(features) = ?3
        AND ?1 = (SELECT value FROM settings WHERE name = 'model') RETURNING frame"""
    with store.writing():
        return bool(store.rows(query, engine.manifest.fingerprint, frame, 4 * engine.feature_width))


def switch_to_staged(store: LibraryStore, engine: Engine) -> int:
    """Return how many frames are encoded from their thumbnails, since their originals are missing."""
    store.run("DELETE FROM degraded WHERE frame IN (SELECT frame FROM rebuilt WHERE jpeg IS NOT NULL)")
    store.run(
        "INSERT OR IGNORE INTO degraded SELECT frame FROM rebuilt LEFT JOIN features AS old USING (frame)"
        " WHERE jpeg IS NULL AND old.features IS NOT rebuilt.features"
    )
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
    return degraded_count(store)
