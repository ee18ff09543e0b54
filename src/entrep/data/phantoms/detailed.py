"""Synthetic cases with up to three graded findings, in a long tail, and varied descriptions."""

import tomllib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from entrep.data.phantoms import lesions
from entrep.data.phantoms.canvas import Canvas
from entrep.data.phantoms.frames import Case

_DENIAL_SHARE = 0.12
# These cover much of the organ, and would hide a finding that was painted before them.
_BACKGROUNDS = ("tonsils", "wash")


@cache
def detailed_catalogue() -> dict[str, Any]:
    return tomllib.loads(Path(__file__).with_name("detailed.toml").read_text(encoding="utf-8"))


def _organ(region: str) -> dict[str, Any]:
    return detailed_catalogue()["organs"][detailed_catalogue()["regions"][region]["organ"]]


def _pick(choices: Sequence[str], rng: np.random.Generator) -> str:
    return choices[int(rng.integers(len(choices)))]


@dataclass(frozen=True)
class DetailedCase(Case):
    """`graded` holds each finding with its grade, in the order of their names."""

    graded: tuple[tuple[str, str], ...] = ()

    @property
    def abnormal(self) -> bool:
        return bool(self.graded)

    @property
    def meaning(self) -> tuple[str, tuple[tuple[str, str], ...]]:
        return self.region, self.graded

    def paint(self, canvas: Canvas) -> None:
        super().paint(canvas)
        findings, sizes = detailed_catalogue()["findings"], detailed_catalogue()["sizes"]
        spots = canvas.rng.permutation(_organ(self.region)["spots"]).tolist()
        layers = sorted(self.graded, key=lambda pair: findings[pair[0]]["shape"] not in _BACKGROUNDS)
        for (name, grade), (x, y) in zip(layers, spots, strict=False):
            at, size = (canvas.vary(x), canvas.vary(y)), canvas.rng.uniform(*sizes[grade])
            getattr(lesions, findings[name]["shape"])(canvas, at, size, findings[name]["colour"])

    def descriptions(self) -> tuple[str, str]:
        return self.describe("en"), self.describe("vi")

    def describe(self, language: str, variant: int = 0) -> str:
        """Name the region and every finding with its grade. Each `variant` chooses its words afresh."""
        rng, catalogue = np.random.default_rng([self.seed, variant, *language.encode()]), detailed_catalogue()
        wording, findings = catalogue["wording"][language], catalogue["findings"]
        phrases = [
            wording["graded"].format(
                grade=_pick(catalogue["scales"][findings[name]["scale"]][grade][language], rng),
                finding=_pick(findings[name][language], rng),
            )
            for name, grade in self.graded
        ]
        rng.shuffle(phrases)
        listed = _pick(wording["joins"], rng).join(filter(None, [", ".join(phrases[:-1]), *phrases[-1:]]))
        region = _pick(catalogue["regions"][self.region][language], rng)
        text = _pick(wording["abnormal" if phrases else "normal"], rng).format(region=region, findings=listed)
        if rng.random() < _DENIAL_SHARE:
            absent = [name for name in _organ(self.region)["findings"] if name not in dict(self.graded)]
            denied = _pick(findings[_pick(absent, rng)][language], rng)
            text += _pick(wording["denials"], rng).format(finding=denied)
        return text


def detailed_case(region: str, rng: np.random.Generator) -> DetailedCase:
    names, shares = _organ(region)["findings"], detailed_catalogue()["finding_counts"]
    zipf = 1 / np.arange(1, len(names) + 1)
    chosen = rng.choice(names, rng.choice(len(shares), p=shares), replace=False, p=zipf / zipf.sum())
    graded = tuple((name, _pick([*detailed_catalogue()["sizes"]], rng)) for name in sorted(chosen.tolist()))
    return DetailedCase(region, int(rng.integers(2**31)), graded=graded)


def detailed_cases(per_class: int, seed: int) -> list[DetailedCase]:
    rng = np.random.default_rng(seed)
    return [
        detailed_case(region, rng) for region in detailed_catalogue()["regions"] for _ in range(per_class)
    ]
