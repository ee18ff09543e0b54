"""The pictures and videos that pages show."""

import threading
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

from PIL import Image

from entrep.core.atomic import atomic_file
from entrep.core.errors import EntrepError, NotFound
from entrep.imaging.decode import decode
from entrep.imaging.formats import open_media
from entrep.imaging.write import jpeg_bytes
from entrep.library.storage.contents import stored_thumbnail, video_of
from entrep.library.storage.layout import PREVIEWS
from entrep.library.storage.originals import locate, original_picture
from entrep.library.storage.store import LibraryStore
from entrep.library.storage.work import working
from entrep.model.engine import Engine
from entrep.model.occlusion import heat_map, occlusion_map

_MAX_PREVIEW_BYTES = 2 * 2**30
_MAX_SIDE = 1920
_converting: dict[Path, threading.Lock] = defaultdict(threading.Lock)


def best_picture(store: LibraryStore, frame: int) -> Image.Image:
    """Where the original is missing, which the frame's entry says, only the thumbnail is left."""
    original = original_picture(store, store.frame(frame))
    return original or decode(stored_thumbnail(store, frame), f"Frame {frame}")


def _for_a_page(image: Image.Image) -> bytes:
    image.thumbnail((_MAX_SIDE, _MAX_SIDE))
    return jpeg_bytes(image)


def picture(store: LibraryStore, frame: int) -> bytes:
    return _for_a_page(best_picture(store, frame))


def picture_of_file(content: bytes) -> bytes:
    """Browsers cannot show every format that entrep reads."""
    return _for_a_page(decode(content, "The picture"))


def explanation(store: LibraryStore, engine: Engine, frame: int, task: str) -> bytes:
    head = engine.heads.type if task == "type" else engine.heads.region
    answer = getattr(engine.predict(Path(), store.encoding_of(frame, engine)), task)
    if head is None or answer is None:
        raise EntrepError("The model gives no answer for this frame, so there is nothing to explain.")
    image = best_picture(store, frame)
    evidence = occlusion_map(engine, head, image, head.classes.index(answer))
    return jpeg_bytes(heat_map(engine, image, evidence))


def _trim(folder: Path) -> None:
    """Keep the previews that were made last."""
    total = 0
    for number, path in enumerate(sorted(folder.glob("*.mp4"), key=lambda file: -file.stat().st_mtime)):
        total += path.stat().st_size
        if number and total > _MAX_PREVIEW_BYTES:
            with suppress(OSError):
                path.unlink()


def playable(store: LibraryStore, video: int) -> Path:
    """Return a silent copy that browsers can play, made when it is first asked for."""
    from entrep.imaging.playback import write_playable

    preview = store.folder / PREVIEWS / f"{video_of(store, video)[0]}.mp4"
    with _converting[preview]:
        if not preview.is_file():
            path, missing = locate(store, video)
            if missing:
                raise NotFound("The original of this video is missing.")
            with working(store), open_media(path) as media, atomic_file(preview) as partial:
                assert media.sequence
                write_playable(media.sequence, partial)
                video_of(store, video)  # It may have been removed meanwhile.
            _trim(preview.parent)
    return preview
