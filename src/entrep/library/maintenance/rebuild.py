"""Encode a library's frames again, with its own model or another. Every label and record stays."""

import shutil
from contextlib import closing, suppress
from dataclasses import dataclass
from itertools import islice

from entrep.core.errors import NotFound
from entrep.core.progress import track
from entrep.imaging.decode import decode
from entrep.library.feedback.corrections import use_latest_lesson
from entrep.library.ingest.encode import encode_picture
from entrep.library.ingest.reencode import reencode
from entrep.library.session import LibrarySession, copy_model
from entrep.library.storage.contents import stored_thumbnail
from entrep.library.storage.layout import INDEXES, MODELS
from entrep.library.storage.originals import look_for_files
from entrep.library.storage.staging import stage, stage_stored, switch_to_staged, unstaged_frames
from entrep.library.storage.store import LibraryStore
from entrep.library.storage.work import working
from entrep.model.engine import Engine, FrameFeatures

_FRAMES_PER_TRANSACTION = 64


@dataclass(frozen=True)
class Rebuilt:
    """`from_thumbnails` counts frames that have only a thumbnail's features until their originals are back.

    `lesson_lost` calls for learning again.
    """

    frames: int
    from_thumbnails: int
    lesson_lost: bool


def _encode(store: LibraryStore, engine: Engine, ids: list[int]) -> None:
    def without_original(frame: int) -> tuple[int, FrameFeatures, None] | None:
        with suppress(NotFound):  # It was removed meanwhile.
            if stage_stored(store, engine, frame):
                return None
            source = f"Frame {frame}, whose original is missing, has no usable thumbnail"
            return frame, encode_picture(engine, decode(stored_thumbnail(store, frame), source))[0], None
        return None

    with closing(reencode(store, engine, ids, without_original)) as results:
        encoded = track(results, len(ids), "Rebuilding")
        while batch := [*islice(encoded, _FRAMES_PER_TRANSACTION)]:
            with store.writing():
                for row in filter(None, batch):
                    stage(store, engine.manifest.fingerprint, *row)


def rebuild(session: LibrarySession, engine: Engine | None) -> Rebuilt:
    """The library answers as before until the last frame is done, and a stopped rebuild goes on."""
    store, engine = session.store, engine or session.trained()
    fingerprint = engine.manifest.fingerprint
    if engine.folder != store.folder / MODELS / fingerprint:
        with working(store):
            copy_model(engine, store.folder)
    while True:
        _encode(store, engine, unstaged_frames(store, fingerprint))
        with store.writing():
            if not unstaged_frames(store, fingerprint):
                had_lesson, from_thumbnails = store.settings()["lesson"], switch_to_staged(store, engine)
                use_latest_lesson(session)
                lesson_lost = bool(had_lesson) and not store.settings()["lesson"]
                result = Rebuilt(store.count(), from_thumbnails, lesson_lost)
                break
    if from_thumbnails:
        look_for_files(store)  # Once they are marked as missing, an import sees them come back.
    shutil.rmtree(store.folder / INDEXES, ignore_errors=True)
    for folder in (store.folder / MODELS).iterdir():
        if folder.name != fingerprint:
            shutil.rmtree(folder, ignore_errors=True)
    return result
