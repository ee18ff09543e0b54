"""Kill an import at 20 random moments. Does the library pass its check each time, and end as an unbroken one?

Usage: kills.py MODEL SCRATCH FOLDER...
"""

import random
import subprocess
import sys
import time
from pathlib import Path

import entrep

KILLS = 20
TABLES = ("contents", "frames", "features", "vectors", "thumbnails", "facts")
COLUMNS = {"frames": "id, content, time, spans, record"}


def contents(folder: Path) -> list:
    with entrep.Library.open(folder) as library:
        rows = library._session.store.rows
        tables = [rows(f"SELECT {COLUMNS.get(table, '*')} FROM {table} ORDER BY 1") for table in TABLES]
        return [*tables, rows("SELECT * FROM files ORDER BY path")]


def main(model: Path, scratch: Path, *folders: Path) -> None:
    def start(library: str) -> subprocess.Popen:
        command = [sys.executable, "-m", "entrep", "index", *folders, "--model", model]
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        return subprocess.Popen([*command, "--library", scratch / library], **quiet)

    began = time.monotonic()
    start("unbroken").wait()
    seconds, rng, counts = time.monotonic() - began, random.Random(0), []
    while len(counts) < KILLS:
        process = start("killed")
        time.sleep(rng.uniform(0.3, 2.5 + seconds / 12))
        if process.poll() is not None:
            sys.exit(f"The import finished after {len(counts)} kills. Give it more files.")
        process.kill()
        process.wait()
        counts.append(0)
        if (scratch / "killed").exists():
            with entrep.Library.open(scratch / "killed") as library:
                checked = library.check()
            if checked.problems:
                sys.exit(f"After kill {len(counts)}: {checked.problems}")
            counts[-1] = checked.frames
    start("killed").wait()
    killed, unbroken = contents(scratch / "killed"), contents(scratch / "unbroken")
    print(f"Frames after each kill: {counts}, of {len(unbroken[1])}. Every check passed.")
    print(f"Equal to the unbroken library, byte for byte in every row: {killed == unbroken}")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
