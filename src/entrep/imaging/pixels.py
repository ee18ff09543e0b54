"""Limits and conversions that every decoder shares."""

import numpy as np
from PIL import Image

from entrep.core.errors import UnreadableFile

MAX_PIXELS = 50_000_000
PIXEL_LIMIT = f"the limit is {MAX_PIXELS:,} pixels"


def check_size(width: int, height: int, source: object) -> None:
    if width * height > MAX_PIXELS:
        raise UnreadableFile(source, f"is {width} × {height}; {PIXEL_LIMIT}")


def square_width(width: int, pixel_aspect: float) -> int:
    """Return the width in square pixels. `pixel_aspect` is a pixel's width over its height."""
    return max(1, round(width * min(max(pixel_aspect, 0.25), 4)))


def to_eight_bits(values: np.ndarray) -> Image.Image:
    """Scale by the smallest common bit depth that holds the values: cameras put 10 or 12 bits in 16."""
    scaled = np.nan_to_num(values.astype(np.float32), posinf=0, neginf=0)
    peak = float(scaled.max())
    depths = (1, 8, 10, 12, 14, 16) if values.dtype.kind == "f" else (8, 10, 12, 14, 16)
    white = next((2**bits - 1 for bits in depths if peak <= 2**bits - 1), peak)
    return Image.fromarray(np.rint(scaled * (255 / white)).clip(0, 255).astype(np.uint8)).convert("RGB")
