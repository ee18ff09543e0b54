"""Write pictures that carry their pixels and nothing else."""

import io

from PIL import Image

from entrep.imaging.field_of_view import Box

THUMBNAIL_SIDE = 256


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
    width, height = box[2] - box[0], box[3] - box[1]
    scale = min(1, THUMBNAIL_SIDE / max(width, height))
    size = max(1, round(width * scale)), max(1, round(height * scale))
    return jpeg_bytes(image.resize(size, Image.Resampling.BILINEAR, box, reducing_gap=2), 85)
