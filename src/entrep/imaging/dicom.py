"""Read endoscopy DICOM files: their pictures, and the few tags that a library keeps."""

import io
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import IO

import av
import numpy as np
import pydicom
from PIL import Image, ImageOps
from pydicom import uid
from pydicom.dataset import FileMetaDataset
from pydicom.encaps import generate_fragments, get_frame
from pydicom.filereader import _read_file_meta_info, read_preamble
from pydicom.pixels.processing import apply_color_lut
from pydicom.pixels.utils import pixel_array

from entrep.core.dates import date_in
from entrep.core.errors import UnreadableFile
from entrep.core.files import digest_of
from entrep.core.names import normalize_text
from entrep.imaging.pixels import MAX_PIXELS, check_size, to_eight_bits
from entrep.imaging.video import FrameSequence, Video, VideoFrame

MAX_DICOM_BYTES = 2 * 2**30
MAX_FRAMES = 500_000
# Secondary Capture with its multi-frame kinds; endoscopic, microscopic and photographic stills and videos.
_SOP_CLASSES = re.compile(r"1\.2\.840\.10008\.5\.1\.4\.1\.1\.(7(\.\d)?|77\.1\.[124](\.1)?)")
# pydicom's own decoder for these is under the GPL.
_BY_FFMPEG = (uid.JPEGLossless, uid.JPEGLosslessSV1)
_PIXEL_GROUPS = (0x0028, 0x7FE0)
_PLAYBACK = ("SOPClassUID", "FrameTime", "FrameTimeVector", "CineRate", "RecommendedDisplayFrameRate")

# pydicom quotes a malformed value in its warning, and that may be the patient's name.
warnings.filterwarnings("ignore", module=r"pydicom\.")


@contextmanager
def _as_unreadable(source: object) -> Iterator[None]:
    try:
        yield
    except UnreadableFile:
        raise
    except Exception as error:  # pydicom and its decoders raise many unrelated types on damaged bytes.
        # Their messages quote those bytes, which may be the patient's name.
        raise UnreadableFile(source, "truncated or damaged DICOM, or an unknown compression") from error


class Dicom:
    """The patient's name is never read."""

    def __init__(self, file: IO[bytes], source: object) -> None:
        self._source = source
        if file.seek(0, io.SEEK_END) > MAX_DICOM_BYTES:
            cause = f"is larger than {MAX_DICOM_BYTES // 2**30} GiB, the limit for DICOM"
            raise UnreadableFile(source, cause)
        with _as_unreadable(source):
            file.seek(0)
            read_preamble(file, False)  # type: ignore[arg-type]
            self._syntax = _read_file_meta_info(file).TransferSyntaxUID  # type: ignore[arg-type]
            if self._syntax == uid.DeflatedExplicitVRLittleEndian:  # pydicom would inflate it without limit.
                raise UnreadableFile(source, "a deflated DICOM file. Export it uncompressed or as JPEG.")
            file.seek(0)
            self._data = data = pydicom.dcmread(file)
            kind = data.get("SOPClassUID") or data.file_meta.MediaStorageSOPClassUID
            if not kind.is_valid:
                raise ValueError
            if not _SOP_CLASSES.fullmatch(kind):
                raise UnreadableFile(source, f"DICOM of another kind than endoscopy ({kind.name})")
            if "PixelData" not in data:
                raise UnreadableFile(source, "truncated DICOM: it holds no picture")
            check_size(data.Columns, data.Rows, source)
            count = int(data.get("NumberOfFrames") or 1)
            if count > MAX_FRAMES:
                raise UnreadableFile(source, f"has {count:,} frames; the limit is {MAX_FRAMES:,}")
            self._times = self._frame_times(count)
        self.duration: float | None = self._times[-1]

    def _text(self, *names: str) -> str:
        """Return the first of these tags that has a value."""
        for name in names:
            with suppress(Exception):  # One malformed tag does not cost the picture.
                if text := normalize_text(str(self._data.get(name) or "")):
                    return text
        return ""

    def _frame_times(self, count: int) -> list[float]:
        """Return each frame's start, and the last one's end. Frames without times get a second each."""
        data = self._data
        with suppress(ValueError, TypeError):
            steps = [float(step) / 1000 for step in data.get("FrameTimeVector") or ()]
            if len(steps) == count > 1 and min(steps[1:]) > 0:
                return np.cumsum([0, *steps[1:], steps[-1]]).tolist()
        step = 1.0
        with suppress(ValueError, ZeroDivisionError):
            time = float(self._text("FrameTime") or 0) / 1000
            step = time or 1 / float(self._text("CineRate", "RecommendedDisplayFrameRate"))
        return [number * (step if 0 < step < 3600 else 1.0) for number in range(count + 1)]

    def tags(self) -> dict[str, str]:
        study = self._text("StudyInstanceUID")
        dates = (date_in(self._text(name)) for name in ("AcquisitionDate", "ContentDate", "StudyDate"))
        tags = {
            "group": self._text("PatientID") or (study and f"study-{digest_of(study.encode())[:12]}"),
            "side": {"L": "left", "R": "right"}.get(self._text("ImageLaterality", "Laterality").upper()),
            "date": next(filter(None, dates), None),
            "device": self._text("ManufacturerModelName", "Manufacturer"),
        }
        return {name: value for name, value in tags.items() if value}

    def sequence(self) -> FrameSequence | None:
        """Return None for a single picture."""
        if self._syntax in uid.MPEGTransferSyntaxes:
            with _as_unreadable(self._source):
                _offsets, *fragments = generate_fragments(self._data.PixelData)
            return Video(io.BytesIO(b"".join(fragments)), self._source)
        return self if len(self._times) > 2 else None

    def timed_frames(self, start: float = 0) -> Iterator[VideoFrame]:
        times = enumerate(self._times[:-1])
        return (VideoFrame(time, partial(self.picture, number)) for number, time in times if time >= start)

    def _pixels(self, number: int) -> np.ndarray:
        data = self._data
        if self._syntax not in _BY_FFMPEG:
            return pixel_array(data, index=number)
        decoder = av.CodecContext.create("mjpeg", "r")
        assert isinstance(decoder, av.VideoCodecContext)
        decoder.options = {"max_pixels": str(MAX_PIXELS)}
        packet = av.Packet(get_frame(data.PixelData, number, number_of_frames=len(self._times) - 1))
        [frame] = decoder.decode(packet) or decoder.decode(None)
        if data.PhotometricInterpretation == "RGB" and frame.format.name in ("yuv444p", "yuvj444p"):
            return frame.to_ndarray().transpose(1, 2, 0)  # Three planes with no marker are taken for YUV.
        return frame.to_ndarray(format="rgb24" if data.SamplesPerPixel == 3 else "gray")

    def picture(self, number: int = 0) -> Image.Image:
        with _as_unreadable(self._source):
            pixels, colours = self._pixels(number), self._data.PhotometricInterpretation
            if colours == "PALETTE COLOR":
                pixels = apply_color_lut(pixels, self._data)
            is_8_bit = pixels.dtype == np.uint8
            image = Image.fromarray(pixels).convert("RGB") if is_8_bit else to_eight_bits(pixels)
            return ImageOps.invert(image) if colours == "MONOCHROME1" else image

    def write_pictures_only(self, file: IO[bytes]) -> None:
        """Write a copy that holds the pixels and how to play them, and no other tag."""
        stripped = pydicom.Dataset()
        with _as_unreadable(self._source):
            for tag in [*self._data.keys()]:
                if tag.group in _PIXEL_GROUPS or pydicom.datadict.keyword_for_tag(tag) in _PLAYBACK:
                    stripped[tag] = self._data[tag]
        stripped.SOPClassUID = stripped.get("SOPClassUID") or self._data.file_meta.MediaStorageSOPClassUID
        stripped.SOPInstanceUID, stripped.file_meta = uid.generate_uid(), FileMetaDataset()
        stripped.file_meta.TransferSyntaxUID = self._syntax
        stripped.save_as(file, enforce_file_format=True)
