"""Turn a file's bytes into an upright 8-bit RGB picture."""

import io
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import accumulate, count
from pathlib import Path

import numpy as np
import pi_heif
from PIL import ExifTags, Image, ImageFile, ImageFilter, ImageOps, UnidentifiedImageError

from entrep.core.dates import date_in
from entrep.core.errors import UnreadableFile, first_line
from entrep.core.files import FRAME_FORMATS, read_bytes
from entrep.core.progress import note_on
from entrep.imaging.icc import to_srgb
from entrep.imaging.pixels import PIXEL_LIMIT, check_size, to_eight_bits
from entrep.imaging.sequence import FrameSequence, NumberedFrames

HEAD_BYTES = 512
MAX_PAGES = 2000
# 16-bit colour whose high bytes are all below this holds 14 bits or fewer.
DEEP_COLOUR_BELOW = 64
# Without the preamble, a file starts with a low tag of group 0002 or 0008, and soon names its SOP class.
_DICOM = re.compile(rb".{128}DICM|[\x02\x08]\0[\0-\x16]\0.{4,400}1\.2\.840\.10008\.", re.DOTALL)
# Pillow's name for each format, and how its files begin.
_FORMATS = {
    "PNG": rb"\x89PNG",
    "JPEG": rb"\xff\xd8\xff",
    "BMP": rb"BM",
    "TIFF": rb"II\*\0|MM\0\*",
    "WEBP": rb"RIFF....WEBP",
    "GIF": rb"GIF8[79]a",
    "AVIF": rb"....ftypavi[fs]",
    "HEIF": rb"....ftyp(he[iv]|m[is]f1)",
}
_PICTURE = re.compile(b"|".join(_FORMATS.values()), re.DOTALL)
_PAGED, _ANIMATED = ("TIFF", "HEIF"), ("GIF", "WEBP", "PNG", "AVIF")
_FROM_CAMERAS = ("JPEG", "MPO", "HEIF", "AVIF")
_NO_PAGE = 0b101  # The bits of a TIFF's NewSubfileType that mark a preview or a mask.
_DEFAULT_FRAME_MS = 100
_DITHERED, _BANDED_COLOURS, _BAND = 0.3, 128, 8

pi_heif.register_heif_opener(thumbnails=False, depth_images=False, aux_images=False)
# Pillow warns at a size that is past our own limit, where the user gets an error anyway.
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)


def is_dicom(head: bytes) -> bool:
    return bool(_DICOM.match(head))


def is_picture(head: bytes) -> bool:
    return bool(_PICTURE.match(head))


def read_frame(path: Path) -> Image.Image:
    return decode(read_bytes(path), path)


def decode(content: bytes, source: object) -> Image.Image:
    """Decode one frame by content, whatever the file is called. A note says what was left out."""
    if is_dicom(content):
        from entrep.imaging.dicom import Dicom

        dicom = Dicom(io.BytesIO(content), source)
        if dicom.sequence():
            raise UnreadableFile(source, "is a video, not one frame. Add it to a library.")
        image, notes = dicom.picture(), dicom.notes
    else:
        file = PictureFile(content, source)
        image, notes = file.picture(), file.notes
        if (pages := len(file.pages)) > 1:
            notes.append(f"has {pages} pages, and all but the first were left out. A library reads them all.")
    for message in notes:
        note_on(source, message)
    return image


@contextmanager
def _as_unreadable(source: object) -> Iterator[None]:
    try:
        yield
    except UnreadableFile:
        raise
    except Image.DecompressionBombError as error:
        raise UnreadableFile(source, f"is too large; {PIXEL_LIMIT}") from error
    except UnidentifiedImageError as error:
        raise UnreadableFile(source, f"not a {FRAME_FORMATS} image") from error
    except Exception as error:  # Pillow's decoders raise many unrelated types on damaged bytes.
        raise UnreadableFile(source, f"truncated or damaged image ({first_line(error)})") from error


class PictureFile:
    """A still, several pages or an animation. Each page's size is checked before any of its pixels is read.

    `pages` are Pillow's numbers for them, with the main one first.
    """

    def __init__(self, content: bytes, source: object) -> None:
        if not content:
            raise UnreadableFile(source, "the file is empty")
        self._content, self._source = content, source
        self.notes: list[str] = []
        with _as_unreadable(source):
            self._image = _open(content)
            check_size(*self._image.size, source)
            self.is_paged = self._image.format in _PAGED
            self.pages = [self._image.tell()]
            # A JPEG's further pictures are previews and gain maps.
            if self._image.format in _PAGED + _ANIMATED and getattr(self._image, "is_animated", False):
                self.pages += self._other_pages()

    def _other_pages(self) -> Iterator[int]:
        image = _open(self._content)
        for number in count():
            try:
                image.seek(number)
                is_page = not getattr(image, "tag_v2", {}).get(ExifTags.Base.NewSubfileType, 0) & _NO_PAGE
            except EOFError:
                return
            except Exception:  # As in _as_unreadable. The pages before the damage are sound.
                self.notes.append(f"is truncated or damaged after page {number}")
                return
            if number == MAX_PAGES:
                raise UnreadableFile(self._source, f"has more than {MAX_PAGES:,} pages, the limit")
            check_size(*image.size, self._source)
            if is_page and number != self.pages[0]:
                yield number

    def _milliseconds(self, page: int) -> float:
        self._image.seek(page)
        self._image.load()
        return float(self._image.info.get("duration") or _DEFAULT_FRAME_MS)

    def sequence(self) -> FrameSequence | None:
        """Return None for a single picture. Pages have no times, so they get a second each."""
        if len(self.pages) == 1:
            return None
        with _as_unreadable(self._source):
            steps = [1000 if self.is_paged else self._milliseconds(page) for page in self.pages]
        return NumberedFrames(self.picture, [time / 1000 for time in accumulate(steps, initial=0.0)])

    def tags(self) -> dict[str, str]:
        if self._image.format in _FROM_CAMERAS:
            with suppress(Exception):  # Damaged EXIF does not cost the picture.
                exif = self._image.getexif().get_ifd(ExifTags.IFD.Exif)
                if date := date_in(str(exif[ExifTags.Base.DateTimeOriginal])):
                    return {"date": date}
        return {}

    def picture(self, number: int = 0) -> Image.Image:
        with _as_unreadable(self._source):
            # A TIFF keeps the colour profile and the pixels of the page read last, so each is opened afresh.
            image, page = _open(self._content) if self.is_paged else self._image, self.pages[number]
            image.seek(page)
            deep_colour = image.mode == "RGB" and any(";16" in _raw_mode(tile.args) for tile in image.tile)
            upright = ImageOps.exif_transpose(image)
            if deep_colour:
                upright = _deep_colour(upright, self._content, page)
            return _true_colours(image, upright, self.notes)


def upright_rgb(image: Image.Image, source: object) -> Image.Image:
    """Treat a picture that the user opened with Pillow as `decode` treats its file."""
    check_size(*image.size, source)
    if 0 in image.size:
        raise UnreadableFile(source, "has no pixels")
    notes: list[str] = []
    with _as_unreadable(source):
        colours = _true_colours(image, ImageOps.exif_transpose(image), notes)
    for message in notes:
        note_on(source, message)
    return colours


def _true_colours(image: Image.Image, upright: Image.Image, notes: list[str]) -> Image.Image:
    is_grey = Image.getmodebase(image.mode) == "L"
    profile = None if is_grey else image.info.get("icc_profile")
    colours = to_srgb(upright if image.mode == "CMYK" else _to_rgb(upright), profile, notes)
    return _smooth_palette(colours) if image.mode == "P" else colours


def _open(content: bytes) -> ImageFile.ImageFile:
    return Image.open(io.BytesIO(content), formats=[*_FORMATS])


def _raw_mode(args: object) -> str:
    return str(args[0] if isinstance(args, tuple) and args else args)


def _to_rgb(image: Image.Image) -> Image.Image:
    if image.mode == "F" or image.mode.startswith("I"):
        return to_eight_bits(np.asarray(image))
    if image.has_transparency_data:
        # What is transparent lies outside the field of view, which is black.
        black = Image.new("RGBA", image.size, "black")
        return Image.alpha_composite(black, image.convert("RGBA")).convert("RGB")
    return image if image.mode == "RGB" else image.convert("RGB")


def _smooth_palette(image: Image.Image) -> Image.Image:
    """Smooth a colour palette's dither or bands, which look like texture to a model. A grey one is exact."""
    pixels = np.asarray(image, np.int16)
    rows = pixels[:: max(1, image.height // 64)].astype(np.float32)
    steps = np.diff(rows - rows.mean(axis=2, keepdims=True), axis=1)
    # Dither shows as steps of colour that the next pixel takes back.
    if (steps[:, 1:] * steps[:, :-1]).sum() < -_DITHERED * (steps**2).sum():
        return image.filter(ImageFilter.GaussianBlur(1))
    if not steps.any() or len(image.getcolors() or ()) < _BANDED_COLOURS:
        return image
    # No value moves by more than about a band's step, so real edges stay.
    smooth = np.asarray(image.filter(ImageFilter.GaussianBlur(min(image.size) / 200)), np.int16)
    return Image.fromarray((pixels + (smooth - pixels).clip(-_BAND, _BAND)).astype(np.uint8))


def _deep_colour(high: Image.Image, content: bytes, page: int) -> Image.Image:
    """Pillow keeps only the high byte of 16-bit colour, which leaves a 12-bit frame nearly black."""
    if np.asarray(high).max() >= DEEP_COLOUR_BELOW:
        return high
    low = _open(content)
    low.seek(page)
    if low.format == "BMP":  # Its ";16" is 16 bits a pixel, not a channel.
        return high
    for index, tile in enumerate(low.tile):
        # Read with the opposite byte order, the byte that Pillow keeps is the low one.
        mode = _raw_mode(tile.args)
        swapped = mode[:-1] + ("L" if mode.endswith("B") else "B")
        args = (swapped, *tile.args[1:]) if isinstance(tile.args, tuple) else swapped
        low.tile[index] = tile._replace(args=args)
    return to_eight_bits(np.asarray(high).astype(np.uint16) << 8 | np.asarray(ImageOps.exif_transpose(low)))
