"""Time a challenge server from upload to score, at ENTRep's size and at 10 and 100 times that.

Usage: challenge.py SCRATCH

The server reads no frame, so names and answers are synthetic. Each upload goes over loopback, and is
on disk before it is answered.
"""

import random
import secrets
import statistics
import subprocess
import sys
import time
from pathlib import Path

import httpx

from entrep import Dataset, LabelSet
from entrep.challenge.create import lay_out
from entrep.challenge.divide import Division
from entrep.challenge.rules import first_rules
from entrep.challenge.store import SPLITS
from entrep.core.records import Record
from entrep.scoring.submission import TRACKS, submission_bytes
from entrep.web.accounts import Accounts
from entrep.web.challenge.context import ORGANISER, ROLES

FRAMES, PAIRS, TEXTS = 646, 139, 71  # In each of the two test splits.
REPEATS, DEPTH = 9, 10
LABELS = LabelSet.load("ent7")


def lay_challenge(folder: Path, scale: int) -> dict[str, dict]:
    """Return a team's answers for each track."""
    rng, test, truths = random.Random(0), [], {}
    for split in SPLITS:
        names = [f"{secrets.token_hex(12)}.png" for _ in range(FRAMES * scale)]
        test += [
            Record(name, Path(name), group=f"{split}{n // 4}", split=split) for n, name in enumerate(names)
        ]
        truths[split] = {
            "cls": {name: [rng.choice(LABELS.names)] for name in names},
            "i2i": {names[n]: [names[n ^ 1]] for n in range(PAIRS * scale)},
            "t2i": {f"{split} finding number {n}, on the left": [names[n]] for n in range(TEXTS * scale)},
        }
    folder.mkdir(parents=True)
    rules = first_rules("Benchmark", list(TRACKS), "UTC", 2).replace("quota = 100\ndaily_quota = 5", "")
    lay_out(
        folder, Division(Dataset(folder, (), LABELS), test, truths, {r.name: r for r in test}), rules, True
    )

    Accounts(folder, ROLES).add(ORGANISER, ORGANISER, secrets.token_urlsafe())

    def answer(track: str, query: str) -> object:
        ranking = [record.name for record in rng.sample(test, DEPTH + 1) if record.name != query]
        return rng.randrange(len(LABELS.names)) if track == "cls" else ranking[:DEPTH]

    return {t: {query: answer(t, query) for split in SPLITS for query in truths[split][t]} for t in TRACKS}


def timed(client: httpx.Client, method: str, path: str, **request: object) -> float:
    start = time.perf_counter()
    client.request(method, path, **request).raise_for_status()
    return 1000 * (time.perf_counter() - start)


def main(scratch: Path) -> None:
    for scale in (1, 10, 100):
        answers = lay_challenge(scratch / str(scale), scale)
        command = [sys.executable, "-m", "entrep", "challenge", "serve", scratch / str(scale), "--port", "0"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
            url = f"{server.stdout.readline().split()[2]}api/v1"
            try:
                with httpx.Client(base_url=url, timeout=120, trust_env=False) as client:
                    timed(client, "POST", "/teams", json={"name": "A", "password": "a long password"})
                    timed(client, "POST", "/agreement", json={"version": "1"})
                    form = {"pretrained": "none", "outside_data": "none"}
                    for track, own in answers.items():
                        # Each file differs, so that each is written.
                        files = [submission_bytes(track, own) + b" " * n for n in range(REPEATS)]
                        times = [
                            timed(client, "POST", "/submissions", data=form, files={"file": f}) for f in files
                        ]
                        board = timed(client, "GET", f"/leaderboards/{track}")
                        middle = statistics.median(times)
                        print(f"{scale}x {track}, {len(own):,} queries: median {middle:.0f} ms,", end=" ")
                        print(f"slowest {max(times):.0f}; the first view of the board {board:.0f}")
            finally:
                server.terminate()


if __name__ == "__main__":
    main(Path(sys.argv[1]))
