"""Turn a file's bytes into an upright 8-bit RGB picture."""

import io
import warnings
from pathlib import Path

import numpy as np
from PIL import Image, ImageFile, ImageFilter, ImageOps, UnidentifiedImageError

from entrep.core.errors import UnreadableFile, first_line
from entrep.core.files import read_bytes
from entrep.imaging.pixels import PIXEL_LIMIT, check_size, to_eight_bits

DICOM_HEAD = 132
_DITHERED, _BANDED_COLOURS, _BAND = 0.3, 128, 8
_FORMATS = ("PNG", "JPEG", "BMP", "TIFF", "WEBP")

# Pillow warns at a size that is past our own limit, where the user gets an error anyway.
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)


def is_dicom(content: bytes) -> bool:
    return content[DICOM_HEAD - 4 : DICOM_HEAD] == b"DICM"


def read_frame(path: Path) -> Image.Image:
    return decode(read_bytes(path), path)


def decode(content: bytes, source: object) -> Image.Image:
    """Decode by content, whatever the file is called. The size is checked before any pixel is."""
    if not content:
        raise UnreadableFile(source, "the file is empty")
    if is_dicom(content):
        from entrep.imaging.dicom import Dicom

        dicom = Dicom(io.BytesIO(content), source)
        if dicom.sequence():
            raise UnreadableFile(source, "is a video, not one frame. Add it to a library.")
        return dicom.picture()
    try:
        image = _open(content)
        check_size(image.width, image.height, source)
        deep_colour = image.mode == "RGB" and any(";16" in _raw_mode(tile.args) for tile in image.tile)
        ImageOps.exif_transpose(image, in_place=True)
        if deep_colour:
            return _deep_colour(image, content)
        return _smooth_palette(_to_rgb(image)) if image.mode == "P" else _to_rgb(image)
    except UnreadableFile:
        raise
    except Image.DecompressionBombError as error:
        raise UnreadableFile(source, f"is too large; {PIXEL_LIMIT}") from error
    except UnidentifiedImageError as error:
        raise UnreadableFile(source, "not a PNG, JPEG, BMP, TIFF or WebP image") from error
    except Exception as error:  # Pillow's decoders raise many unrelated types on damaged bytes.
        raise UnreadableFile(source, f"truncated or damaged image ({first_line(error)})") from error


def _open(content: bytes) -> ImageFile.ImageFile:
    return Image.open(io.BytesIO(content), formats=_FORMATS)


def _raw_mode(args: object) -> str:
    return str(args[0] if isinstance(args, tuple) and args else args)


def _to_rgb(image: Image.Image) -> Image.Image:
    if image.mode == "F" or image.mode.startswith("I"):
        return to_eight_bits(np.asarray(image))
    if image.has_transparency_data:
        # What is transparent lies outside the field of view, which is black.
        black = Image.new("RGBA", image.size, "black")
        return Image.alpha_composite(black, image.convert("RGBA")).convert("RGB")
    if image.mode == "CMYK" and (profile := image.info.get("icc_profile")):
        from PIL import ImageCms

        srgb = ImageCms.createProfile("sRGB")
        return ImageCms.buildTransform(io.BytesIO(profile), srgb, "CMYK", "RGB").apply(image)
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


def _deep_colour(high: Image.Image, content: bytes) -> Image.Image:
    """Pillow keeps only the high byte of 16-bit colour, which leaves a 12-bit frame nearly black."""
    if np.asarray(high).max() >= 64:
        return high
    low = _open(content)
    if low.format == "BMP":  # Its ";16" is 16 bits a pixel, not a channel.
        return high
    for index, tile in enumerate(low.tile):
        # Read with the opposite byte order, the byte that Pillow keeps is the low one.
        mode = _raw_mode(tile.args)
        swapped = mode[:-1] + ("L" if mode.endswith("B") else "B")
        args = (swapped, *tile.args[1:]) if isinstance(tile.args, tuple) else swapped
        low.tile[index] = tile._replace(args=args)
    return to_eight_bits(np.asarray(high).astype(np.uint16) << 8 | np.asarray(ImageOps.exif_transpose(low)))
