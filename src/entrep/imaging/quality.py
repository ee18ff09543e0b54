"""Tell from pixels alone whether a frame can be read."""

import numpy as np
from PIL import Image

TOO_DARK = "too-dark"
_LEAST_LIGHT = 20


def quality_flag(image: Image.Image) -> str | None:
    small = np.asarray(image.resize((32, 32), Image.Resampling.NEAREST))
    return TOO_DARK if np.percentile(small.max(axis=2), 95) < _LEAST_LIGHT else None
