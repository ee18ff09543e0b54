"""Find the part of a frame that the endoscope lights.

SciPy is imported where it is used, here and beside, since a search by words would wait for it in vain.
"""

import numpy as np
from PIL import Image, ImageDraw

Box = tuple[float, float, float, float]

_GRID = 128
_BRIGHTEST_SURROUND = 32
_LEAST_AREA = 0.04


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


def _eroded(marks: np.ndarray) -> np.ndarray:
    """Keep the cells whose 7 × 7 neighbours are all marked. As SciPy's minimum filter, but quicker."""
    kept = np.ones((_GRID + 6, _GRID + 6), bool)
    kept[3:-3, 3:-3] = marks
    for step in (1, 2, 3):
        kept = kept[step:] & kept[:-step]
        kept = kept[:, step:] & kept[:, :-step]
    return kept


def _lit(image: Image.Image) -> np.ndarray | None:
    """Mark the lit area on a coarse grid, or return None where there is no dark surround.

    Thin or small marks in the surround, such as burned-in text, are not part of it. No shape is
    assumed: discs are often cut by the frame's edge, and some scopes give an octagon.
    """
    from scipy import ndimage

    value = brightest(image.resize((_GRID, _GRID), Image.Resampling.BOX))
    black, white = percentiles(value, 3, 98)
    if black > _BRIGHTEST_SURROUND:
        return None
    lit = value > black + np.clip(0.06 * (white - black), 4, 12)
    solid = ~_eroded(~_eroded(lit))
    parts, count = ndimage.label(solid)
    if not count:
        return None
    areas = np.bincount(parts.ravel())
    areas[0] = 0
    # A dark glottis or airway can cut the lit area in two, so every large part counts.
    kept = (areas >= 0.1 * areas.max())[parts]
    return kept if kept.mean() >= _LEAST_AREA else None


def field_of_view(image: Image.Image) -> Box:
    """Return the box around the lit area, or the whole frame where there is no dark surround."""
    if (kept := _lit(image)) is None:
        return 0.0, 0.0, float(image.width), float(image.height)
    xs, ys = np.flatnonzero(kept.any(axis=0)), np.flatnonzero(kept.any(axis=1))
    across, down = image.width / _GRID, image.height / _GRID
    return (
        float(xs[0] * across),
        float(ys[0] * down),
        float((xs[-1] + 1) * across),
        float((ys[-1] + 1) * down),
    )


def only_the_field(image: Image.Image) -> Image.Image:
    """Crop to the field of view, and blacken the corners around it, where text is burned in too."""
    from scipy.spatial import ConvexHull

    if (kept := _lit(_without_strokes(image))) is None:
        return image
    cells = np.argwhere(kept)[:, ::-1]
    corners = np.concatenate([cells + step for step in ((0, 0), (0, 1), (1, 0), (1, 1))])
    outline = corners[ConvexHull(corners).vertices] * np.array(image.size) / _GRID
    mask = Image.new("L", image.size)
    ImageDraw.Draw(mask).polygon(outline.ravel().tolist(), fill=255)
    return Image.composite(image, Image.new("RGB", image.size), mask).crop(mask.getbbox())


def _without_strokes(image: Image.Image) -> Image.Image:
    """On the coarse grid, several lines of text would blur into one lit block."""
    from scipy import ndimage

    reach = max(3, min(image.size) // 60)
    opened = ndimage.grey_opening(brightest(image), reach)
    return Image.fromarray(opened).convert("RGB")
