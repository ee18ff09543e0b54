"""Data augmentation by random rotation, crop and gamma, with no flip."""

import numpy as np
from PIL import Image


def augmented(image: Image.Image, seed: int) -> Image.Image:
    """Return another view of the frame. It never mirrors, since that would change the side."""
    rng = np.random.default_rng(seed)
    rotated = image.rotate(rng.uniform(-20, 20), Image.Resampling.BILINEAR)
    left, top, right, bottom = rng.uniform(0, 0.15, 4) * (image.size * 2)
    cropped = rotated.resize(image.size, box=(left, top, image.width - right, image.height - bottom))
    gamma_curve = 255 * np.linspace(0, 1, 256) ** np.exp(rng.uniform(-0.4, 0.4))
    return cropped.point(gamma_curve.round().astype(int).tolist() * 3)
