"""Open a picture, a video or a DICOM file, by its content."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from PIL import Image

from entrep.core.errors import UnreadableFile
from entrep.core.files import is_frame, open_bytes, read_bytes
from entrep.imaging.containers import VIDEO_SUFFIXES
from entrep.imaging.decode import HEAD_BYTES, PictureFile, is_dicom, is_picture
from entrep.imaging.sequence import FrameSequence, picture_at

if TYPE_CHECKING:
    from entrep.imaging.dicom import Dicom

MAX_VIDEO_BYTES = 20 * 2**30
KINDS = "frames, videos or DICOM files"
_DICOM_SUFFIXES = frozenset({".dcm", ".dicom", ".dic"})
_VIDEO = re.compile(rb"....(ftyp|moov|mdat)|RIFF....AVI |\x1aE\xdf\xa3", re.DOTALL)


@dataclass(frozen=True)
class Media:
    """One of `still` and `sequence` is set. `tags` are what the file says about itself.

    `notes` say what was left out or may be wrong, and grow as frames are read. `is_paged` says that someone
    chose each frame of the sequence, so that none is to be passed over.
    """

    still: Image.Image | None = None
    sequence: FrameSequence | None = None
    tags: dict[str, str] = field(default_factory=dict)
    dicom: "Dicom | None" = None
    notes: list[str] = field(default_factory=list)
    is_paged: bool = False


def is_media(path: Path) -> bool:
    """DICOM files are called IM000001, by a UID or anything else, so other suffixes are looked into."""
    suffix = path.suffix.lower()
    if is_frame(path) or suffix in VIDEO_SUFFIXES or suffix in _DICOM_SUFFIXES:
        return True
    if path.name.upper() == "DICOMDIR":
        return False
    try:
        with open_bytes(path, MAX_VIDEO_BYTES) as file:
            return is_dicom(file.read(HEAD_BYTES))
    except UnreadableFile:
        # One that is named as DICOM files are goes on to its reader, which gives the cause.
        return not suffix or suffix[1:].isdecimal()


@contextmanager
def open_media(path: Path) -> Iterator[Media]:
    with open_bytes(path, MAX_VIDEO_BYTES) as file:
        head, suffix = file.read(HEAD_BYTES), path.suffix.lower()
        if is_dicom(head):
            from entrep.imaging.dicom import Dicom

            dicom = Dicom(file, path)
            sequence = dicom.sequence()
            yield Media(None if sequence else dicom.picture(), sequence, dicom.tags(), dicom, dicom.notes)
        elif head and not is_picture(head) and (_VIDEO.match(head) or suffix in VIDEO_SUFFIXES):
            from entrep.imaging.video import Video

            notes: list[str] = []
            video = Video(file, path, notes)
            yield Media(sequence=video, tags={"date": video.date} if video.date else {}, notes=notes)
        elif head and not is_picture(head) and suffix in _DICOM_SUFFIXES:
            raise UnreadableFile(path, 'not a DICOM file: it lacks the "DICM" mark')
        else:
            pictures = PictureFile(read_bytes(path), path)
            sequence = pictures.sequence()
            still = None if sequence else pictures.picture()
            yield Media(still, sequence, pictures.tags(), notes=pictures.notes, is_paged=pictures.is_paged)


def read_picture(path: Path, time: float | None = None) -> Image.Image:
    """Return a still, or a video's frame at `time`."""
    with open_media(path) as media:
        if media.sequence and (picture := picture_at(media.sequence, time or 0)):
            return picture
        if media.still is None:
            raise UnreadableFile(path, f"has no frame at {time or 0:.2f} s")
        return media.still
