"""Describe a synthetic case, and photograph it through a synthetic endoscope."""

import tomllib
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from entrep.data.phantoms import anatomy
from entrep.data.phantoms.canvas import Canvas


@cache
def catalogue() -> dict[str, Any]:
    return tomllib.loads(Path(__file__).with_name("catalogue.toml").read_text(encoding="utf-8"))


@dataclass(frozen=True)
class Case:
    """One organ of one synthetic patient. `seed` fixes the anatomy."""

    region: str
    seed: int
    finding: str | None = None
    severity: str = "severe"

    @property
    def abnormal(self) -> bool:
        return self.finding is not None

    def paint(self, canvas: Canvas) -> None:
        organ = getattr(anatomy, catalogue()["regions"][self.region]["draw"])
        organ(canvas, self.finding, catalogue()["severities"][self.severity]["size"])

    def descriptions(self) -> tuple[str, str]:
        """Return the English and the Vietnamese description."""
        region = catalogue()["regions"][self.region]
        if self.finding is None:
            return f"{region['en']}, normal", f"{region['vi']}, bình thường"
        finding, severity = catalogue()["findings"][self.finding], catalogue()["severities"][self.severity]
        return (
            f"{region['en']}, {severity['en']} {finding['en']}",
            f"{region['vi']}, {finding['vi']} {severity['vi']}",
        )


def cases(per_class: int, seed: int) -> list[Case]:
    """Return cases of every class. Each third one is normal; the rest go through the findings."""
    rng = np.random.default_rng(seed)
    made = []
    for name, region in catalogue()["regions"].items():
        kinds = [(finding, grade) for grade in catalogue()["severities"] for finding in region["findings"]]
        for number in range(per_class):
            anatomy_seed = int(rng.integers(2**31))
            if number % 3 == 0:
                made.append(Case(name, anatomy_seed))
            else:
                made.append(Case(name, anatomy_seed, *kinds[(number - number // 3 - 1) % len(kinds)]))
    return made


def draw(case: Case, view: int = 0, size: tuple[int, int] = (320, 240)) -> Image.Image:
    """Return a bright disc on black. Each view has its own pose, exposure and noise."""
    camera = np.random.default_rng([case.seed, view])
    width, height = size
    radius = min(size) / 2 * camera.uniform(0.85, 0.98)
    y, x = np.mgrid[:height, :width].astype(np.float32)
    x, y = (x - width / 2 * camera.uniform(0.93, 1.07)) / radius, (y - height / 2) / radius

    turn, zoom = camera.uniform(-0.2, 0.2), camera.uniform(0.9, 1.1)
    cos, sin = float(zoom * np.cos(turn)), float(zoom * np.sin(turn))
    u = cos * x - sin * y + camera.uniform(-0.08, 0.08)
    v = sin * x + cos * y + camera.uniform(-0.08, 0.08)
    region = catalogue()["regions"][case.region]
    canvas = Canvas(-u if region.get("mirrored") else u, v, np.random.default_rng(case.seed))
    case.paint(canvas)
    canvas.mottle()

    distance = np.hypot(x, y)[..., None]
    canvas.pixels *= camera.uniform(0.85, 1.1) * (1 - 0.3 * distance**2)
    canvas.pixels += 0.012 * camera.standard_normal(canvas.pixels.shape, np.float32)
    canvas.pixels *= np.clip((1 - distance) * 50, 0, 1)
    return canvas.image()
