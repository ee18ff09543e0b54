"""Find the endoscope's field of view: a threshold, a morphological opening and connected components.

The imaging modules import SciPy where they use it, so that a text search does not wait for it.
"""

import numpy as np
from PIL import Image, ImageDraw

Box = tuple[float, float, float, float]

_GRID = 128
_MAX_SURROUND_LEVEL = 32
_MIN_AREA = 0.04


def brightest(image: Image.Image) -> np.ndarray:
    """Return each pixel's greatest channel."""
    pixels = np.asarray(image)
    return np.maximum(np.maximum(pixels[..., 0], pixels[..., 1]), pixels[..., 2])


def percentiles(pixels: np.ndarray, *ranks: float) -> np.ndarray:
    """As `np.percentile`, but quicker for a few thousand bytes."""
    ordered = np.sort(pixels, axis=None, kind="stable")
    below, share = np.divmod(np.array(ranks) / 100 * (len(ordered) - 1), 1)
    low, high = ordered[below.astype(int)], ordered[below.astype(int) + 1]
    return low + (high - low) * share


def _eroded(mask: np.ndarray) -> np.ndarray:
    """Binary erosion with a 7 × 7 square. As SciPy's minimum filter, but quicker."""
    kept = np.ones((_GRID + 6, _GRID + 6), bool)
    kept[3:-3, 3:-3] = mask
    for step in (1, 2, 3):
        kept = kept[step:] & kept[:-step]
        kept = kept[:, step:] & kept[:, :-step]
    return kept


def _lit_mask(image: Image.Image) -> np.ndarray | None:
    """Mark the lit area on a coarse grid, or return None where there is no dark surround.

    Thin or small marks in the surround, such as burned-in text, are not part of it. No shape is
    assumed: discs are often cut by the frame's edge, and some scopes give an octagon.
    """
    from scipy import ndimage

    value = brightest(image.resize((_GRID, _GRID), Image.Resampling.BOX))
    black, white = percentiles(value, 3, 98)
    if black > _MAX_SURROUND_LEVEL:
        return None
    lit = value > black + np.clip(0.06 * (white - black), 4, 12)
    components, count = ndimage.label(~_eroded(~_eroded(lit)))
    if not count:
        return None
    areas = np.bincount(components.ravel())
    areas[0] = 0
    # A dark glottis or airway can cut the lit area in two, so every large part counts.
    kept = (areas >= 0.1 * areas.max())[components]
    return kept if kept.mean() >= _MIN_AREA else None


def lit_area(image: Image.Image) -> Box:
    """Return the box around the lit area, or the whole frame where there is no dark surround."""
    if (lit := _lit_mask(image)) is None:
        return 0.0, 0.0, float(image.width), float(image.height)
    xs, ys = np.flatnonzero(lit.any(axis=0)).tolist(), np.flatnonzero(lit.any(axis=1)).tolist()
    scale_x, scale_y = image.width / _GRID, image.height / _GRID
    return xs[0] * scale_x, ys[0] * scale_y, (xs[-1] + 1) * scale_x, (ys[-1] + 1) * scale_y


def field_of_view(image: Image.Image) -> Box:
    return lit_area(image)


def mask_to_field_of_view(image: Image.Image) -> Image.Image:
    """Crop to the field of view, and blacken the corners around it, where text is burned in too."""
    from scipy import ndimage, spatial

    # The opening removes thin strokes: on the coarse grid, lines of text would blur into one lit block.
    opened = ndimage.grey_opening(brightest(image), max(3, min(image.size) // 60))
    if (lit := _lit_mask(Image.fromarray(opened).convert("RGB"))) is None:
        return image
    points = np.argwhere(lit)[:, ::-1]
    corners = np.concatenate([points + step for step in ((0, 0), (0, 1), (1, 0), (1, 1))])
    outline = corners[spatial.ConvexHull(corners).vertices] * np.array(image.size) / _GRID
    mask = Image.new("L", image.size)
    ImageDraw.Draw(mask).polygon(outline.ravel().tolist(), fill=255)
    return Image.composite(image, Image.new("RGB", image.size), mask).crop(mask.getbbox())
