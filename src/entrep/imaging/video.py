"""Decode videos to upright, whole pictures with their times. Sound is never read."""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import partial
from typing import IO, Any, Protocol

import av
import numpy as np
from av.container import InputContainer
from PIL import Image

from entrep.core.dates import date_in
from entrep.core.errors import UnreadableFile, first_line
from entrep.imaging.pixels import MAX_PIXELS, check_size

MAX_SECONDS = 6 * 3600
# Playlists are left out: they would have FFmpeg open other files and addresses.
_CONTAINERS = "mov,avi,matroska,mpeg,mpegts,asf,mpegvideo,h264,hevc"
# PyAV 18 raises on a tag that is not UTF-8 unless told otherwise. PyAV 19 never does, and has no such option.
_LENIENT_TAGS: dict[str, Any] = {"metadata_errors": "ignore"} if int(av.__version__[:2]) < 19 else {}
_DEFAULT_FPS = 25
_COMBING_RATIO = 1.3
_TIME_TOLERANCE = 1e-4


@dataclass(frozen=True)
class VideoFrame:
    """`picture` costs time, so it is made only for the frames that are looked at."""

    time: float
    picture: Callable[[], Image.Image]


class FrameSequence(Protocol):
    """`duration` is in seconds, and None where the file does not say."""

    duration: float | None

    def timed_frames(self, start: float = 0) -> Iterator[VideoFrame]: ...


def picture_at(sequence: FrameSequence, time: float) -> Image.Image | None:
    return next((frame.picture() for frame in sequence.timed_frames(time - _TIME_TOLERANCE)), None)


def _is_interlaced(pixels: np.ndarray) -> bool:
    """Capture cards often fail to flag interlacing. It shows as rows that differ most from the next one."""
    grey = pixels[:, ::8, 1].astype(np.int16)
    if len(grey) < 8:
        return False
    across_fields, within_field = (np.abs(grey[step:] - grey[:-step]).mean() for step in (1, 2))
    return bool(across_fields > _COMBING_RATIO * within_field + 0.5)


def _display_transforms(frame: av.VideoFrame) -> list[Image.Transpose]:
    """Return what the display matrix asks for. It can mirror as well as rotate, and that swaps the side."""
    matrix = frame.side_data.get("DISPLAYMATRIX")
    if matrix is None:
        return []
    a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5].tolist()
    swapped = abs(b) > abs(a)
    x_scale, y_scale = (c, b) if swapped else (a, d)
    op = Image.Transpose
    transforms = {op.TRANSPOSE: swapped, op.FLIP_LEFT_RIGHT: x_scale < 0, op.FLIP_TOP_BOTTOM: y_scale < 0}
    return [transform for transform, needed in transforms.items() if needed]


def _picture(frame: av.VideoFrame, pixel_aspect: float) -> Image.Image:
    pixels = frame.to_ndarray(format="rgb24")
    # The two fields are different moments, so one is kept.
    image = Image.fromarray(pixels[::2] if frame.interlaced_frame or _is_interlaced(pixels) else pixels)
    image = image.resize((max(1, round(frame.width * pixel_aspect)), frame.height), Image.Resampling.BICUBIC)
    for transform in _display_transforms(frame):
        image = image.transpose(transform)
    return image


class Video:
    """`damaged` counts the packets that could not be decoded."""

    def __init__(self, file: IO[bytes], source: object) -> None:
        self._file, self._source, self.damaged = file, source, 0
        with self.opened() as container:
            stream = container.streams.video[0]
            check_size(stream.codec_context.width, stream.codec_context.height, source)
            self.duration = container.duration / av.time_base if container.duration else None
            self.date = date_in(container.metadata.get("creation_time", ""))
        self._check_length(self.duration or 0)

    def _check_length(self, seconds: float) -> None:
        if seconds > MAX_SECONDS:
            raise UnreadableFile(self._source, f"is longer than {MAX_SECONDS // 3600} hours, the limit")

    @contextmanager
    def opened(self) -> Iterator[InputContainer]:
        self._file.seek(0)
        options = {"format_whitelist": _CONTAINERS, "protocol_whitelist": "none"}
        try:
            with closing(av.open(self._file, "r", container_options=options, **_LENIENT_TAGS)) as container:
                if not container.streams.video or container.streams.video[0].codec_context is None:
                    raise UnreadableFile(self._source, "holds no video that can be decoded")
                container.streams.video[0].codec_context.options = {"max_pixels": str(MAX_PIXELS)}
                yield container
        except av.FFmpegError as error:
            cause = f"not a video, or one whose recording was never finished ({first_line(error)})"
            raise UnreadableFile(self._source, cause) from error

    def _frames(self, container: InputContainer) -> Iterator[av.VideoFrame]:
        stream = container.streams.video[0]
        for packet in container.demux(stream):
            try:
                yield from stream.decode(packet)
            except av.FFmpegError:
                self.damaged += 1

    def _timed_frames(self, seek: float) -> Iterator[VideoFrame]:
        with self.opened() as container:
            stream = container.streams.video[0]
            step, tick = 1 / float(stream.guessed_rate or _DEFAULT_FPS), float(stream.time_base or 1)
            pixel_aspect = float(np.clip(float(stream.sample_aspect_ratio or 1), 0.25, 4))
            # An AVI's stamps are in the order of decoding, and a bare stream has none.
            reordered = container.format.name == "avi" and stream.codec_context.has_b_frames
            stamped, first_pts = stream.start_time is not None and not reordered, stream.start_time or 0
            if seek > 0 and stamped:
                container.seek(first_pts + int(seek / tick), stream=stream)
            time = -step
            for frame in self._frames(container):
                has_pts = stamped and frame.pts is not None
                time = ((frame.pts or 0) - first_pts) * tick if has_pts else time + step
                self._check_length(time)
                yield VideoFrame(max(time, 0), partial(_picture, frame, pixel_aspect))

    def timed_frames(self, start: float = 0) -> Iterator[VideoFrame]:
        # Seeking is rough in some formats, so one that lands too late is tried from further back.
        for seek in (start, start - 10, 0):
            started = False
            for frame in self._timed_frames(seek):
                if not started and seek > 0 and frame.time > start + 2 * _TIME_TOLERANCE:
                    break
                started = True
                if frame.time >= start:
                    yield frame
            if started or seek <= 0:
                return
