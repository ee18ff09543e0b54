"""Write a video as every browser can play it: H.264 in MP4, with no sound and no tags."""

from fractions import Fraction
from pathlib import Path

import av

from entrep.imaging.sequence import FrameSequence
from entrep.imaging.video import Video

_MAX_SHORT_SIDE = 720
_TIME_BASE = Fraction(1, 1000)
_STREAMABLE = {"movflags": "+faststart"}
# The matrix is stated, since a browser would guess it from the size.
_X264 = {"preset": "ultrafast", "crf": "22", "g": "25", "x264-params": "colormatrix=bt709"}


def _remux(video: Video, out: Path) -> bool:
    """Copy the stream if it is already as a browser needs it, which is a hundred times faster."""
    with video.opened() as (container, stream):
        first = next(container.decode(stream), None)
        if not first or stream.codec_context.name != "h264" or not container.format.name.startswith("mov"):
            return False
        if first.format.name != "yuv420p" or first.interlaced_frame or first.side_data.get("DISPLAYMATRIX"):
            return False
        if video.pixel_aspect != float(stream.sample_aspect_ratio or 1):
            return False
    with (
        video.opened() as (container, stream),
        av.open(str(out), "w", "mp4", container_options=_STREAMABLE) as target,
    ):
        copy, first_pts = target.add_stream_from_template(stream), stream.start_time or 0
        for packet in container.demux(stream):
            if packet.dts is not None and packet.pts is not None:
                # A frame's stored time counts from the first frame, so the preview's must too.
                packet.stream, packet.dts, packet.pts = copy, packet.dts - first_pts, packet.pts - first_pts
                target.mux(packet)
    return True


def write_playable(sequence: FrameSequence, out: Path) -> None:
    if isinstance(sequence, Video) and _remux(sequence, out):
        return
    with av.open(str(out), "w", "mp4", container_options=_STREAMABLE) as target:
        stream = target.add_stream("libx264", 25, _X264)
        assert isinstance(stream, av.VideoStream)
        stream.pix_fmt, stream.codec_context.time_base = "yuv420p", _TIME_BASE
        last = -1
        for frame in sequence.timed_frames():
            picture = frame.picture()
            if last < 0:
                scale = min(1, _MAX_SHORT_SIDE / min(picture.size))
                stream.width, stream.height = (max(2, 2 * round(side * scale / 2)) for side in picture.size)
            scaled = av.VideoFrame.from_image(picture).reformat(
                stream.width, stream.height, "yuv420p", dst_colorspace="ITU709"
            )
            scaled.pts = last = 0 if last < 0 else max(last + 1, round(frame.time / _TIME_BASE))
            scaled.time_base = _TIME_BASE
            target.mux(stream.encode(scaled))
        target.mux(stream.encode(None))
