"""Time the start, the pages, searches during an import, a removal and an export, on synthetic libraries.

Usage: serving.py MODEL DATA SCRATCH [FRAMES...]

synthetic_library.py says what the libraries hold. The import is of DATA's pictures, with a few bytes added to
make them new. They are one patient's, who is then removed. It needs Linux, for the server's peak memory.
"""

import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from itertools import cycle
from pathlib import Path

import httpx
import numpy as np
from search import WORDS, timed
from synthetic_library import SyntheticFrames, synthetic_library

import entrep

COMMAND, PATIENT = (sys.executable, "-m", "entrep"), "imported"
PAGES, IMPORTED, STARTS, MAX_EXPORTED = 30, 400, 3, 100_000


def median_ms(works: list[Callable[[], object]]) -> float:
    return statistics.median(timed(work)[1] for work in works)


def wait_until_idle(process: subprocess.Popen) -> None:
    """The server prepares its searches in the background."""
    before, stat = None, Path(f"/proc/{process.pid}/stat")
    while (ticks := sum(map(int, stat.read_text().split()[13:15]))) - (before or 0) > 5:
        before = ticks
        time.sleep(0.5)


def peak_mib(process: subprocess.Popen) -> float:
    return int(re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{process.pid}/status").read_text())[1]) / 1024


def page_times(client: httpx.Client) -> dict[str, float]:
    """Each page is opened once. A frame's page also asks for its similar cases."""

    def frame_page(frame: int) -> None:
        client.get(f"/frames/{frame}")
        client.post("/similar", json={"frame": frame, "other_patients": True, "k": 12})

    numbers = range(1, PAGES + 1)
    return {
        "a frame's page": median_ms([partial(frame_page, 33 * n) for n in numbers]),
        "a patient's": median_ms([partial(client.get, f"/patients/{n}") for n in numbers]),
        "an examination's": median_ms([partial(client.get, f"/examinations/{60 + n}") for n in numbers]),
    }


def search_times(client: httpx.Client, pictures: list[Path]) -> dict[str, float]:
    searches = [partial(client.post, "/search", json={"words": words}) for words in WORDS]
    median_ms(searches)  # The search benchmark has the first times.
    figures, times = {"a search when idle": median_ms(searches * 4)}, []
    with tempfile.TemporaryDirectory() as folder:
        for path in pictures:
            Path(folder, path.name).write_bytes(path.read_bytes() + os.urandom(8))
        job = client.post("/imports", json={"folder": folder, "patient": PATIENT}).json()["id"]
        for search in cycle(searches):
            if client.get(f"/imports/{job}").json()["state"] == "done":
                break
            times.append(timed(search)[1])
            time.sleep(0.1)
    return figures | {"its 95th percentile during an import": np.percentile(times, 95)}


def measure(folder: Path, pictures: list[Path]) -> dict[str, float]:
    search = partial(subprocess.run, [*COMMAND, "search", folder, WORDS[0]], check=True, capture_output=True)
    figures, start = {"entrep search": median_ms([search] * STARTS)}, time.perf_counter()
    with subprocess.Popen(
        [*COMMAND, "serve", folder, "--port", "0"], stdout=subprocess.PIPE, text=True
    ) as server:
        url, hooks = (
            f"{server.stdout.readline().split()[2]}api/v1",
            {"response": [httpx.Response.raise_for_status]},
        )
        try:
            with httpx.Client(base_url=url, timeout=600, trust_env=False, event_hooks=hooks) as client:
                client.post("/search", json={"words": WORDS[0]})
                figures["the server's first answer"] = 1000 * (time.perf_counter() - start)
                wait_until_idle(server)
                figures |= page_times(client) | search_times(client, pictures)
                figures["the server's peak, in MiB"] = peak_mib(server)
                removal = partial(client.post, "/library/remove", json={"patient": PATIENT})
                figures |= {"a removal": timed(removal)[1], "the peak with it, in MiB": peak_mib(server)}
        finally:
            server.terminate()
    return figures


def export_seconds(folder: Path) -> float:
    with tempfile.TemporaryDirectory() as scratch:
        command = [*COMMAND, "library", "export", folder, "--out", Path(scratch, "all.csv")]
        return timed(partial(subprocess.run, command, check=True, capture_output=True))[1] / 1000


def main(model_folder: Path, data: Path, scratch: Path, sizes: list[int]) -> None:
    model = entrep.Model.load(model_folder)
    frames = SyntheticFrames(model, data, scratch)
    pictures = [record.path for record in entrep.read_dataset(data).records[:IMPORTED]]
    rows = [measure(synthetic_library(model, frames, scratch, size), pictures) for size in sizes]
    print(f"Synthetic libraries of {sizes} frames. Times are in ms, with their ratios to the first.")
    for name, first in rows[0].items():
        print(f"{name}: " + ", ".join(f"{row[name]:.1f} ({row[name] / first:.2f}x)" for row in rows))
    for size in filter(MAX_EXPORTED.__ge__, sizes):
        print(f"Exporting {size:,} rows as CSV: {export_seconds(scratch / str(size)):.1f} s")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:4]), [*map(int, sys.argv[4:])] or [1000, 100_000, 1_000_000])
