"""Decode videos to upright, whole pictures with their times. Sound is never read."""

import re
from collections import deque
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, contextmanager, suppress
from functools import partial
from typing import IO, Any

import av
import numpy as np
from av.container import InputContainer
from av.stream import Disposition
from PIL import Image

from entrep.core.dates import date_in
from entrep.core.errors import UnreadableFile, first_line
from entrep.imaging.containers import CONTAINERS
from entrep.imaging.pixels import MAX_PIXELS, check_size, square_width
from entrep.imaging.sequence import TIME_TOLERANCE, VideoFrame

MAX_SECONDS = 6 * 3600
# PyAV 18 raises on a tag that is not UTF-8 unless told otherwise. PyAV 19 never does, and has no such option.
_LENIENT_TAGS: dict[str, Any] = {"metadata_errors": "ignore"} if int(av.__version__[:2]) < 19 else {}
_DEFAULT_FPS = 25
_COMBING_RATIO, _COMBING_COLUMNS = 1.3, 80
# Codes of ITU-T H.273: a matrix that is not stated, and the PQ and HLG transfer functions.
_UNSPECIFIED, _HDR_TRANSFERS = 2, (16, 18)
_HD_LONG_SIDE, _HD_SHORT_SIDE = 1280, 720
# The last is in UTC, where a morning in Vietnam is still the day before.
_DATE_TAGS = ("com.apple.quicktime.creationdate", "date", "creation_time")
_DAMAGED = "parts of the video are damaged. The rest was added."
# Even on two cores, so many keep decoding ahead while a frame is looked at. Each holds pictures of its own.
_DECODER_THREADS = 8
# Frames come out before the later one that they refer to, which may then turn out to be damaged.
_HELD_FRAMES = 8
_PROGRESSIVE = 1  # Of FFmpeg's field orders.
_EIGHT_BIT_PLANAR = re.compile(r"yuvj?4\d\dp")

_Decoded = Generator[av.VideoFrame, None, None]


class _CannotSkim(Exception):
    """The stream is damaged, or some of its frames have no stamp."""


def _recordings(container: InputContainer) -> list[av.VideoStream]:
    """Return the video streams that are no cover, with the main one first: a preview is smaller."""
    streams = (stream for stream in container.streams.video if stream.codec_context is not None)
    return sorted(
        (stream for stream in streams if not stream.disposition & Disposition.attached_pic),
        key=lambda stream: (stream.frames == 1, -_area(stream), not stream.disposition & Disposition.default),
    )


def _area(stream: av.VideoStream) -> int:
    return stream.codec_context.width * stream.codec_context.height


def _duration(container: InputContainer, stream: av.VideoStream) -> float | None:
    if stream.duration and stream.time_base:
        return float(stream.duration * stream.time_base)
    if not container.duration:
        return None
    # Matroska states the time of its end, wherever it starts.
    start = container.start_time or 0 if container.format.name.startswith("matroska") else 0
    return (container.duration - start if container.duration > start else container.duration) / av.time_base


def _rgb(frame: av.VideoFrame, **scaling: Any) -> np.ndarray:
    """Players take untagged HD for BT.709, while FFmpeg takes all that is untagged for BT.601."""
    short_side, long_side = sorted((frame.width, frame.height))
    is_hd = long_side >= _HD_LONG_SIDE or short_side >= _HD_SHORT_SIDE
    matrix = "ITU709" if is_hd and frame.colorspace == _UNSPECIFIED else None
    return frame.to_ndarray(format="rgb24", src_colorspace=matrix, **scaling)


def _is_interlaced(channel: np.ndarray) -> bool:
    """Capture cards often fail to flag interlacing. It shows as rows that differ most from the next one."""
    grey = channel[:, :: max(8, channel.shape[1] // _COMBING_COLUMNS)].astype(np.int16)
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


def _upright(image: Image.Image, frame: av.VideoFrame) -> Image.Image:
    for transform in _display_transforms(frame):
        image = image.transpose(transform)
    return image


def _picture(frame: av.VideoFrame, pixel_aspect: float) -> Image.Image:
    pixels = _rgb(frame)
    # The two fields are different moments, so one is kept.
    image = Image.fromarray(
        pixels[::2] if frame.interlaced_frame or _is_interlaced(pixels[..., 1]) else pixels
    )
    size = square_width(frame.width, pixel_aspect), frame.height
    return _upright(image if size == image.size else image.resize(size, Image.Resampling.BICUBIC), frame)


def _reduced(frame: av.VideoFrame, pixel_aspect: float, side: int) -> Image.Image | None:
    """Scale before the conversion to RGB. That would blend an interlaced frame's fields into a blur."""
    width = square_width(frame.width, pixel_aspect)
    factor, luma = min(width, frame.height) // side, frame.planes[0]
    if factor < 2 or frame.interlaced_frame or not _EIGHT_BIT_PLANAR.fullmatch(frame.format.name):
        return None
    if luma.line_size < 0:  # Stored bottom up.
        return None
    rows = np.frombuffer(luma, np.uint8).reshape(frame.height, -1)  # type: ignore[call-overload]
    if _is_interlaced(rows[:, : frame.width]):
        return None
    pixels = _rgb(
        frame, width=width // factor, height=frame.height // factor, interpolation="AREA", threads=1
    )
    return _upright(Image.fromarray(pixels), frame)


def _skimmed_frames(
    container: InputContainer, stream: av.VideoStream, is_wanted: Callable[[int], bool] | None
) -> _Decoded:
    """Decode on frame threads, without the unwanted stamps' frames where no other frame refers to them."""
    codec = stream.codec_context
    codec.thread_type, codec.thread_count = "AUTO", _DECODER_THREADS
    # HEVC's higher layers may refer to what FFmpeg would skip, and a lone field would spoil its frame.
    can_skip = codec.name == "h264" and codec.field_order <= _PROGRESSIVE
    held: deque[av.VideoFrame] = deque()
    try:
        for packet in container.demux(stream):
            if can_skip and is_wanted and packet.size:
                if packet.pts is None:
                    raise _CannotSkim
                codec.skip_frame = "DEFAULT" if is_wanted(packet.pts) else "NONREF"
            held += (frames := stream.decode(packet))
            if any(frame.is_corrupt for frame in frames):
                raise _CannotSkim
            while len(held) > _HELD_FRAMES:
                yield held.popleft()
        yield from held
    except av.FFmpegError as error:
        raise _CannotSkim from error
    finally:
        codec.flush_buffers()  # Stops the threads, which could wait for the GIL while they are freed.


class Video:
    """What is left out or may be wrong is added to `notes`. `pixel_aspect` overrules the stream's own."""

    def __init__(
        self, file: IO[bytes], source: object, notes: list[str], pixel_aspect: float | None = None
    ) -> None:
        self._file, self._source, self._notes = file, source, notes
        with self.opened() as (container, stream):
            check_size(stream.codec_context.width, stream.codec_context.height, source)
            self.pixel_aspect = pixel_aspect or float(stream.sample_aspect_ratio or 1)
            self.duration = _duration(container, stream)
            dates = (date_in(container.metadata.get(tag, "")) for tag in _DATE_TAGS)
            self.date = next(filter(None, dates), None)
            if stream.codec_context.color_trc in _HDR_TRANSFERS:
                notes.append("is an HDR video, so its frames' colours are off. Record with HDR turned off.")
            others = _recordings(container)[1:]
            if any(other.frames != 1 and 2 * _area(other) > _area(stream) for other in others):
                notes.append("holds several recordings, and only the main one was read")
        self._check_length(self.duration or 0)

    def _check_length(self, seconds: float) -> None:
        if seconds > MAX_SECONDS:
            raise UnreadableFile(self._source, f"is longer than {MAX_SECONDS // 3600} hours, the limit")

    @contextmanager
    def opened(self) -> Iterator[tuple[InputContainer, av.VideoStream]]:
        """Give the container and its main stream."""
        self._file.seek(0)
        options = {"format_whitelist": ",".join(CONTAINERS), "protocol_whitelist": "none"}
        try:
            with closing(av.open(self._file, "r", container_options=options, **_LENIENT_TAGS)) as container:
                if not (streams := _recordings(container)):
                    raise UnreadableFile(self._source, "holds no video that can be decoded")
                streams[0].codec_context.options = {"max_pixels": str(MAX_PIXELS)}
                yield container, streams[0]
        except av.FFmpegError as error:
            cause = f"not a video, or one whose recording was never finished ({first_line(error)})"
            raise UnreadableFile(self._source, cause) from error

    def _frames(self, container: InputContainer, stream: av.VideoStream) -> _Decoded:
        for packet in container.demux(stream):
            try:
                yield from stream.decode(packet)
            except av.FFmpegError:
                if _DAMAGED not in self._notes:
                    self._notes.append(_DAMAGED)

    def _timed_frames(
        self, seek: float, is_wanted: Callable[[float], bool] | None = None
    ) -> Iterator[VideoFrame]:
        with self.opened() as (container, stream):
            step, tick = 1 / float(stream.guessed_rate or _DEFAULT_FPS), float(stream.time_base or 1)
            # An AVI's stamps are in the order of decoding, and a bare stream has none.
            reordered = container.format.name == "avi" and stream.codec_context.has_b_frames
            stamped, first_pts = stream.start_time is not None and not reordered, stream.start_time or 0
            if seek > 0 and stamped:
                container.seek(first_pts + int(seek / tick), stream=stream)

            def time_of(pts: int) -> float:
                return max((pts - first_pts) * tick, 0)

            if is_wanted is None:
                frames = self._frames(container, stream)
            else:  # Without stamps, times are counted in frames, so none can be left out.
                frames = _skimmed_frames(
                    container, stream, (lambda pts: is_wanted(time_of(pts))) if stamped else None
                )
            time = -step
            with closing(frames):
                for frame in frames:
                    time = time_of(frame.pts) if stamped and frame.pts is not None else time + step
                    self._check_length(time)
                    aspect = self.pixel_aspect
                    yield VideoFrame(time, partial(_picture, frame, aspect), partial(_reduced, frame, aspect))

    def skim(self, is_wanted: Callable[[float], bool]) -> Iterator[VideoFrame]:
        done = -1.0
        with suppress(_CannotSkim):
            for frame in self._timed_frames(0, is_wanted):
                done = frame.time
                yield frame
            return
        # Frame threads report damage late, and conceal it differently from the decoder that shows a frame.
        yield from (frame for frame in self._timed_frames(0) if frame.time > done)

    def timed_frames(self, start: float = 0) -> Iterator[VideoFrame]:
        # Seeking is rough in some formats, so one that lands too late is tried from further back.
        for seek in (start, start - 10, 0):
            started = False
            for frame in self._timed_frames(seek):
                if not started and seek > 0 and frame.time > start + 2 * TIME_TOLERANCE:
                    break
                started = True
                if frame.time >= start:
                    yield frame
            if started or seek <= 0:
                return
