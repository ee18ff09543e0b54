"""Near-duplicate detection by the correlation of high-passed thumbnails, which survives resizing."""

from collections.abc import Iterator

import numpy as np
from PIL import Image

_SIDE = 24
_MIN_CORRELATION = 0.995
_BLOCK = 1024


def signature(image: Image.Image) -> np.ndarray:
    """Return a unit vector of the frame's coarse detail, or zeros for a blank frame.

    Only the middle counts and slow shading is removed: every endoscopy frame is a bright disc on
    black, and would otherwise resemble every other.
    """
    from scipy import ndimage

    half = 0.3 * min(image.size)
    x, y = image.width / 2, image.height / 2
    small = image.resize((_SIDE, _SIDE), Image.Resampling.BILINEAR, (x - half, y - half, x + half, y + half))
    grey = np.asarray(small, np.float32).mean(axis=2)
    detail = (grey - ndimage.gaussian_filter(grey, 3)).ravel()
    length = np.linalg.norm(detail)
    return detail / length if length > _SIDE / 2 else np.zeros_like(detail)


def near_duplicate_pairs(signatures: np.ndarray) -> Iterator[tuple[int, int]]:
    """Yield pairs (i, j), i < j, that look the same."""
    for start in range(0, len(signatures), _BLOCK):
        alike = signatures[start : start + _BLOCK] @ signatures[start:].T >= _MIN_CORRELATION
        for i, j in np.argwhere(np.triu(alike, 1)).tolist():
            yield start + i, start + j
