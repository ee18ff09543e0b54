"""Find what a recorder draws around the picture: title bars, side panels and a surround of one colour.

Tissue can be as flat as they are, where it is overexposed. So a flat region counts only if it reaches
the frame's edge, ends in a step and not a ramp, and either has straight sides or encloses a convex field.
"""

from dataclasses import dataclass

import numpy as np
from PIL import Image

from entrep.imaging.grid import GRID, MIN_AREA, dilated, eroded, hull, largest, opened

_TOLERANCE, _SMEAR, _RINGING = 6, 20, 32
_BLACK, _DARK = 12, 40
_MIN_REGION = 0.025
_MIN_BORDER_CELLS = 36
_MAX_COLOURS = 5
_MIN_STEP, _MIN_STEP_SHARE = 12, 0.75
_MIN_LINE, _MIN_STRAIGHT_SHARE = 16, 0.65
_MIN_SOLIDITY = 0.9


@dataclass(frozen=True)
class Picture:
    """The cells that the recorder left for the picture. Unless `is_field`, they may hold a dark surround."""

    cells: np.ndarray
    is_field: bool


def _border(cells: np.ndarray, rings: tuple[int, ...] = (1,)) -> np.ndarray:
    """The outermost ring of cells is left out, since some recorders draw a line around the frame."""
    lines = [*rings, *(-1 - ring for ring in rings)]
    return np.concatenate([cells[..., at, :] for at in lines] + [cells[..., at] for at in lines], axis=-1)


def _flat_colours(planes: np.ndarray) -> list[np.ndarray]:
    """Return the colours that the border holds for a stretch, the commonest first."""
    border = _border(planes, (1, 6))
    codes = np.array([1 << 10, 1 << 5, 1]) @ (border >> 3)
    values, counts = np.unique(codes, return_counts=True)
    colours: list[np.ndarray] = []
    for index in np.argsort(-counts, kind="stable")[: 2 * _MAX_COLOURS]:
        # Noise can spread one colour over neighbouring bins.
        if counts[index] < _MIN_BORDER_CELLS / 2:
            break
        colour = np.sort(border[:, codes == values[index]])[:, counts[index] // 2]
        distance = np.abs(border - colour[:, None]).max(axis=0)
        # Smooth tissue drifts through a colour, and so has as many cells near it as on it.
        on, near = np.count_nonzero(distance <= 3), np.count_nonzero(distance <= 10)
        flat = on >= max(_MIN_BORDER_CELLS, 0.65 * near)
        if flat and all(np.abs(colour - other).max() > _TOLERANCE for other in colours):
            colours.append(colour)
    return colours[:_MAX_COLOURS]


def _ends_in_step(region: np.ndarray, distance: np.ndarray) -> bool:
    """Two cells outside a drawn region, the colour has changed almost as much as it will by five."""
    one = dilated(region, 1)
    two = dilated(one, 1)
    near = np.sort(distance[two & ~one])
    if not near.size or near[near.size // 3] < _MIN_STEP:
        return False
    four = dilated(two, 2)
    far = distance[dilated(four, 1) & ~four]
    return bool(far.size and near.mean() >= _MIN_STEP_SHARE * far.mean())


def _flat_region(distance: np.ndarray) -> np.ndarray | None:
    """Mark a colour's cells that reach the border, with their text, if they look drawn."""
    from scipy import ndimage

    # Most frames end at one of two checks, before the dearer search for connected components.
    if np.count_nonzero(distance <= 2) < 0.7 * np.count_nonzero(distance <= _TOLERANCE):
        return None
    solid = opened(~opened(distance > _TOLERANCE, 3), 1)
    edge = distance[dilated(solid, 3) & ~solid]
    if solid.mean() < _MIN_REGION or np.count_nonzero(edge >= _MIN_STEP) <= 0.25 * edge.size:
        return None
    parts, _ = ndimage.label(solid)
    bounds, region, rectangles = ndimage.find_objects(parts), np.zeros_like(solid), np.zeros_like(solid)
    # JPEG tints the gaps in dense text, so that they are only near the panel's colour.
    showing = ~opened(distance > _RINGING, 3)
    for label in np.setdiff1d(_border(parts), 0):
        region |= (part := parts == label)
        rows, columns = bounds[label - 1]
        for box in (np.s_[rows, :], np.s_[:, columns], np.s_[rows, columns]):
            if part[box].mean() >= 0.5 and showing[box].mean() >= 0.98:
                rectangles[box] = True
    # JPEG smears a neighbour's colour into a panel's edge.
    region |= rectangles | (dilated(rectangles, 2) & (distance <= _SMEAR))
    return region if region.mean() >= _MIN_REGION and _ends_in_step(region, distance) else None


def _has_straight_sides(region: np.ndarray) -> bool:
    # JPEG ringing leaves notches in an edge.
    region = opened(~opened(~region, 3), 1)
    lines = np.concatenate([np.diff(region, axis=axis).sum(axis=1 - axis) for axis in (0, 1)])
    return bool(lines[lines >= _MIN_LINE].sum() >= _MIN_STRAIGHT_SHARE * lines.sum())


def _with_text(region: np.ndarray, distance: np.ndarray) -> np.ndarray:
    """Add blocks of dense text: gaps in the region, through which its colour still shows."""
    from scipy import ndimage

    filled = region.copy()
    for axis in (0, 1):
        before = region.cumsum(axis)
        gaps, _ = ndimage.label((before > 0) & (before < before.max(axis, keepdims=True)) & ~region)
        areas, showing = np.bincount(gaps.ravel()), np.bincount(gaps.ravel(), (distance <= _RINGING).ravel())
        filled |= ((showing >= 0.4 * areas) & (areas < 0.5 * region.sum()))[gaps] & (gaps > 0)
    return filled


def _enclosed(surround: np.ndarray, panels: np.ndarray) -> np.ndarray | None:
    """Return the convex field that a surround encloses, if it does."""
    inside = largest(opened(~surround & ~panels, 3))
    if inside.mean() < MIN_AREA:
        return None
    field = hull(inside)
    ys, xs = np.flatnonzero(field.any(axis=1)), np.flatnonzero(field.any(axis=0))
    corners = surround[np.ix_([ys[1], ys[-2]], [xs[1], xs[-2]])]
    return field & ~panels if corners.sum() >= 2 and inside.sum() >= _MIN_SOLIDITY * field.sum() else None


def find_picture(image: Image.Image) -> Picture | None:
    """Return None where the picture has a dark surround alone, or none."""
    # Single pixels, not means: between the strokes of a text, the panel keeps its own colour.
    sample = np.asarray(image.resize((GRID, GRID), Image.Resampling.NEAREST))
    planes = np.ascontiguousarray(sample.transpose(2, 0, 1), np.int16)
    drawn: list[tuple[np.ndarray, bool]] = []
    for colour in sorted(_flat_colours(planes), key=lambda colour: -colour.max()):
        black = colour.max() <= _BLACK
        if black and not drawn:
            break
        distance = np.abs(planes - colour[:, None, None]).max(axis=0)
        if (region := _flat_region(distance)) is not None:
            panel = _with_text(region, distance)
            straight, spans = _has_straight_sides(panel), panel.all(axis=0).any() or panel.all(axis=1).any()
            # Shadows are flat too, so a dark region must be a whole bar.
            if colour.max() > _DARK or (straight and spans):
                drawn.append((panel if straight else region, straight))
    if not drawn:
        return None
    panels = np.zeros((GRID, GRID), bool)
    for region, straight in drawn:
        panels |= region & straight
    for region, straight in drawn:
        if not straight and (field := _enclosed(region, panels)) is not None:
            return Picture(field, is_field=True)
    # The cells on a panel's edge are partly panel.
    cells = largest(opened(eroded(~panels, 1), 3))
    return Picture(cells, is_field=False) if panels.any() and cells.mean() >= MIN_AREA else None
