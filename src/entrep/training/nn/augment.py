"""Augmentations. Each takes a batch with pixels from 0 to 1 and returns a changed one."""

import math
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace

import torch
from torch import Tensor
from torch.nn import functional


@dataclass(frozen=True)
class Batch:
    """`mirrored` says which frames now need their mirrored labels.

    `classmates` draws, for each frame, the pixels of a training frame with the same labels.
    """

    pixels: Tensor
    mirrored: Tensor
    can_mirror: Tensor
    classmates: Callable[[], Tensor]

    def uniform(self, spread: float, *shape: int) -> Tensor:
        # Drawn on the CPU, so that a seed gives the same numbers on any device.
        return (spread * (2 * torch.rand(len(self.pixels), *shape) - 1)).to(self.pixels.device)

    def half_of_the_time(self, pixels: Tensor) -> "Batch":
        return replace(self, pixels=torch.where(self.uniform(1, 1, 1, 1) > 0, pixels, self.pixels))


def mixup(batch: Batch) -> Batch:
    return batch.half_of_the_time(batch.pixels.lerp(batch.classmates(), batch.uniform(0.5, 1, 1, 1).abs()))


def mosaic(batch: Batch) -> Batch:
    a, b, c, d = batch.pixels, batch.classmates(), batch.classmates(), batch.classmates()
    tiles = torch.cat([torch.cat([a, b], dim=3), torch.cat([c, d], dim=3)], dim=2)
    return batch.half_of_the_time(functional.avg_pool2d(tiles, 2))


def mirror(batch: Batch) -> Batch:
    chosen = (batch.uniform(1) > 0) & batch.can_mirror
    pixels = torch.where(chosen[:, None, None, None], batch.pixels.flip(3), batch.pixels)
    return replace(batch, pixels=pixels, mirrored=batch.mirrored ^ chosen)


def affine(batch: Batch) -> Batch:
    """Rotate by up to 15°, zoom, stretch and shift."""
    angle = batch.uniform(math.radians(15))
    zoom, stretch = 0.925 + batch.uniform(0.125), batch.uniform(0.2).exp()
    across = [zoom * stretch * angle.cos(), -zoom * angle.sin(), batch.uniform(0.1)]
    down = [zoom * angle.sin(), zoom / stretch * angle.cos(), batch.uniform(0.1)]
    grid = functional.affine_grid(torch.stack(across + down, 1).view(-1, 2, 3), [*batch.pixels.shape], False)
    return replace(batch, pixels=functional.grid_sample(batch.pixels, grid, align_corners=False))


def jitter(batch: Batch) -> Batch:
    """Change gamma, brightness and colour balance."""
    gain = (1 + batch.uniform(0.2, 1, 1, 1)) * (1 + batch.uniform(0.1, 3, 1, 1))
    gamma = batch.uniform(0.4, 1, 1, 1).exp()
    return replace(batch, pixels=(batch.pixels.clamp(min=1e-4) ** gamma * gain).clamp(0, 1))


def blur(batch: Batch) -> Batch:
    return batch.half_of_the_time(functional.avg_pool2d(batch.pixels, 3, 1, 1, count_include_pad=False))


# Frames are mixed before they are mirrored, so that a mixture never holds both sides.
_IN_ORDER = (mixup, mosaic, mirror, affine, jitter, blur)


def augment(batch: Batch, names: Collection[str]) -> Batch:
    with torch.autocast(batch.pixels.device.type, enabled=False):
        for step in _IN_ORDER:
            if step.__name__ in names:
                batch = step(batch)
    return batch
