"""Turn one file into the frames that a library stores."""

import threading
from dataclasses import dataclass, field
from pathlib import Path

from PIL import Image

from entrep.core.errors import EntrepError, UnreadableFile
from entrep.core.files import MAX_FILE_BYTES, file_digest, is_frame
from entrep.imaging.encode import thumbnail
from entrep.imaging.media import MAX_VIDEO_BYTES, open_media
from entrep.library.store import Facts
from entrep.runtime.engine import Engine, Reading


@dataclass(frozen=True)
class NewFrame:
    reading: Reading
    thumbnail: bytes
    time: float | None = None
    spans: list[tuple[float, float]] | None = None


@dataclass(frozen=True)
class NewContent:
    """`damaged` says that parts of a video could not be decoded."""

    frames: list[NewFrame]
    tags: Facts = field(default_factory=dict)
    duration: float | None = None
    damaged: bool = False


def content_digest(path: Path) -> str:
    return file_digest(path, MAX_FILE_BYTES if is_frame(path) else MAX_VIDEO_BYTES)


def look_at(engine: Engine, image: Image.Image) -> tuple[Reading, bytes]:
    image, box = engine.framed(image)
    return engine.look(image, box), thumbnail(image, box)


def examine(engine: Engine, path: Path, stop: threading.Event) -> NewContent:
    with open_media(path) as media:
        if media.still:
            return NewContent([NewFrame(*look_at(engine, media.still))], media.tags)
        from entrep.imaging.keyframes import keyframes
        from entrep.imaging.video import Video

        assert media.sequence
        frames = []
        for key in keyframes(media.sequence, engine.heads.quality_limits):
            if stop.is_set():
                raise EntrepError("Stopped.")
            frames.append(NewFrame(*look_at(engine, key.picture), key.time, key.spans))
        if not frames:
            raise UnreadableFile(path, "a video with no sharp, lit frame")
        end = max(span[1] for frame in frames for span in frame.spans or ())
        damaged = isinstance(media.sequence, Video) and media.sequence.damaged > 0
        return NewContent(frames, media.tags, max(media.sequence.duration or 0, end), damaged)
