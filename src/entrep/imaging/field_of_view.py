"""Find the endoscope's field of view: a threshold, a morphological opening and connected components.

The imaging modules import SciPy where they use it, so that a text search does not wait for it.
"""

import numpy as np
from PIL import Image, ImageDraw

from entrep.imaging.grid import GRID, MIN_AREA, eroded, opened, outline
from entrep.imaging.surround import Picture, find_picture

Box = tuple[float, float, float, float]

_MAX_SURROUND_LEVEL = 32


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


def _lit_mask(image: Image.Image, within: np.ndarray | None = None) -> np.ndarray | None:
    """Mark the lit area on a coarse grid, or return None where there is no dark surround.

    Thin or small marks in the surround, such as burned-in text, are not part of it. No shape is
    assumed: discs are often cut by the frame's edge, and some scopes give an octagon.
    """
    from scipy import ndimage

    value = brightest(image.resize((GRID, GRID), Image.Resampling.BOX))
    black, white = percentiles(value if within is None else value[within], 3, 98)
    if black > _MAX_SURROUND_LEVEL:
        return None
    lit = value > black + np.clip(0.06 * (white - black), 4, 12)
    components, count = ndimage.label(opened(lit if within is None else lit & within, 3))
    if not count:
        return None
    areas = np.bincount(components.ravel())
    areas[0] = 0
    # A dark glottis or airway can cut the lit area in two, so every large part counts.
    kept = (areas >= 0.1 * areas.max())[components]
    return kept if kept.mean() >= MIN_AREA else None


def _field_cells(image: Image.Image, picture: Picture | None) -> np.ndarray | None:
    if picture is None:
        return _lit_mask(image)
    lit = None if picture.is_field else _lit_mask(image, picture.cells)
    return picture.cells if lit is None else lit


def _box(cells: np.ndarray | None, image: Image.Image) -> Box:
    if cells is None:
        return 0.0, 0.0, float(image.width), float(image.height)
    xs, ys = np.flatnonzero(cells.any(axis=0)).tolist(), np.flatnonzero(cells.any(axis=1)).tolist()
    scale_x, scale_y = image.width / GRID, image.height / GRID
    return xs[0] * scale_x, ys[0] * scale_y, (xs[-1] + 1) * scale_x, (ys[-1] + 1) * scale_y


def lit_area(image: Image.Image) -> Box:
    """Return the box around the lit area, or the whole frame where there is no dark surround."""
    return _box(_lit_mask(image), image)


def field_of_view(image: Image.Image) -> Box:
    """Return the box around the field, without bars, panels or a surround of any flat colour."""
    return _box(_field_cells(image, find_picture(image)), image)


def field_mask(image: Image.Image) -> Image.Image | None:
    """Return a mask that is white on the field of view, or None where no field is found."""
    from scipy import ndimage

    # The opening removes thin strokes: on the coarse grid, lines of text would blur into one lit block.
    without_text = ndimage.grey_opening(brightest(image), max(3, min(image.size) // 60))
    picture = find_picture(image)
    if (cells := _field_cells(Image.fromarray(without_text).convert("RGB"), picture)) is None:
        return None
    if picture and picture.is_field:
        # The cells on the rim are partly surround, which would show as a bright fringe.
        cells = eroded(cells, 1)
    mask = Image.new("L", image.size)
    ImageDraw.Draw(mask).polygon((outline(cells) * np.array(image.size) / GRID).ravel().tolist(), fill=255)
    if picture:
        # The hull would take in a panel that covers a corner of the field.
        mask.paste(0, mask=Image.fromarray(~picture.cells).resize(image.size))
    return mask


def mask_to_field_of_view(image: Image.Image) -> Image.Image:
    """Crop to the field of view, and blacken the corners around it, where text is burned in too."""
    if (mask := field_mask(image)) is None:
        return image
    return Image.composite(image, Image.new("RGB", image.size), mask).crop(mask.getbbox())


def may_hold_text(image: Image.Image, masked: Image.Image) -> bool:
    """Tell from `mask_to_field_of_view`'s result whether it found no field stop to crop to.

    A picture that fills a corner has none there, and recorders write over such a picture's corners.
    """
    inset = min(masked.size) // 50
    xs, ys = (inset, masked.width - 1 - inset), (inset, masked.height - 1 - inset)
    return masked is image or any(masked.getpixel((x, y)) != (0, 0, 0) for x in xs for y in ys)
