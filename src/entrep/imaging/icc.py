"""Convert a picture from its embedded ICC profile to sRGB, which an untagged frame is taken to be."""

import io
from functools import lru_cache

from PIL import Image, ImageCms

_UNUSABLE = "its colour profile is damaged or does not fit, so its colours may be off"


@lru_cache(maxsize=8)
def _transform(profile: bytes, mode: str) -> ImageCms.ImageCmsTransform | None:
    embedded = ImageCms.ImageCmsProfile(io.BytesIO(profile))
    if mode == "RGB" and (embedded.profile.profile_description or "").startswith("sRGB"):
        return None
    return ImageCms.buildTransform(embedded, ImageCms.createProfile("sRGB"), mode, "RGB")


def to_srgb(image: Image.Image, profile: bytes | None, notes: list[str]) -> Image.Image:
    """`image` is RGB or CMYK. A profile that cannot be used adds to `notes`, and does not cost the frame."""
    try:
        if profile and (transform := _transform(profile, image.mode)):
            return transform.apply(image)
    except (OSError, TypeError, ValueError, ImageCms.PyCMSError):
        if _UNUSABLE not in notes:
            notes.append(_UNUSABLE)
    return image if image.mode == "RGB" else image.convert("RGB")
