"""Run each command at a size and at ten times that size, and print the ratios of CPU time and peak memory.

    python benchmarks/scaling.py MODEL SCRATCH [--size 1000] [--copies 0.2] [--only inspect index ...]

The frames are synthetic, 160 × 120, and the share `--copies` are near-copies of one. They lie in visit
folders of four, as `image01.jpg` and so on, under one table that describes every tenth in other words. A
command that grows with its job has ratios of at most 10, and less while its start-up counts. Not for Windows.
`evaluate` and `submit` are left out: their job is to rank every frame for every query.
"""

import argparse
import csv
import os
import shutil
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor
from itertools import repeat
from pathlib import Path

REGIONS = "ear-left", "ear-right", "vc-open", "vc-closed"
# In order: the later ones use the library that `index` makes.
COMMANDS = {
    "inspect": "inspect visits",
    "split": "split visits --out split",
    "classify": "classify {model} visits --json",
    "embed": "embed {model} visits --out vectors.npz",
    "index": "index visits --library library --model {model}",
    "index-again": "index visits --library library",
    "search": "search library perforation",
    "similar": "similar library visits/visit-0/image01.jpg",
    "check": "library check library",
    "backup": "library backup library backup",
    "export-csv": "library export library --out export.csv",
    "export-xlsx": "library export library --out export.xlsx",
    "export-zip": "library export library --out export.zip",
    "rebuild": "library rebuild library",
    "remove": "library remove library --patient BN00000",
}


def write_visits(folder, count, copies):
    import numpy as np
    from PIL import Image

    random = np.random.default_rng(0)
    rows, repeated = [("Path", "Patient", "Classification", "DescriptionEN")], random.random((12, 16, 3))
    for number in range(count):
        visit, place = divmod(number, len(REGIONS))
        name = f"visit-{visit}/image{place + 1:02}.jpg"
        pattern = random.random(repeated.shape)
        pattern = pattern if number >= copies * count else 0.98 * repeated + 0.02 * pattern
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray((255 * pattern).astype(np.uint8)).resize((160, 120)).save(folder / name)
        description = "" if number % 10 else f"perforation of {number % 9 + 1} mm, after {number // 10} days"
        rows.append((name, f"BN{visit // 5:05}", REGIONS[place], description))
    with (folder / "table.csv").open("w", newline="") as table:
        csv.writer(table).writerows(rows)


def measure(command, model, folder):
    """Return the seconds of CPU time, and the peak MiB of the largest process."""
    arguments = [sys.executable, "-m", "entrep", *(word.format(model=model) for word in command.split())]
    with (folder / "output.txt").open("w") as output:
        process = subprocess.Popen(arguments, cwd=folder, stdout=output, stderr=output)
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"entrep {command} failed: see {output.name}")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("scratch", type=Path)
    parser.add_argument("--size", type=int, default=1000)
    parser.add_argument("--copies", type=float, default=0.2)
    parser.add_argument("--only", nargs="+", choices=COMMANDS, default=COMMANDS)
    arguments = parser.parse_args()
    folders = {
        count: arguments.scratch / f"frames-{count}" for count in (arguments.size, 10 * arguments.size)
    }
    # A command's peak memory starts from its parent's, so this process stays small.
    with ProcessPoolExecutor() as pool:
        for folder in folders.values():
            shutil.rmtree(folder, ignore_errors=True)
        visits = (folder / "visits" for folder in folders.values())
        [*pool.map(write_visits, visits, folders, repeat(arguments.copies))]
    print(f"{'Frames':12}" + "".join(f"{count:>21,}" for count in folders) + f"{'Time':>8}{'Memory':>8}")
    for name in filter(arguments.only.__contains__, COMMANDS):
        small, large = (measure(COMMANDS[name], arguments.model.absolute(), own) for own in folders.values())
        figures = "".join(f"{seconds:10.1f} s{memory:5.0f} MiB" for seconds, memory in (small, large))
        print(f"{name:12}{figures}{large[0] / small[0]:7.1f}×{large[1] / small[1]:7.1f}×", flush=True)


if __name__ == "__main__":
    main()
