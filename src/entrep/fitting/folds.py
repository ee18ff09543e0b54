"""Cross-validation folds, given as each frame's fold number."""

from collections.abc import Iterator

import numpy as np

MIN_FRAMES_TO_CALIBRATE = 20


def fold_masks(folds: np.ndarray) -> Iterator[np.ndarray]:
    """Yield each fold's mask, unless there is only one and nothing would be left to fit on."""
    numbers = np.unique(folds)
    if len(numbers) > 1:
        yield from (folds == number for number in numbers)


def validation_mask(targets: np.ndarray, folds: np.ndarray) -> np.ndarray:
    """Mark the frames to calibrate on, or none if they are too few.

    A frame whose class lies wholly in its own fold cannot be predicted, and would inflate the temperature.
    """
    mask = np.zeros(len(targets), bool)
    for held_out in fold_masks(folds):
        mask[held_out] = np.isin(targets[held_out], targets[~held_out])
    return mask & (mask.sum() >= MIN_FRAMES_TO_CALIBRATE)
