"""Turn one file into the frames that a library stores."""

import threading
from collections.abc import Iterable
from itertools import takewhile
from pathlib import Path

from PIL import Image

from entrep.core.errors import EntrepError, UnreadableFile
from entrep.core.files import MAX_FILE_BYTES, file_digest, is_frame
from entrep.core.parallel import map_in_order
from entrep.imaging.formats import MAX_VIDEO_BYTES, open_media
from entrep.imaging.keyframes import Keyframe, every_page, keyframes
from entrep.imaging.write import thumbnail
from entrep.library.storage.contents import EncodedFile, EncodedFrame
from entrep.model.engine import Engine, FrameFeatures

_WAITING_KEYFRAMES = 3


def content_digest(path: Path) -> str:
    return file_digest(path, MAX_FILE_BYTES if is_frame(path) else MAX_VIDEO_BYTES)


def encode_picture(engine: Engine, image: Image.Image) -> tuple[FrameFeatures, bytes]:
    image, box = engine.crop(image)
    return engine.encode_image(image, box), thumbnail(image, box)


def encode_keyframes(engine: Engine, keys: Iterable[Keyframe], stop: threading.Event) -> list[EncodedFrame]:
    """Other threads encode them, so that the decoder does not wait."""

    def encode(key: Keyframe) -> EncodedFrame:
        return EncodedFrame(*encode_picture(engine, key.picture), key.time, key.spans)

    frames = [
        *map_in_order(encode, takewhile(lambda _: not stop.is_set(), keys), prefetch=_WAITING_KEYFRAMES)
    ]
    if stop.is_set():
        raise EntrepError("Stopped.")
    return frames


def encode_file(engine: Engine, path: Path, stop: threading.Event) -> EncodedFile:
    with open_media(path) as media:
        if media.still:
            frames = [EncodedFrame(*encode_picture(engine, media.still))]
            return EncodedFile(frames, media.tags, notes=media.notes)
        assert media.sequence
        limits = engine.heads.quality_limits
        find_field = engine.manifest.image_encoders[0].preprocess.field_of_view
        keys = every_page(media.sequence) if media.is_paged else keyframes(media.sequence, limits, find_field)
        if not (frames := encode_keyframes(engine, keys, stop)):
            raise UnreadableFile(path, "a video with no sharp, lit frame")
        end = max(span[1] for frame in frames for span in frame.spans or ())
        return EncodedFile(frames, media.tags, max(media.sequence.duration or 0, end), media.notes)
