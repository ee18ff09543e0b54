"""Find the part of a frame that the endoscope lights."""

import numpy as np
from PIL import Image
from scipy import ndimage

Box = tuple[float, float, float, float]

_GRID = 128
_BRIGHTEST_SURROUND = 32
_LEAST_AREA = 0.04


def field_of_view(image: Image.Image) -> Box:
    """Return the box around the lit area, or the whole frame where there is no dark surround.

    Thin or small marks in the surround, such as burned-in text, stay outside the box. No shape is
    assumed: discs are often cut by the frame's edge, and some scopes give an octagon.
    """
    whole = (0.0, 0.0, float(image.width), float(image.height))
    fine = np.asarray(image.resize((_GRID, _GRID), Image.Resampling.BOX))
    value = np.maximum(np.maximum(fine[..., 0], fine[..., 1]), fine[..., 2])
    black, white = np.percentile(value, (3, 98))
    if black > _BRIGHTEST_SURROUND:
        return whole
    lit = value > black + np.clip(0.06 * (white - black), 4, 12)
    solid = ndimage.maximum_filter(ndimage.minimum_filter(lit, 7), 7)
    parts, count = ndimage.label(solid)
    if not count:
        return whole
    areas = np.bincount(parts.ravel())
    areas[0] = 0
    # A dark glottis or airway can cut the lit area in two, so every large part counts.
    kept = (areas >= 0.1 * areas.max())[parts]
    if kept.mean() < _LEAST_AREA:
        return whole
    xs, ys = np.flatnonzero(kept.any(axis=0)), np.flatnonzero(kept.any(axis=1))
    across, down = image.width / _GRID, image.height / _GRID
    return (
        float(xs[0] * across),
        float(ys[0] * down),
        float((xs[-1] + 1) * across),
        float((ys[-1] + 1) * down),
    )
