"""Index 10,000 and 100,000 files, and add each folder again. Linux only, since it reads /proc.

Usage: scaling.py MODEL FRAMES SCRATCH [COUNT...]

The files are FRAMES' own at 640 × 480, over and over, 100 to a folder. Each ends in its own number, so
that none is taken for a copy of another.
"""

import io
import json
import os
import re
import shutil
import statistics
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

from PIL import Image, ImageOps

from entrep.core.files import find_frames


def write_files(frames, folder, count):
    contents = []
    for path in find_frames(frames):
        ImageOps.pad(Image.open(path).convert("RGB"), (640, 480)).save(
            own := io.BytesIO(), "JPEG", quality=92
        )
        contents.append(own.getvalue())
    for number in range(count):
        path = folder / f"visit {number // 100}" / f"p{number // 100}_240101080000_{number}_image01.jpg"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(contents[number % len(contents)] + b"%d" % number)
    os.sync()


def high_water(pid):
    return int(re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[1])


def helpers_of(pid):
    return Path(f"/proc/{pid}/task/{pid}/children").read_text().split()


def index(folder, library, *more):
    """Return the result, the seconds, and peak MiB: before the search indexes, with them, and of helpers."""
    command = [sys.executable, "-m", "entrep", "index", folder, "--library", library, "--json", *more]
    start, before, helpers = time.perf_counter(), None, 0
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        for line in process.stderr:
            if line.startswith("Making the") and not before:
                before = high_water(process.pid)
            with suppress(OSError, TypeError):  # A process may just have ended.
                helpers = max(helpers, sum(map(high_water, helpers_of(process.pid))))
        result, peak = json.loads(process.stdout.read()), os.wait4(process.pid, 0)[2].ru_maxrss
    return result, time.perf_counter() - start, (before or peak) / 1024, peak / 1024, helpers / 1024


def main(model, frames, scratch, counts):
    for count in counts:
        folder, library = scratch / f"files-{count}", scratch / f"library-{count}"
        shutil.rmtree(library, ignore_errors=True)
        write_files(frames, folder, count)
        result, seconds, reading, peak, helpers = index(folder, library, "--model", model)
        print(f"{result['added']:,} files: {seconds:.0f} s, {1000 * seconds / count:.2f} ms a file;", end=" ")
        print(f"peak {reading:.0f} MiB while reading, {peak:.0f} in all; helpers {helpers:.0f}")
        runs = [index(folder, library) for _ in range(5)]
        again = statistics.median(run[1] for run in runs)
        print(f"{runs[0][0]['known']:,} again: {again:.2f} s, {seconds / again:.0f}x faster;", end=" ")
        print(f"peak {runs[0][3]:.0f} MiB", flush=True)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:4]), [*map(int, sys.argv[4:])] or [10_000, 100_000])
