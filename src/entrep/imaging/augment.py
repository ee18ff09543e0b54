"""Another view of a frame, as a second look through the scope might give."""

import numpy as np
from PIL import Image


def augmented(image: Image.Image, seed: int) -> Image.Image:
    """Turn, move closer and change the exposure. It never mirrors, since that would change the side."""
    rng = np.random.default_rng(seed)
    turned = image.rotate(rng.uniform(-20, 20), Image.Resampling.BILINEAR)
    left, top, right, bottom = rng.uniform(0, 0.15, 4) * (image.size * 2)
    closer = turned.resize(image.size, box=(left, top, image.width - right, image.height - bottom))
    curve = 255 * np.linspace(0, 1, 256) ** np.exp(rng.uniform(-0.4, 0.4))
    return closer.point(curve.round().astype(int).tolist() * 3)
