"""Choose the sharp, distinct frames of a video."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from PIL import Image

from entrep.imaging.field_of_view import field_of_view
from entrep.imaging.likeness import signature
from entrep.imaging.quality import quality_flag
from entrep.imaging.video import Reel

_STEP, _LEAST_SAMPLES = 0.2, 25
_SHORTEST_SCENE = 1.0
_SAME_DETAIL, _SEEN_BEFORE = 0.8, 0.9
_SAME_COLOURS = 20


@dataclass(frozen=True)
class Keyframe:
    """`spans` are the stretches, in seconds, that it stands for. They grow until the video is read."""

    time: float
    picture: Image.Image
    spans: list[tuple[float, float]]


@dataclass(frozen=True)
class _Look:
    detail: np.ndarray
    colours: np.ndarray

    def same_colours(self, other: "_Look") -> bool:
        return bool(np.abs(self.colours - other.colours).mean() < _SAME_COLOURS)

    def same_detail(self, other: "_Look", least: float) -> bool:
        return bool(self.detail @ other.detail >= least or not (self.detail.any() or other.detail.any()))


@dataclass(frozen=True)
class _Sample:
    time: float
    picture: Image.Image
    look: _Look
    sharpness: float


def _sample(time: float, picture: Image.Image, limits: Sequence[float]) -> _Sample | None:
    small = picture.reduce(max(1, min(picture.size) // 240))
    box = field_of_view(small)
    if quality_flag(small, box, limits):
        return None
    view = small.resize((160, 160), Image.Resampling.BILINEAR, box=box)
    middle = np.asarray(view.convert("L"), np.float32)[24:-24, 24:-24]
    sharpness = sum(float(np.abs(np.diff(middle, 2, axis)).mean()) for axis in (0, 1))
    return _Sample(time, picture, _Look(signature(small), np.asarray(view.reduce(20), np.float32)), sharpness)


def _scenes(reel: Reel, limits: Sequence[float]) -> Iterator[tuple[_Sample, float, float]]:
    """Yield each scene's sharpest frame, its start and its end.

    A scene ends at a frame that is unreadable or has other colours, or after a second at one with other
    detail. Without that second, a shaking hand would give a scene for each frame.
    """
    step = min(_STEP, reel.duration / _LEAST_SAMPLES) if reel.duration else _STEP
    scene: tuple[_Sample, _Sample] | None = None  # Its first frame, and its sharpest.
    due = end = 0.0
    for shot in reel.shots():
        end = shot.time
        if shot.time < due:
            continue
        due, sample = shot.time + 0.99 * step, _sample(shot.time, shot.picture(), limits)
        if scene:
            first, best = scene
            brief = shot.time - first.time < _SHORTEST_SCENE - 0.01
            similar = sample and (brief or first.look.same_detail(sample.look, _SAME_DETAIL))
            if sample and similar and first.look.same_colours(sample.look):
                scene = first, max(best, sample, key=lambda own: own.sharpness)
                continue
            yield best, first.time, shot.time
        scene = (sample, sample) if sample else None
    if scene:
        yield scene[1], scene[0].time, max(end, reel.duration or 0)


def keyframes(reel: Reel, limits: Sequence[float]) -> Iterator[Keyframe]:
    """`limits` are the least light and sharpness. A view that comes back is kept once."""
    kept: list[tuple[_Look, list[tuple[float, float]]]] = []
    for sample, start, end in _scenes(reel, limits):
        span = round(start, 3), round(end, 3)
        for look, spans in kept:
            if look.same_detail(sample.look, _SEEN_BEFORE) and look.same_colours(sample.look):
                spans.append(span)
                break
        else:
            kept.append((sample.look, [span]))
            yield Keyframe(sample.time, sample.picture, kept[-1][1])
