"""Encode a library's frames again, with its own model or another. Every label and record stays."""

import shutil
from dataclasses import dataclass

from entrep.core.parallel import map_in_order
from entrep.core.progress import track
from entrep.imaging.decode import decode
from entrep.library.changes import use_latest_lesson
from entrep.library.examine import look_at
from entrep.library.indexes import INDEXES
from entrep.library.originals import original_picture
from entrep.library.state import MODELS, State, copy_model
from entrep.library.store import Store, feature_blobs
from entrep.runtime.engine import Engine

_FRAMES_A_TRANSACTION = 64
_WAITING = "SELECT id FROM frames WHERE id NOT IN (SELECT frame FROM rebuilt) ORDER BY id"


@dataclass(frozen=True)
class Rebuilt:
    """`from_thumbnails` counts frames whose original is missing. `lesson_lost` calls for learning again."""

    frames: int
    from_thumbnails: int
    lesson_lost: bool


def _encode(store: Store, engine: Engine, ids: list[int]) -> None:
    def read(key: int) -> tuple[object, ...] | None:
        if not (frames := store.frames("frames.id = ?", key)):
            return None
        original = original_picture(store, frames[0])
        small = store.value("SELECT jpeg FROM thumbnails WHERE frame = ?", key) or b""
        source = f"Frame {key}, whose original is missing, has no usable thumbnail"
        reading, thumbnail = look_at(engine, original or decode(small, source))
        return reading.flag, *feature_blobs(reading), thumbnail if original else None, key

    batch = []
    insert = "INSERT OR REPLACE INTO rebuilt SELECT id, ?, ?, ?, ?, ? FROM frames WHERE id = ?"
    for done, row in enumerate(track(map_in_order(read, ids), len(ids), "Rebuilding"), 1):
        batch += [(engine.manifest.fingerprint, *row)] if row else []
        if len(batch) == _FRAMES_A_TRANSACTION or done == len(ids):
            with store.writing() as db:
                db.executemany(insert, batch)
            batch = []


def _switch(state: State, engine: Engine) -> Rebuilt:
    store, fingerprint = state.store, engine.manifest.fingerprint
    had_lesson = bool(store.settings()["lesson"])
    result = store.count(), store.value("SELECT count(*) FROM rebuilt WHERE jpeg IS NULL")
    store.run("INSERT OR REPLACE INTO features SELECT frame, features, patches FROM rebuilt")
    store.run("INSERT OR REPLACE INTO thumbnails SELECT frame, jpeg FROM rebuilt WHERE jpeg IS NOT NULL")
    store.run("INSERT OR REPLACE INTO vectors SELECT frame, flag, x'', x'', x'' FROM rebuilt")
    store.run("DELETE FROM rebuilt")
    store.run("DELETE FROM lessons WHERE model != ?", fingerprint)
    store.set("model", fingerprint)
    store.set("lesson", 0)
    store.advance("rebuilds")
    store.refresh(frame for (frame,) in store.rows("SELECT id FROM frames"))
    store.answer_again(engine)
    use_latest_lesson(state)
    return Rebuilt(*result, had_lesson and not store.settings()["lesson"])


def rebuild(state: State, engine: Engine | None) -> Rebuilt:
    """The library answers as before until the last frame is done, and a stopped rebuild goes on."""
    store, engine = state.store, engine or state.trained()
    fingerprint = engine.manifest.fingerprint
    if engine.folder != store.folder / MODELS / fingerprint:
        copy_model(engine, store.folder)
    while True:
        store.run("DELETE FROM rebuilt WHERE model != ?", fingerprint)
        _encode(store, engine, [key for (key,) in store.rows(_WAITING)])
        with store.writing():
            if not store.value(_WAITING) and not store.value(
                "SELECT 1 FROM rebuilt WHERE model != ?", fingerprint
            ):
                result = _switch(state, engine)
                break
    shutil.rmtree(store.folder / INDEXES, ignore_errors=True)
    for folder in (store.folder / MODELS).iterdir():
        if folder.name != fingerprint:
            shutil.rmtree(folder, ignore_errors=True)
    return result
