"""Domain randomisation (Tobin and others, 2017): show a frame as another endoscope might have.

Where each class comes from one device, a head would learn the device. These views vary the framing, the
colours, the optics and the field stop instead. They never mirror, since that would change the side.
"""

import numpy as np
from PIL import Image, ImageDraw, ImageFilter, ImageOps

from entrep.imaging.field_of_view import Box

SIDE = 224
_AXIS = np.linspace(-1, 1, SIDE, dtype=np.float32)
_MAX_TURN = np.radians(20)
_LUMA = np.array([0.299, 0.587, 0.114], np.float32)


def _tissue_colour(rng: np.random.Generator) -> np.ndarray:
    """Between deep red and pale orange, with the red channel at 1."""
    green = rng.uniform(0.4, 0.9)
    return np.array([1, green, green * rng.uniform(0.5, 1.1)], np.float32)


def _smooth_noise(rng: np.random.Generator, cells: int, channels: int = 1) -> np.ndarray:
    """Return SIDE × SIDE × channels values of about −1 to 1 that vary over `cells` steps."""
    grids = rng.uniform(-1, 1, (channels, cells, cells)).astype(np.float32)
    fields = (Image.fromarray(grid).resize((SIDE, SIDE), Image.Resampling.BICUBIC) for grid in grids)
    return np.dstack([*map(np.asarray, fields)])


def _reframe(square: Image.Image, zoom: float, centre: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Turn, stretch and scale the picture, and put its middle at `centre`."""
    turn, stretch = rng.uniform(-_MAX_TURN, _MAX_TURN), np.exp(rng.uniform(-0.15, 0.15))
    rotation = np.array([[np.cos(turn), -np.sin(turn)], [np.sin(turn), np.cos(turn)]])
    matrix = np.diag([stretch, 1 / stretch]) @ rotation / zoom
    offset = SIDE / 2 - matrix @ (SIDE / 2 * (1 + centre))
    terms = np.c_[matrix, offset].ravel().tolist()
    moved = square.transform((SIDE, SIDE), Image.Transform.AFFINE, terms, Image.Resampling.BILINEAR)
    return np.asarray(moved, np.float32) / 255


def _from_afar(square: Image.Image, rng: np.random.Generator) -> np.ndarray:
    """Shrink the view into a smooth wall of tissue, as a wide-angle scope in a canal shows it."""
    zoom = rng.uniform(0.45, 0.9)
    centre = rng.uniform(-0.6, 0.6, 2) * (1 - zoom)
    radius = np.hypot(_AXIS - centre[0], _AXIS[:, None] - centre[1])[..., None] / zoom
    opening = rng.uniform(0.7, 0.9) + 0.1 * _smooth_noise(rng, 5)
    inside = np.clip((opening - radius) / rng.uniform(0.05, 0.3) + 0.3, 0, 1)
    light = rng.uniform(0.6, 1) + 0.3 * _smooth_noise(rng, 3) + 0.04 * _smooth_noise(rng, 12)
    wall = _tissue_colour(rng) ** np.exp(0.6 * _smooth_noise(rng, 3)) * light
    return inside * _reframe(square, zoom, centre, rng) * rng.uniform(0.55, 1) + (1 - inside) * wall


def _recolour(pixels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Change saturation, white balance, lighting and gamma. Some views become grey, or tinted grey."""
    grey, choice = (pixels @ _LUMA)[..., None].clip(0, 1), rng.random()
    if choice < 0.1:
        pixels = grey.repeat(3, axis=2)
    elif choice < 0.25:
        pixels = grey ** (1 / _tissue_colour(rng))
    else:
        balance = np.exp(rng.uniform(-0.2, 0.2, 3).astype(np.float32) + 0.08 * _smooth_noise(rng, 3, 3))
        pixels = (grey + rng.uniform(0.6, 1.7) * (pixels - grey)) * balance
    lit = pixels * np.exp(rng.uniform(-0.2, 0.2) + 0.2 * _smooth_noise(rng, 3))
    return lit.clip(0, 1) ** np.exp(rng.uniform(-0.45, 0.45))


def randomised(image: Image.Image, box: Box, seed: int) -> Image.Image:
    """Return a square view of the field of view `box`. One seed always gives the same view."""
    rng, square = np.random.default_rng(seed), image.resize((SIDE, SIDE), Image.Resampling.BICUBIC, box=box)
    square = ImageOps.autocontrast(square, cutoff=1, preserve_tone=True)
    if afar := rng.random() < 0.5:
        pixels = _from_afar(square, rng)
    else:
        pixels = _reframe(square, rng.uniform(1, 1.35), rng.uniform(-0.1, 0.1, 2), rng)
    view = Image.fromarray((255 * _recolour(pixels, rng)).astype(np.uint8))
    if rng.random() < 0.4:
        view = view.filter(ImageFilter.GaussianBlur(rng.uniform(0.5, 1.5)))
    if afar or rng.random() < 0.5:
        stop = Image.new("L", view.size)
        ImageDraw.Draw(stop).ellipse((0, 0, SIDE - 1, SIDE - 1), 255)
        view = Image.composite(view, Image.new("RGB", view.size, "white" if rng.random() < 0.15 else 0), stop)
    return view
