"""Binary morphology on the coarse grid on which the field of view is found."""

import numpy as np
from PIL import Image, ImageDraw

GRID = 128
MIN_AREA = 0.04


def eroded(mask: np.ndarray, radius: int) -> np.ndarray:
    """Binary erosion with a square, of a radius up to 3. As SciPy's minimum filter, but quicker."""
    kept = np.ones((GRID + 2 * radius,) * 2, bool)
    kept[radius:-radius, radius:-radius] = mask
    for step in {1: (1, 1), 2: (1, 1, 2), 3: (1, 2, 3)}[radius]:
        kept = kept[step:] & kept[:-step]
        kept = kept[:, step:] & kept[:, :-step]
    return kept


def dilated(mask: np.ndarray, radius: int) -> np.ndarray:
    return ~eroded(~mask, radius)


def opened(mask: np.ndarray, radius: int) -> np.ndarray:
    return dilated(eroded(mask, radius), radius)


def largest(mask: np.ndarray) -> np.ndarray:
    """Return the largest connected component."""
    from scipy import ndimage

    parts, count = ndimage.label(mask)
    return parts == 1 + np.bincount(parts.ravel())[1:].argmax() if count else mask


def outline(mask: np.ndarray) -> np.ndarray:
    """Return the vertices, as x and y, of the convex hull around the cells' corners."""
    from scipy import spatial

    rows = np.flatnonzero(mask.any(axis=1))
    ends = mask[rows].argmax(axis=1), GRID - mask[rows, ::-1].argmax(axis=1)
    corners = np.concatenate([np.column_stack([xs, ys]) for xs in ends for ys in (rows, rows + 1)])
    return corners[spatial.ConvexHull(corners).vertices]


def hull(mask: np.ndarray) -> np.ndarray:
    """Mark the cells whose corners all lie in the convex hull."""
    canvas = Image.new("1", (GRID + 1, GRID + 1))
    ImageDraw.Draw(canvas).polygon(outline(mask).ravel().tolist(), fill=1)
    corners = np.asarray(canvas)
    return mask | (corners[:-1, :-1] & corners[1:, :-1] & corners[:-1, 1:] & corners[1:, 1:])
