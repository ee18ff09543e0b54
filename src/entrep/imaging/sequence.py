"""What videos, multi-frame DICOM files, animations and files of several pages have in common."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Protocol

from PIL import Image

TIME_TOLERANCE = 1e-4


@dataclass(frozen=True)
class VideoFrame:
    """`picture` costs time, so it is made only for the frames that are looked at."""

    time: float
    picture: Callable[[], Image.Image]


class FrameSequence(Protocol):
    """`duration` is in seconds, and None where the file does not say."""

    duration: float | None

    def timed_frames(self, start: float = 0) -> Iterator[VideoFrame]: ...


class NumberedFrames:
    """Frames that are read by number. `times` are each one's start, and the last one's end."""

    def __init__(self, picture: Callable[[int], Image.Image], times: Sequence[float]) -> None:
        self._picture, self._starts = picture, times[:-1]
        self.duration: float | None = times[-1]

    def timed_frames(self, start: float = 0) -> Iterator[VideoFrame]:
        for number, time in enumerate(self._starts):
            if time >= start:
                yield VideoFrame(time, partial(self._picture, number))


def picture_at(sequence: FrameSequence, time: float) -> Image.Image | None:
    return next((frame.picture() for frame in sequence.timed_frames(time - TIME_TOLERANCE)), None)
