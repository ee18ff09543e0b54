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


def index(folder, library, *more):
    """Return the result, the seconds, and the peak MiB: up to the one-off search indexes, and with them."""
    command = [sys.executable, "-m", "entrep", "index", folder, "--library", library, "--json", *more]
    start, before = time.perf_counter(), None
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        for line in process.stderr:
            if line.startswith("Making the") and not before:
                before = int(re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{process.pid}/status").read_text())[1])
        result, peak = json.loads(process.stdout.read()), os.wait4(process.pid, 0)[2].ru_maxrss
    return result, time.perf_counter() - start, (before or peak) / 1024, peak / 1024


def main(model, frames, scratch, counts):
    for count in counts:
        folder, library = scratch / f"files-{count}", scratch / f"library-{count}"
        shutil.rmtree(library, ignore_errors=True)
        write_files(frames, folder, count)
        result, seconds, reading, peak = index(folder, library, "--model", model)
        print(f"{result['added']:,} files: {seconds:.0f} s, {1000 * seconds / count:.2f} ms a file;", end=" ")
        print(f"peak {reading:.0f} MiB while reading, {peak:.0f} in all")
        runs = [index(folder, library) for _ in range(5)]
        again = statistics.median(run[1] for run in runs)
        print(f"{runs[0][0]['known']:,} again: {again:.2f} s, {seconds / again:.0f}x faster;", end=" ")
        print(f"peak {runs[0][3]:.0f} MiB", flush=True)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:4]), [*map(int, sys.argv[4:])] or [10_000, 100_000])
