"""Training frames in memory, prepared by the same path that inference takes."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from entrep.core.parallel import map_in_order
from entrep.core.progress import track
from entrep.data.scan import ScannedDataset
from entrep.fitting.views import View
from entrep.imaging.decode import read_frame
from entrep.imaging.preprocess import Preprocess
from entrep.training.features import camera_view
from entrep.training.nn.loop import device


class ImageCache:
    def __init__(self, paths: Sequence[Path], preprocess: Preprocess) -> None:
        self._preprocess = preprocess
        self._squares = np.empty((len(paths), preprocess.size, preprocess.size, 3), np.uint8)
        squares = map_in_order(lambda path: preprocess.square(read_frame(path)), paths)
        for row, square in enumerate(track(squares, len(paths), "Preparing frames")):
            self._squares[row] = square

    def take(self, rows: Tensor) -> Tensor:
        """Return frames with values from 0 to 1, on the training device."""
        return torch.from_numpy(self._squares)[rows].to(device()).permute(0, 3, 1, 2) / 255

    def normalise(self, pixels: Tensor) -> Tensor:
        mean, std = pixels.new_tensor([self._preprocess.mean, self._preprocess.std])[..., None, None]
        return ((pixels - mean) / std).contiguous(memory_format=torch.channels_last)

    def inputs(self, rows: Sequence[int]) -> list[np.ndarray]:
        return [self._preprocess.normalise(self._squares[row]) for row in rows]


class ViewCache(ImageCache):
    """All the frames in the first view, then all in the second, and so on."""

    def __init__(self, scanned: ScannedDataset, views: Sequence[View], preprocess: Preprocess) -> None:
        def prepare(row: int) -> list[np.ndarray]:
            cameras = {view.camera for view in views}
            seen = {n: preprocess.square(*camera_view(scanned, row, n, preprocess)) for n in cameras}
            return [np.fliplr(seen[view.camera]) if view.mirrored else seen[view.camera] for view in views]

        count = len(scanned.data)
        self._preprocess = preprocess
        self._squares = np.empty((len(views) * count, preprocess.size, preprocess.size, 3), np.uint8)
        for row, squares in enumerate(track(map_in_order(prepare, range(count)), count, "Preparing frames")):
            self._squares[row::count] = squares
