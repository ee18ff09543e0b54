"""What videos, multi-frame DICOM files, animations and files of several pages have in common."""

from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Protocol

from PIL import Image

TIME_TOLERANCE = 1e-4


@dataclass(frozen=True)
class VideoFrame:
    """`picture` costs time, so it is made only for the frames that are looked at.

    `reduced` gives it at about a given short side, or None where there is no quicker way than from `picture`.
    """

    time: float
    picture: Callable[[], Image.Image]
    reduced: Callable[[int], Image.Image | None] = lambda _side: None


class FrameSequence(Protocol):
    """`duration` is in seconds, and None where the file does not say."""

    duration: float | None

    def timed_frames(self, start: float = 0) -> Iterator[VideoFrame]: ...

    def skim(self, is_wanted: Callable[[float], bool]) -> Iterator[VideoFrame]:
        """Go through it all at speed. Frames whose times are not wanted may be left out.

        `is_wanted` is asked in the order of decoding, and some frames ahead.
        """


class NumberedFrames:
    """Frames that are read by number. `times` are each one's start, and the last one's end."""

    def __init__(self, picture: Callable[[int], Image.Image], times: Sequence[float]) -> None:
        self._picture, self._starts = picture, times[:-1]
        self.duration: float | None = times[-1]

    def timed_frames(self, start: float = 0) -> Iterator[VideoFrame]:
        for number, time in enumerate(self._starts):
            if time >= start:
                yield VideoFrame(time, partial(self._picture, number))

    def skim(self, is_wanted: Callable[[float], bool]) -> Iterator[VideoFrame]:
        return self.timed_frames()


def pictures_at(sequence: FrameSequence, times: Sequence[float]) -> Iterator[Image.Image]:
    """As `picture_at` for each of these ascending times, in one pass. It ends where the sequence does."""

    def reached(time: float) -> int:
        return bisect_right(times, time + TIME_TOLERANCE)

    done = 0
    for frame in sequence.skim(lambda time: reached(time) > reached(time - 2 * TIME_TOLERANCE)):
        if (count := reached(frame.time) - done) > 0:
            yield from [frame.picture()] * count
            if (done := done + count) == len(times):
                return


def picture_at(sequence: FrameSequence, time: float) -> Image.Image | None:
    return next((frame.picture() for frame in sequence.timed_frames(time - TIME_TOLERANCE)), None)
