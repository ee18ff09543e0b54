"""The pictures and videos that pages show."""

from contextlib import suppress
from pathlib import Path

from PIL import Image

from entrep.core.atomic import atomic_file
from entrep.core.errors import EntrepError, NotFound
from entrep.imaging.decode import decode
from entrep.imaging.encode import jpeg_bytes
from entrep.imaging.media import open_media
from entrep.library.originals import locate, original_picture
from entrep.library.store import Store, no_frame
from entrep.runtime.engine import Engine
from entrep.runtime.explain import evidence, glow

PREVIEWS = "previews"
_PREVIEW_BYTES = 2 * 2**30
_LONGEST_SIDE = 1920


def thumbnail(store: Store, frame: int) -> bytes:
    if (jpeg := store.value("SELECT jpeg FROM thumbnails WHERE frame = ?", frame)) is None:
        raise no_frame(frame)
    return bytes(jpeg)


def _best_picture(store: Store, frame: int) -> Image.Image:
    """Where the original is missing, which the frame's entry says, only the thumbnail is left."""
    return original_picture(store, store.frame(frame)) or decode(thumbnail(store, frame), f"Frame {frame}")


def picture(store: Store, frame: int) -> bytes:
    image = _best_picture(store, frame)
    image.thumbnail((_LONGEST_SIDE, _LONGEST_SIDE))
    return jpeg_bytes(image)


def where_it_looked(store: Store, engine: Engine, frame: int, task: str) -> bytes:
    head, reading = (
        engine.heads.type if task == "type" else engine.heads.region,
        store.reading_of(frame, engine),
    )
    answer = getattr(engine.predict(Path(), reading), task)
    if head is None or answer is None:
        raise EntrepError("The model gives no answer for this frame, so there is nothing to explain.")
    image = _best_picture(store, frame)
    return jpeg_bytes(glow(image, evidence(engine, head, image, head.classes.index(answer))))


def video_of(store: Store, video: int) -> tuple[str, float]:
    """Return its digest and its duration."""
    for row in store.rows(
        "SELECT digest, duration FROM contents WHERE id = ? AND duration IS NOT NULL", video
    ):
        return row[0], row[1]
    raise NotFound(f"The library has no video {video}.")


def _trim(folder: Path) -> None:
    """Keep the previews that were made last."""
    total = 0
    for number, path in enumerate(sorted(folder.glob("*.mp4"), key=lambda own: -own.stat().st_mtime)):
        total += path.stat().st_size
        if number and total > _PREVIEW_BYTES:
            with suppress(OSError):
                path.unlink()


def playable(store: Store, video: int) -> Path:
    """Return a silent copy that browsers can play, made when it is first asked for."""
    from entrep.imaging.playback import write_playable

    preview = store.folder / PREVIEWS / f"{video_of(store, video)[0]}.mp4"
    if preview.is_file():
        return preview
    path, missing = locate(store, video)
    if missing:
        raise NotFound("The original of this video is missing.")
    with open_media(path) as media, atomic_file(preview) as partial:
        assert media.sequence
        write_playable(media.sequence, partial)
        video_of(store, video)  # It may have been removed meanwhile.
    _trim(preview.parent)
    return preview
