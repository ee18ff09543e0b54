"""Write pictures that carry their pixels and nothing else."""

import io
from math import ceil, floor

from PIL import Image

from entrep.imaging.field_of_view import Box

_THUMBNAIL_SIDE = 256


def _encoded(image: Image.Image, kind: str, **options: int) -> bytes:
    bare, content = image.copy(), io.BytesIO()
    bare.info = {}
    bare.save(content, kind, **options)
    return content.getvalue()


def jpeg_bytes(image: Image.Image, quality: int = 92) -> bytes:
    return _encoded(image, "JPEG", quality=quality)


def png_bytes(image: Image.Image) -> bytes:
    return _encoded(image, "PNG", compress_level=3)


def bmp_bytes(image: Image.Image) -> bytes:
    return _encoded(image, "BMP")


def thumbnail(image: Image.Image, box: Box) -> bytes:
    """Return the field of view as a small JPEG."""
    view = image.crop((floor(box[0]), floor(box[1]), ceil(box[2]), ceil(box[3])))
    view.thumbnail((_THUMBNAIL_SIDE, _THUMBNAIL_SIDE), Image.Resampling.BILINEAR)
    return jpeg_bytes(view, 85)
