"""Time indexing and rebuilding a 1080p H.264 examination, beside `ffmpeg` decoding it and doing nothing else.

    python benchmarks/video.py MODEL FRAMES SCRATCH [--seconds 40] [--b-frames 3]

The video is synthetic: one of FRAMES every four seconds, which drifts behind a round field stop, with sensor
noise, at 30 frames and 8 Mbit a second. All three are timed as whole commands, and the library is new.
"""

import argparse
import os
import shutil
import statistics
import subprocess
import sys
import time
from pathlib import Path

import av
import numpy as np
from PIL import Image

from entrep.core.files import find_frames

RATE, VIEW_SECONDS = 30, 4
WIDTH, HEIGHT, DRIFT = 1920, 1080, 60


def pictures(frames, seconds):
    """Yield the planes of each picture, in YUV 4:2:0."""
    random = np.random.default_rng(0)
    noise = random.integers(0, 6, (2 * HEIGHT, HEIGHT), np.uint8)
    field = np.hypot(*np.ogrid[-1 : 1 : HEIGHT * 1j, -1 : 1 : HEIGHT * 1j]) < 1
    for path in random.choice(find_frames(frames), seconds // VIEW_SECONDS, replace=False):
        view = np.asarray(Image.open(path).resize((HEIGHT + 2 * DRIFT,) * 2).convert("YCbCr")).clip(16, 235)
        for moment in np.arange(0, VIEW_SECONDS, 1 / RATE):
            x, y = (round(DRIFT * (1 + np.sin(speed * moment))) for speed in (1.3, 0.9))
            seen, planes = view[y : y + HEIGHT, x : x + HEIGHT], []
            for channel, (step, black) in enumerate([(1, 16), (2, 128), (2, 128)]):
                plane = np.full((HEIGHT // step, WIDTH // step), black, np.uint8)
                middle = plane[:, (WIDTH - HEIGHT) // 2 // step :][:, : HEIGHT // step]
                grain = 0 if channel else noise[random.integers(HEIGHT) :][:HEIGHT]
                np.copyto(middle, seen[::step, ::step, channel] + grain, where=field[::step, ::step])
                planes.append(plane.ravel())
            yield np.concatenate(planes).reshape(-1, WIDTH)


def write_video(path, frames, seconds, b_frames):
    options = {"preset": "superfast", "g": str(2 * RATE), "bf": str(b_frames), "b_strategy": "0"}
    with av.open(str(path), "w") as out:
        stream = out.add_stream("libx264", RATE, options, width=WIDTH, height=HEIGHT, bit_rate=8_000_000)
        stream.thread_type = "FRAME"  # One slice a picture, as recorders write.
        for planes in pictures(frames, seconds):
            out.mux(stream.encode(av.VideoFrame.from_ndarray(planes, "yuv420p")))
        out.mux(stream.encode(None))


def timed(*command):
    """Return the seconds on the clock, and those of all cores."""
    start, before = time.perf_counter(), os.times()
    subprocess.run(command, capture_output=True, check=True)
    return time.perf_counter() - start, sum(os.times()[2:4]) - sum(before[2:4])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("model", "frames", "scratch"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--seconds", type=int, default=40)
    parser.add_argument("--b-frames", type=int, default=3)
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    arguments.scratch.mkdir(parents=True, exist_ok=True)
    video = arguments.scratch / f"examination-{arguments.seconds}-{arguments.b_frames}.mp4"
    if not video.exists():
        write_video(video, arguments.frames, arguments.seconds, arguments.b_frames)
    library, entrep = arguments.scratch / "video-library", (sys.executable, "-m", "entrep")
    commands = {
        "ffmpeg": ("ffmpeg", "-nostdin", "-i", video, "-f", "null", "-"),
        "index": (*entrep, "index", video, "--library", library, "--model", arguments.model),
        "rebuild": (*entrep, "library", "rebuild", library),
    }
    rounds = []
    for _ in range(arguments.rounds):
        shutil.rmtree(library, ignore_errors=True)
        rounds.append({name: timed(*command) for name, command in commands.items()})
    for name in commands:
        clock, cpu = np.median([own[name] for own in rounds], axis=0)
        ratio = statistics.median(own[name][0] / own["ffmpeg"][0] for own in rounds)
        print(f"{name}: {clock:.2f} s, {ratio:.2f} of ffmpeg's time; {cpu:.2f} s of CPU")


if __name__ == "__main__":
    main()
