"""Open a picture, a video or a DICOM file, by its content."""

import io
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from PIL import ExifTags, Image

from entrep.core.dates import date_in
from entrep.core.errors import UnreadableFile
from entrep.core.files import is_frame, open_bytes, read_bytes
from entrep.imaging.decode import DICOM_HEAD, decode, is_dicom

if TYPE_CHECKING:
    from entrep.imaging.dicom import Dicom
    from entrep.imaging.video import FrameSequence

MAX_VIDEO_BYTES = 20 * 2**30
# A new container also needs its FFmpeg name in video.py.
VIDEO_SUFFIXES = frozenset({".mp4", ".m4v", ".mov", ".avi", ".mkv", ".webm", ".mpg", ".mpeg", ".mts", ".wmv"})
KINDS = "frames, videos or DICOM files"
_DICOM_SUFFIXES = frozenset({".dcm", ".dicom", ".dic"})
_PICTURE = re.compile(rb"\x89PNG|\xff\xd8\xff|BM|II\*\0|MM\0\*|RIFF....WEBP", re.DOTALL)
_VIDEO = re.compile(rb"....(ftyp(?!hei|mif|avif)|moov|mdat)|RIFF....AVI |\x1aE\xdf\xa3", re.DOTALL)


@dataclass(frozen=True)
class Media:
    """One of `still` and `sequence` is set. `tags` are what the file says about itself."""

    still: Image.Image | None = None
    sequence: "FrameSequence | None" = None
    tags: dict[str, str] = field(default_factory=dict)
    dicom: "Dicom | None" = None


def is_media(path: Path) -> bool:
    """DICOM files are often called IM000001, or by a UID, so files without a real suffix are looked into."""
    suffix = path.suffix.lower()
    if is_frame(path) or suffix in VIDEO_SUFFIXES or suffix in _DICOM_SUFFIXES:
        return True
    if (not suffix or suffix[1:].isdecimal()) and path.name.upper() != "DICOMDIR":
        with suppress(UnreadableFile), open_bytes(path, MAX_VIDEO_BYTES) as file:
            return is_dicom(file.read(DICOM_HEAD))
    return False


def _exif_tags(content: bytes) -> dict[str, str]:
    if content.startswith(b"\xff\xd8") and b"Exif" in content[:4096]:
        with suppress(Exception):  # Damaged EXIF does not cost the picture.
            exif = Image.open(io.BytesIO(content)).getexif().get_ifd(ExifTags.IFD.Exif)
            if date := date_in(str(exif[ExifTags.Base.DateTimeOriginal])):
                return {"date": date}
    return {}


@contextmanager
def open_media(path: Path) -> Iterator[Media]:
    with open_bytes(path, MAX_VIDEO_BYTES) as file:
        head, suffix = file.read(DICOM_HEAD), path.suffix.lower()
        if is_dicom(head):
            from entrep.imaging.dicom import Dicom

            dicom = Dicom(file, path)
            sequence = dicom.sequence()
            yield Media(None if sequence else dicom.picture(), sequence, dicom.tags(), dicom)
        elif head and not _PICTURE.match(head) and (_VIDEO.match(head) or suffix in VIDEO_SUFFIXES):
            from entrep.imaging.video import Video

            video = Video(file, path)
            yield Media(sequence=video, tags={"date": video.date} if video.date else {})
        elif head and not _PICTURE.match(head) and suffix in _DICOM_SUFFIXES:
            raise UnreadableFile(path, 'not a DICOM file: it lacks the "DICM" mark')
        else:
            content = read_bytes(path)
            yield Media(decode(content, path), tags=_exif_tags(content))


def read_picture(path: Path, time: float | None = None) -> Image.Image:
    """Return a still, or a video's frame at `time`."""
    with open_media(path) as media:
        if media.sequence:
            from entrep.imaging.video import picture_at

            if picture := picture_at(media.sequence, time or 0):
                return picture
        if media.still is None:
            raise UnreadableFile(path, f"has no frame at {time or 0:.2f} s")
        return media.still
