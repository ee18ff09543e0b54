"""Occlusion sensitivity (Zeiler and Fergus, 2014), with a soft blur in place of the grey square.

This needs no gradients, so it works for every model, ensembles too, in an install without torch.
"""

from itertools import product

import numpy as np
from PIL import Image, ImageFilter, ImageOps

from entrep.core.parallel import map_in_order
from entrep.core.progress import track
from entrep.imaging.field_of_view import Box
from entrep.model.engine import Engine
from entrep.model.heads.classifier import Classifier

_GRID_SIDE, _MASK_RADIUS = 8, 2.2
_WORKING_SIDE = 256
_DISPLAY_SIDE = 448


def _field_of_view(engine: Engine, image: Image.Image) -> Box:
    return engine.manifest.image_encoders[0].preprocess.field_of_view(image)


def occlusion_map(engine: Engine, head: Classifier, image: Image.Image, target: int) -> np.ndarray:
    """Return, for each grid cell of the field of view, how far hiding it lowers the target's log-odds."""
    image = image.resize((_WORKING_SIDE,) * 2, Image.Resampling.BICUBIC, box=_field_of_view(engine, image))
    box = (0, 0, _WORKING_SIDE, _WORKING_SIDE)
    # A blur with soft edges hides detail without drawing a patch that could pass for a lesion.
    blurred = image.filter(ImageFilter.GaussianBlur(_WORKING_SIDE / 5))
    centres = (np.arange(_WORKING_SIDE) + 0.5) * _GRID_SIDE / _WORKING_SIDE

    def log_odds(cell: tuple[int, ...]) -> float:
        distance = np.hypot(centres[:, None] - cell[0] - 0.5, centres - cell[1] - 0.5)
        mask = Image.fromarray((255 * np.clip(_MASK_RADIUS - distance, 0, 1)).astype(np.uint8))
        logs = head.log_probabilities(engine.run_encoders(Image.composite(blurred, image, mask), box)[0])
        return float(logs[target] - np.logaddexp.reduce(np.delete(logs, target)))

    cells = list(product(range(_GRID_SIDE), repeat=2))
    occluded = np.array([*track(map_in_order(log_odds, cells), len(cells), "Explaining")])
    # Hiding anything moves the answer a little, so each cell is compared with the median.
    return (np.median(occluded) - occluded).reshape(_GRID_SIDE, _GRID_SIDE)


def _view(engine: Engine, image: Image.Image) -> Image.Image:
    left, top, right, bottom = box = _field_of_view(engine, image)
    scale = _DISPLAY_SIDE / max(right - left, bottom - top)
    size = max(1, round((right - left) * scale)), max(1, round((bottom - top) * scale))
    return image.resize(size, Image.Resampling.BICUBIC, box=box)


def heat_map(engine: Engine, image: Image.Image, evidence: np.ndarray) -> Image.Image:
    """Return the field of view in grey, glowing where the evidence is."""
    grey = ImageOps.grayscale(_view(engine, image)).convert("RGB")
    heat = (170 * evidence.clip(0) / max(float(evidence.max()), 1e-6)).astype(np.uint8)
    mask = Image.fromarray(heat).resize(grey.size, Image.Resampling.BICUBIC)
    return Image.composite(Image.new("RGB", grey.size, "#ffd400"), grey, mask)


def side_by_side(engine: Engine, image: Image.Image, evidence: np.ndarray) -> Image.Image:
    """Return the field of view, with its heat map beside it."""
    view = _view(engine, image)
    both = Image.new("RGB", (2 * view.width, view.height))
    both.paste(view)
    both.paste(heat_map(engine, image, evidence), (view.width, 0))
    return both
