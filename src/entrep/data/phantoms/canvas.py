"""Paint soft shapes in the coordinates of a field of view: x right, y down, radius 1."""

import numpy as np
from PIL import Image

Colour = tuple[float, float, float]
Point = tuple[float, float]


class Canvas:
    def __init__(self, x: np.ndarray, y: np.ndarray, rng: np.random.Generator) -> None:
        self.x, self.y = x, y
        self.rng = rng
        self.pixels = np.zeros((*x.shape, 3), np.float32)

    def vary(self, value: float, spread: float = 0.05) -> float:
        return value + self.rng.uniform(-spread, spread)

    def ellipse(self, centre: Point, radii: Point, softness: float = 0.08) -> np.ndarray:
        distance = np.hypot((self.x - centre[0]) / radii[0], (self.y - centre[1]) / radii[1])
        return np.clip((1 - distance) / softness + 0.5, 0, 1)

    def stroke(self, start: Point, end: Point, widths: Point, softness: float = 0.025) -> np.ndarray:
        """A line with round ends, whose half-width changes from the start to the end."""
        dx, dy = end[0] - start[0], end[1] - start[1]
        # Only the pixels around the line are worked out, as most lines are thin.
        margin = max(widths) + softness
        near = np.abs(self.x - float(start[0] + dx / 2)) < float(abs(dx) / 2 + margin)
        near &= np.abs(self.y - float(start[1] + dy / 2)) < float(abs(dy) / 2 + margin)
        x, y = self.x[near] - start[0], self.y[near] - start[1]
        along = np.clip((x * dx + y * dy) / (dx * dx + dy * dy), 0, 1)
        width = widths[0] + along * (widths[1] - widths[0])
        mask = np.zeros(near.shape, along.dtype)
        mask[near] = np.clip((width - np.hypot(x - along * dx, y - along * dy)) / softness + 0.5, 0, 1)
        return mask

    def paint(self, mask: np.ndarray | float, colour: Colour) -> None:
        shade = np.array([self.vary(channel, 0.03) for channel in colour], np.float32)
        cover = np.broadcast_to(np.asarray(mask, np.float32), self.x.shape)
        # Most shapes are small, so only their bounding box is blended.
        rows, columns = np.flatnonzero(cover.any(axis=1)), np.flatnonzero(cover.any(axis=0))
        if len(rows):
            box = np.s_[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]
            self.pixels[box] += cover[box][..., None] * (shade - self.pixels[box])

    def mottle(self) -> None:
        """Give the tissue a texture and vessels, which stay with a patient from frame to frame."""
        for _ in range(7):
            x, y = self.rng.uniform(-0.9, 0.9, 2)
            end = (self.vary(x, 0.3), self.vary(y, 0.3))
            self.paint(0.3 * self.stroke((x, y), end, (0.012, 0.004), 0.015), (0.6, 0.12, 0.12))
        for _ in range(6):
            across, down, phase = self.rng.uniform(-14, 14, 3).tolist()
            self.pixels *= 1 + 0.03 * np.sin(across * self.x + down * self.y + phase)[..., None]

    def image(self) -> Image.Image:
        return Image.fromarray(np.rint(self.pixels.clip(0, 1) * 255).astype(np.uint8))
