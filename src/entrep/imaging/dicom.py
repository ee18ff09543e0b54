"""Read endoscopy DICOM files: their pictures, and the few tags that a library keeps."""

import io
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import IO

import av
import numpy as np
import pydicom
from PIL import Image, ImageOps
from pydicom import uid
from pydicom.dataset import FileMetaDataset
from pydicom.encaps import generate_fragments, get_frame
from pydicom.filereader import _read_file_meta_info, read_preamble
from pydicom.pixels.decoders.base import get_decoder
from pydicom.pixels.processing import apply_color_lut, convert_color_space
from pydicom.pixels.utils import pixel_array

from entrep.core.dates import date_in
from entrep.core.errors import UnreadableFile
from entrep.core.files import digest_of
from entrep.core.names import normalize_text
from entrep.imaging.icc import to_srgb
from entrep.imaging.pixels import MAX_PIXELS, check_size, square_width, to_eight_bits
from entrep.imaging.sequence import FrameSequence, NumberedFrames
from entrep.imaging.video import Video

MAX_DICOM_BYTES = 2 * 2**30
MAX_FRAMES = 500_000
# Secondary Capture with its multi-frame kinds; endoscopic, microscopic and photographic stills and videos.
_SOP_CLASSES = re.compile(r"1\.2\.840\.10008\.5\.1\.4\.1\.1\.(7(\.\d)?|77\.1\.[124](\.1)?)")
# pydicom's own decoder for these is under the GPL.
_BY_FFMPEG = (uid.JPEGLossless, uid.JPEGLosslessSV1)
_NO_JPEG_LS = (
    "JPEG-LS needs pyjpegls, which has no wheel for Python 3.14 or later. "
    "Install entrep on Python 3.13, or export the file uncompressed or as JPEG."
)
# How a JP2 file begins, and the box that says that it holds sYCC.
_JP2, _SYCC = b"\0\0\0\x0cjP  ", b"colr\x01\0\0\0\0\0\x12"
_PIXEL_GROUPS = (0x0028, 0x7FE0)
_PLAYBACK = ("SOPClassUID", "FrameTime", "FrameTimeVector", "CineRate", "RecommendedDisplayFrameRate")
_DATES = ("AcquisitionDateTime", "AcquisitionDate", "ContentDate", "StudyDate")
_SIDES = {"L": "left", "R": "right"}
# SNOMED CT's codes, and the older SNOMED RT's.
_SIDE_CODES = {"7771000": "left", "G-A101": "left", "24028007": "right", "G-A100": "right"}
_SITE_MODIFIERS = {
    "AnatomicRegionSequence": "AnatomicRegionModifierSequence",
    "PrimaryAnatomicStructureSequence": "PrimaryAnatomicStructureModifierSequence",
}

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
        self.notes: list[str] = []
        if file.seek(0, io.SEEK_END) > MAX_DICOM_BYTES:
            cause = f"is larger than {MAX_DICOM_BYTES // 2**30} GiB, the limit for DICOM"
            raise UnreadableFile(source, cause)
        with _as_unreadable(source):
            file.seek(0)
            read_preamble(file, True)  # type: ignore[arg-type]
            syntax = _read_file_meta_info(file).get("TransferSyntaxUID")  # type: ignore[arg-type]
            if syntax == uid.DeflatedExplicitVRLittleEndian:  # pydicom would inflate it without limit.
                raise UnreadableFile(source, "a deflated DICOM file. Export it uncompressed or as JPEG.")
            file.seek(0)
            self._data = data = pydicom.dcmread(file, force=True)
            kind = data.get("SOPClassUID") or data.file_meta.MediaStorageSOPClassUID
            if not kind.is_valid:
                raise ValueError
            if not _SOP_CLASSES.fullmatch(kind):
                raise UnreadableFile(source, f"DICOM of another kind than endoscopy ({kind.name})")
            if "PixelData" not in data:
                raise UnreadableFile(source, "truncated DICOM: it holds no picture")
            self._syntax = data.file_meta.TransferSyntaxUID = syntax or self._implied_syntax()
            check_size(data.Columns, data.Rows, source)
            count = int(data.get("NumberOfFrames") or 1)
            if count > MAX_FRAMES:
                raise UnreadableFile(source, f"has {count:,} frames; the limit is {MAX_FRAMES:,}")
            self._times = self._frame_times(count)

    def _implied_syntax(self) -> uid.UID:
        """A bare data set, as older archives store it, shows its encoding but not its compression."""
        if self._data["PixelData"].is_undefined_length:
            raise UnreadableFile(self._source, "compressed DICOM without the header that says how")
        is_implicit, _ = self._data.original_encoding
        return uid.ImplicitVRLittleEndian if is_implicit else uid.ExplicitVRLittleEndian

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

    def _coded_side(self) -> str | None:
        with suppress(Exception):  # As in _text.
            sides = {
                _SIDE_CODES.get(code.get("CodeValue"))
                for sites, modifiers in _SITE_MODIFIERS.items()
                for site in (self._data, *(self._data.get(sites) or ()))
                for code in site.get(modifiers) or ()
            } - {None}
            if len(sides) == 1:
                return sides.pop()
        return None

    def _pixel_aspect(self) -> float | None:
        with suppress(Exception):  # As in _text.
            height, width = map(float, self._data.PixelAspectRatio)
            if height > 0 and width > 0 and height != width:
                return width / height
        return None

    def tags(self) -> dict[str, str]:
        """Where no patient is named, "study" holds a pseudonym that keeps the examination together."""
        patient, study = self._text("PatientID"), self._text("StudyInstanceUID")
        dates = (date_in(self._text(name)[:8]) or date_in(self._text(name)) for name in _DATES)
        tags = {
            "group": patient,
            "issuer": patient and self._text("IssuerOfPatientID"),
            "study": None if patient else study and f"study-{digest_of(study.encode())[:12]}",
            "side": _SIDES.get(self._text("ImageLaterality", "Laterality").upper()) or self._coded_side(),
            "date": next(filter(None, dates), None),
            "device": self._text("ManufacturerModelName", "Manufacturer"),
        }
        return {name: value for name, value in tags.items() if value}

    def sequence(self) -> FrameSequence | None:
        """Return None for a single picture."""
        if self._syntax in uid.MPEGTransferSyntaxes:
            with _as_unreadable(self._source):
                _offsets, *fragments = generate_fragments(self._data.PixelData)
            return Video(io.BytesIO(b"".join(fragments)), self._source, self.notes, self._pixel_aspect())
        return NumberedFrames(self.picture, self._times) if len(self._times) > 2 else None

    def _pixels(self, number: int) -> np.ndarray:
        if self._syntax.is_encapsulated:
            coded = get_frame(self._data.PixelData, number, number_of_frames=len(self._times) - 1)
            if coded.startswith(_JP2):
                return self._jp2_pixels(coded)
            if self._syntax in _BY_FFMPEG:
                return self._lossless_pixels(coded)
            if self._syntax in uid.JPEGLSTransferSyntaxes and not get_decoder(self._syntax).is_available:
                raise UnreadableFile(self._source, _NO_JPEG_LS)
        return pixel_array(self._data, index=number)

    def _jp2_pixels(self, coded: bytes) -> np.ndarray:
        """DICOM forbids the wrapper. Pillow turns its sYCC into RGB, which pydicom would convert again."""
        image = Image.open(io.BytesIO(coded), formats=["JPEG2000"])
        check_size(*image.size, self._source)
        is_ybr = self._data.PhotometricInterpretation.startswith("YBR_FULL")
        if is_ybr and _SYCC not in coded.partition(b"jp2c")[0]:
            return convert_color_space(np.array(image), "YBR_FULL", "RGB")
        return np.asarray(image)

    def _lossless_pixels(self, coded: bytes) -> np.ndarray:
        data = self._data
        decoder = av.CodecContext.create("mjpeg", "r")
        assert isinstance(decoder, av.VideoCodecContext)
        decoder.options = {"max_pixels": str(MAX_PIXELS)}
        [frame] = decoder.decode(av.Packet(coded)) or decoder.decode(None)
        if data.PhotometricInterpretation == "RGB" and frame.format.name in ("yuv444p", "yuvj444p"):
            return frame.to_ndarray().transpose(1, 2, 0)  # Three planes with no marker are taken for YUV.
        pixels = frame.to_ndarray(format="rgb24" if data.SamplesPerPixel == 3 else "gray")
        if frame.format.is_rgb and data.PhotometricInterpretation.startswith("YBR"):
            # FFmpeg takes three lossless components of full size for RGB, whatever they hold.
            return convert_color_space(pixels, "YBR_FULL", "RGB")
        return pixels

    def picture(self, number: int = 0) -> Image.Image:
        with _as_unreadable(self._source):
            pixels, colours = self._pixels(number), self._data.PhotometricInterpretation
            if colours == "PALETTE COLOR":
                pixels = apply_color_lut(pixels, self._data)
            is_8_bit = pixels.dtype == np.uint8
            image = Image.fromarray(pixels).convert("RGB") if is_8_bit else to_eight_bits(pixels)
            if aspect := self._pixel_aspect():
                size = square_width(image.width, aspect), image.height
                image = image.resize(size, Image.Resampling.BICUBIC)
            if colours == "MONOCHROME1":
                return ImageOps.invert(image)
            return to_srgb(image, self._data.get("ICCProfile"), self.notes)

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
