"""No-reference image quality: brightness, and sharpness as a ratio of differences of Gaussians."""

from collections.abc import Sequence
from functools import cache

import numpy as np
from PIL import Image

from entrep.imaging.field_of_view import Box, brightest, percentiles

TOO_DARK, BLURRED = "too-dark", "blurred"
# Brightness and sharpness. Soft but readable eardrums reach down to 0.18; a blur of a fiftieth of the
# frame leaves about 0.12.
DEFAULT_LIMITS = (20, 0.15)
_WELL_LIT, _BURNT_OUT = 110, 240


@cache
def _blur(sigma: int) -> np.ndarray:
    """A Gaussian filter along one side, as a matrix. On so small a picture two products are quicker."""
    from scipy import ndimage

    return ndimage.gaussian_filter1d(np.eye(64, dtype=np.float32), sigma, axis=0)


def _sharpness(image: Image.Image, box: Box) -> float:
    """Return fine detail relative to coarse, away from the field's rim, which is always sharp."""
    left, top, right, bottom = box
    dx, dy = 0.15 * (right - left), 0.15 * (bottom - top)
    middle = image.resize((64, 64), Image.Resampling.BILINEAR, (left + dx, top + dy, right - dx, bottom - dy))
    grey = np.asarray(middle, np.float32) @ np.full(3, 1 / 3, np.float32)
    soft, softer = (blur @ grey @ blur.T for blur in map(_blur, (1, 4)))
    inside = np.s_[8:-8, 8:-8]
    return float((grey - soft)[inside].std() / ((soft - softer)[inside].std() + 0.5))


def measure(image: Image.Image, box: Box) -> np.ndarray:
    """Return the frame's brightness and its sharpness."""
    small = image.resize((32, 32), Image.Resampling.NEAREST)
    return np.array([*percentiles(brightest(small), 95), _sharpness(image, box)], np.float32)


def limits_for(measures: np.ndarray) -> tuple[float, ...]:
    """Lower the usual limits where the training frames themselves are darker or softer."""
    return tuple(np.minimum(DEFAULT_LIMITS, 0.8 * np.quantile(measures, 0.02, axis=0)).tolist())


def quality_flag(image: Image.Image, box: Box, limits: Sequence[float]) -> str | None:
    below = measure(image, box) < limits
    return TOO_DARK if below[0] else BLURRED if below[1] else None


def fine_detail(view: Image.Image) -> float:
    """Return the contrast of the finest detail in the middle of a field of view.

    Unlike the sharpness in `measure`, it falls with the slightest blur, so it ranks views of one site.
    """
    from scipy import ndimage

    grey = _middle(view.convert("L"))
    return float((grey - ndimage.gaussian_filter(grey, 1))[4:-4, 4:-4].std() / (grey.mean() + 10))


def exposure(view: Image.Image) -> float:
    """Return the share of a field of view's middle that is well lit: neither dim nor burnt out."""
    pixels = _middle(view)
    lit = np.clip(pixels.max(axis=2) / _WELL_LIT, 0, 1)
    return float((lit * (pixels.min(axis=2) < _BURNT_OUT)).mean())


def _middle(view: Image.Image) -> np.ndarray:
    box = 0.18 * view.width, 0.18 * view.height, 0.82 * view.width, 0.82 * view.height
    return np.asarray(view.resize((160, 160), Image.Resampling.BILINEAR, box), np.float32)
