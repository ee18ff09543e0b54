"""Keyframe extraction: detect scenes by colour and detail, and keep the sharpest frame of each."""

from bisect import insort
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
from PIL import Image

from entrep.imaging.field_of_view import Box, lit_area
from entrep.imaging.near_duplicates import signature
from entrep.imaging.quality import quality_flag
from entrep.imaging.sequence import FrameSequence, VideoFrame

FieldFinder = Callable[[Image.Image], Box]

_STEP, _MIN_SAMPLES = 0.2, 25
_SAMPLE_SIDE = 240
# A frame is decoded at most this many frames before or after its turn.
_MAX_REORDERING = 32
_MIN_SCENE_SECONDS = 1.0
_SAME_SCENE, _SEEN_BEFORE = 0.8, 0.9
_MAX_COLOUR_DISTANCE = 20


@dataclass(frozen=True)
class Keyframe:
    """`spans` are the intervals, in seconds, that it stands for. They grow until the video is read."""

    time: float
    picture: Image.Image
    spans: list[tuple[float, float]]


@dataclass(frozen=True)
class _Appearance:
    detail: np.ndarray
    colours: np.ndarray

    def resembles(self, other: "_Appearance", min_correlation: float) -> bool:
        both_blank = not (self.detail.any() or other.detail.any())
        same_detail = both_blank or self.detail @ other.detail >= min_correlation
        return bool(same_detail and np.abs(self.colours - other.colours).mean() < _MAX_COLOUR_DISTANCE)


@dataclass(frozen=True)
class _Sample:
    time: float
    picture: Callable[[], Image.Image]
    appearance: _Appearance
    sharpness: float


class _SampleForecast:
    """Tells the decoder which frames will be sampled: each that is at least `gap` after the last such one."""

    def __init__(self, gap: float) -> None:
        self._gap, self._due = gap, 0.0
        self._recent: list[float] = []

    def __call__(self, time: float) -> bool:
        insort(self._recent, time)
        if len(self._recent) > _MAX_REORDERING and (oldest := self._recent.pop(0)) >= self._due:
            self._due = oldest + self._gap
        due = self._due
        for earlier in self._recent:
            if due <= earlier < time:
                due = earlier + self._gap
        return time >= due


def _sample(frame: VideoFrame, limits: Sequence[float], find_field: FieldFinder) -> _Sample | None:
    picture = cache(frame.picture)
    small = frame.reduced(_SAMPLE_SIDE) or picture().reduce(max(1, min(picture().size) // _SAMPLE_SIDE))
    box = find_field(small)
    if quality_flag(small, box, limits):
        return None
    view = small.resize((160, 160), Image.Resampling.BILINEAR, box=box)
    middle = np.asarray(view.convert("L"), np.float32)[24:-24, 24:-24]
    sharpness = sum(float(np.abs(np.diff(middle, 2, axis)).mean()) for axis in (0, 1))
    appearance = _Appearance(signature(small), np.asarray(view.reduce(20), np.float32))
    return _Sample(frame.time, picture, appearance, sharpness)


def _scenes(
    sequence: FrameSequence, limits: Sequence[float], find_field: FieldFinder
) -> Iterator[tuple[_Sample, float, float]]:
    """Yield each scene's sharpest frame, its start and its end.

    A scene ends at a frame that is unreadable or has other colours, or after a second at one with other
    detail. Without that second, a shaking hand would give a scene for each frame.
    """
    gap = 0.99 * (min(_STEP, sequence.duration / _MIN_SAMPLES) if sequence.duration else _STEP)
    scene: tuple[_Sample, _Sample] | None = None  # Its first frame, and its sharpest.
    due = end = 0.0
    for frame in sequence.skim(_SampleForecast(gap)):
        end = frame.time
        if frame.time < due:
            continue
        due, sample = frame.time + gap, _sample(frame, limits, find_field)
        if scene:
            first, sharpest = scene
            brief = frame.time - first.time < _MIN_SCENE_SECONDS - 0.01
            if sample and first.appearance.resembles(sample.appearance, -np.inf if brief else _SAME_SCENE):
                scene = first, max(sharpest, sample, key=lambda candidate: candidate.sharpness)
                continue
            yield sharpest, first.time, frame.time
        scene = (sample, sample) if sample else None
    if scene:
        yield scene[1], scene[0].time, max(end, sequence.duration or 0)


def keyframes(
    sequence: FrameSequence, limits: Sequence[float], find_field: FieldFinder = lit_area
) -> Iterator[Keyframe]:
    """`limits` are the minimum brightness and sharpness. A view that comes back is kept once."""
    kept: list[tuple[_Appearance, list[tuple[float, float]]]] = []
    for sample, start, end in _scenes(sequence, limits, find_field):
        span = round(start, 3), round(end, 3)
        for appearance, spans in kept:
            if appearance.resembles(sample.appearance, _SEEN_BEFORE):
                spans.append(span)
                break
        else:
            kept.append((sample.appearance, [span]))
            yield Keyframe(sample.time, sample.picture(), kept[-1][1])


def every_page(sequence: FrameSequence) -> Iterator[Keyframe]:
    """Keep each frame of a sequence whose frames last a second each."""
    for frame in sequence.timed_frames():
        yield Keyframe(frame.time, frame.picture(), [(frame.time, frame.time + 1)])
