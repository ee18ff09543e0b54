"""What the heads give for a frame, or with a first axis for many."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

_BLOCK_FRAMES = 16_384


@dataclass(frozen=True)
class HeadOutputs:
    """The probabilities of the region, type and findings heads.

    `values` holds them end to end, as a library stores them. Without a region head there is one region,
    with probability 1. Types and findings are conditional on a region in which they were learnt.
    """

    values: np.ndarray
    region_count: int
    type_count: int

    @classmethod
    def of(cls, frames: tuple[int, ...], *parts: np.ndarray | None) -> "HeadOutputs":
        """`parts` are the regions, types and findings, None for a missing head. `frames` is their shape."""
        regions, types, findings = (
            np.ones((*frames, width)) if part is None else part
            for part, width in zip(parts, (1, 0, 0), strict=True)
        )
        values = np.concatenate([regions, types, findings], axis=-1, dtype=np.float32)
        return cls(values, regions.shape[-1], types.shape[-1])

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, rows: int | slice | np.ndarray | None) -> "HeadOutputs":
        if isinstance(rows, np.ndarray) and rows.dtype != bool:  # `take` is several times quicker.
            return replace(self, values=self.values.take(rows, axis=0))
        return replace(self, values=self.values[rows])

    def in_blocks(self, compute: Callable[["HeadOutputs"], np.ndarray]) -> np.ndarray:
        """Compute a value for each of many frames.

        NumPy is several times quicker on blocks that fit the CPU's cache and are laid out column by column.
        """
        starts = range(0, len(self) or 1, _BLOCK_FRAMES)
        blocks = (np.asfortranarray(self.values[start : start + _BLOCK_FRAMES]) for start in starts)
        return np.concatenate([compute(replace(self, values=block)) for block in blocks])

    @property
    def regions(self) -> np.ndarray:
        return self.values[..., : self.region_count]

    @property
    def conditional(self) -> np.ndarray:
        """The types and then the findings. A concept's rule is a position among these."""
        return self.values[..., self.region_count :]

    @property
    def types(self) -> np.ndarray:
        return self.conditional[..., : self.type_count]

    @property
    def findings(self) -> np.ndarray:
        return self.conditional[..., self.type_count :]


@dataclass(frozen=True)
class FrameVectors:
    """All that ranking needs. `text` is empty for a model without a text head."""

    image: np.ndarray
    text: np.ndarray
    outputs: HeadOutputs

    def row(self, row: int | np.ndarray) -> "FrameVectors":
        return FrameVectors(self.image[row], self.text[row], self.outputs[row])

    def arrays(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        return self.image, self.text, self.outputs.values
