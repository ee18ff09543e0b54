"""The one path from a decoded frame to an encoder's input, for training, indexing and queries."""

import numpy as np
from PIL import Image, ImageFilter, ImageOps
from pydantic import Field

from entrep.core.settings import StrictModel
from entrep.imaging.field_of_view import Box, field_of_view, lit_area


class Preprocess(StrictModel):
    """The settings travel in a model's manifest."""

    size: int = Field(ge=8, le=2048)
    mean: tuple[float, float, float]
    std: tuple[float, float, float]
    crop: bool = True
    contrast: bool = False
    denoise: bool = False
    mirror: bool = False
    shrink: bool = False
    any_surround: bool = False

    def field_of_view(self, image: Image.Image) -> Box:
        """Without `any_surround`, only a dark surround is cut away: a model crops as it was trained."""
        return field_of_view(image) if self.any_surround else lit_area(image)

    def shrunk(self, image: Image.Image) -> Image.Image:
        """With `shrink`, a frame is first reduced by a whole factor, to at least twice the input's size.

        Beside a small network, finding the field of view and resizing would take most of the time.
        """
        factor = min(image.size) // (2 * self.size)
        return image.reduce(factor) if self.shrink and factor > 1 else image

    def square(self, image: Image.Image, box: Box | None = None) -> np.ndarray:
        """Return the field of view as 8-bit pixels, size × size × 3. `box` saves finding it again."""
        image = image if box else self.shrunk(image)
        box = (box or self.field_of_view(image)) if self.crop else None
        square = image.resize((self.size, self.size), Image.Resampling.BICUBIC, box=box)
        if self.denoise:
            square = square.filter(ImageFilter.MedianFilter(3))
        if self.contrast:
            square = ImageOps.autocontrast(square, cutoff=1, preserve_tone=True)
        return np.asarray(ImageOps.mirror(square) if self.mirror else square)

    def normalise(self, square: np.ndarray) -> np.ndarray:
        """Return the encoder's input, 3 × size × size."""
        mean, std = (255 * np.array(v, np.float32)[:, None, None] for v in (self.mean, self.std))
        return (np.ascontiguousarray(square.transpose(2, 0, 1), np.float32) - mean) / std

    def __call__(self, image: Image.Image, box: Box | None = None) -> np.ndarray:
        return self.normalise(self.square(image, box))
