"""Search a library of synthetic vectors, beside an exact search in NumPy.

Usage: search.py MODEL DATA SCRATCH [FRAMES]

Each synthetic patient has 20 frames. Its centre is a mix of two of DATA's real frames of one class, moved
as real patients differ, and its frames scatter as real frames of one patient do. All go through MODEL's
heads. A third of the patients have a stored description. No features or pictures are stored.
"""

import json
import re
import statistics
import subprocess
import sys
import time
from base64 import b64encode
from collections.abc import Callable
from functools import partial
from pathlib import Path

import httpx
import numpy as np

import entrep
from entrep.library.query import search as queries
from entrep.library.query.filters import Filter, matching
from entrep.library.storage import index_files as indexes
from entrep.model.engine import FrameFeatures
from entrep.model.heads.linear import l2_normalize
from entrep.model.heads.outputs import FrameVectors
from entrep.retrieval.rerank import max_sim

A_PATIENT, RANK, QUERIES, ROUNDS = 20, 128, 40, 3
WORDS = ["earwax plug", "normal eardrum", "vôi hóa màng nhĩ", "otitis media", "vocal cords open", "no earwax"]
FILTERS = {
    "none": Filter(),
    "ears, 39%": Filter(region="ear"),
    "closed cords, 25%": Filter(region="vc-closed"),
    "a device, 10%": Filter(device="camera 3"),
    "a day, 0.3%": Filter(since="2024-03-05", until="2024-03-05"),
}


class Frames:
    """Draws in the real frames' main directions, so that the heads cost one small product."""

    def __init__(self, model: entrep.Model, data: Path, scratch: Path) -> None:
        with entrep.Library.open(scratch / "real", model=model) as real:
            real.add(data)
            snapshot = real._session.snapshot()
            features, self.heads = snapshot.store.features(real.frames()), snapshot.engine.heads
            self.records = [snapshot.store.frame(frame).record for frame in real.frames()]
        groups, self.classes = snapshot.columns["patient"].codes, snapshot.columns["wordings"].codes
        self.mean = features.mean(axis=0)
        self.basis = np.linalg.svd(features - self.mean, full_matrices=False)[2][: 3 * RANK]
        self.real = (features - self.mean) @ self.basis.T
        centres = np.array([self.real[groups == group].mean(axis=0) for group in groups])
        means = np.array([self.real[self.classes == kind].mean(axis=0) for kind in self.classes])
        self.within, self.between = (self._spread(x) for x in (self.real - centres, centres - means))

    @staticmethod
    def _spread(x: np.ndarray) -> np.ndarray:
        _, sizes, directions = np.linalg.svd(x, full_matrices=False)
        return (sizes[:RANK, None] * directions[:RANK] / len(x) ** 0.5).astype(np.float32)

    def draw(self, patients: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Return the frames in the basis, and the real frame that each patient takes after."""
        first = rng.integers(len(self.real), size=patients)
        second = [rng.choice(np.flatnonzero(self.classes == self.classes[row])) for row in first]
        share = rng.random((patients, 1), np.float32)
        centres = share * self.real[first] + (1 - share) * self.real[second]
        centres += 0.5 * rng.standard_normal((patients, RANK), np.float32) @ self.between
        noise = rng.standard_normal((patients * A_PATIENT, RANK), np.float32) @ self.within
        return np.repeat(centres, A_PATIENT, axis=0) + noise, first

    def vectors(self, drawn: np.ndarray) -> FrameVectors:
        maps = self.heads.image, self.heads.text.frames
        image, text = (l2_normalize(drawn @ (self.basis @ own.weight.T) + own(self.mean)) for own in maps)
        return FrameVectors(image, text, self.heads.outputs(drawn @ self.basis + self.mean))


def fill(library: entrep.Library, frames: Frames, count: int) -> None:
    store, rng = library._session.store, np.random.default_rng(0)
    for start in range(len(library), count, 10_000):
        drawn, after = frames.draw(10_000 // A_PATIENT, rng)
        vectors, ids, records = frames.vectors(drawn), range(start + 1, start + 10_001), []
        for number, row in enumerate(after, start // A_PATIENT):
            own = {"group": f"p{number}", "device": f"camera {rng.integers(10)}"}
            own["date"] = f"2024-{rng.integers(1, 13):02}-{rng.integers(1, 29):02}"
            said = {"description_en": frames.records[row]["description_en"]} if number % 3 == 0 else {}
            records += [json.dumps(own | said)] * A_PATIENT
        with store.writing() as db:
            db.executemany("INSERT INTO contents VALUES (?, ?, NULL)", ((n, f"{n:064}") for n in ids))
            db.executemany(
                "INSERT INTO files VALUES (?, ?, '', '', '', 0, NULL)", ((b"%d.png" % n, n) for n in ids)
            )
            rows = zip(ids, ids, records, strict=True)
            db.executemany("INSERT INTO frames (id, content, record) VALUES (?, ?, ?)", rows)
            rows = zip(ids, *(map(np.ndarray.tobytes, own) for own in vars(vectors).values()), strict=True)
            db.executemany("INSERT INTO vectors VALUES (?, NULL, ?, ?, ?)", rows)
            store.advance("revision")


def timed(work: Callable[[], object]) -> tuple[object, float]:
    start = time.perf_counter()
    return work(), 1000 * (time.perf_counter() - start)


def compare(name: str, cases: list, rough: Callable, exact: Callable, plain: Callable) -> None:
    """The first search with a filter passes over every frame, and so does that for some words."""
    firsts = [timed(partial(rough, case))[1] for case in cases]
    ours, peers = [], []
    for _ in range(ROUNDS):
        found, times = zip(*(timed(partial(rough, case)) for case in cases), strict=True)
        ours += times
        peers += [timed(partial(plain, case))[1] for case in cases[:6]]
        time.sleep(0.5)  # BLAS's threads keep the cores busy for a while after their work.
    wanted, whole = zip(*(timed(partial(exact, case)) for case in cases), strict=True)
    shares = [
        len({h.frame for h in a} & {h.frame for h in b}) / len(b) for a, b in zip(found, wanted, strict=True)
    ]
    ms, peer = statistics.median(ours), statistics.median(peers)
    print(f"{name}: recall {np.mean(shares):.3f}; {ms:.1f} ms, NumPy {peer:.1f}, {peer / ms:.1f}x;", end=" ")
    print(f"the first time {statistics.median(firsts):.1f}, at most {max(firsts):.0f};", end=" ")
    print(f"ranked whole {statistics.median(whole):.0f}", flush=True)


def served(folder: Path, picture: Path) -> None:
    command = [sys.executable, "-m", "entrep", "serve", folder, "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        url = f"{server.stdout.readline().split()[2]}api/v1"
        with httpx.Client(base_url=url, timeout=600, trust_env=False) as client:
            body = {"picture": b64encode(picture.read_bytes()).decode()}
            asks = [*(("/search", {"words": words}) for words in WORDS), ("/similar", body), ("/browse", {})]
            times = [
                timed(lambda p=p, b=b: client.post(p, json=b).raise_for_status())[1] for p, b in asks * 2
            ]
        peak = int(re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{server.pid}/status").read_text())[1])
        server.terminate()
    print(f"Server: peak {peak / 2**20:.2f} GiB; first answer after {times[0] / 1000:.1f} s;", end=" ")
    print(f"over HTTP, new words {times[2]:.0f} ms, again {times[-6]:.0f}, a picture {times[-2]:.0f}")


def main(folder: Path, data: Path, scratch: Path, count: int) -> None:
    model = entrep.Model.load(folder)
    frames = Frames(model, data, scratch)
    with entrep.Library.open(scratch / str(count), model=model) as library:
        fill(library, frames, count)
    shelves = []
    for indexes.EXACT_BELOW in (0, count + 1):
        shelves.append(entrep.Library.open(scratch / str(count), model=model)._session.snapshot())
    large, whole = shelves
    print(f"{count:,} synthetic vectors. Both indexes were ready in {timed(large.prepare)[1] / 1000:.0f} s.")
    drawn = frames.draw(QUERIES, np.random.default_rng(1))[0][::A_PATIENT]
    vectors = frames.vectors(drawn)
    probes = [
        queries.ImageQuery(FrameFeatures("", row, None), vectors.row(n), "") for n, row in enumerate(drawn)
    ]

    for words in WORDS:
        large.text_pipeline.vector(large.text_pipeline.query(words))

    def numpy(matrix: np.ndarray, vector: np.ndarray, wanted: Filter) -> np.ndarray:
        """Score every vector in one BLAS product, and take the best ten that pass."""
        scores = matrix @ vector
        return np.argpartition(scores if wanted == Filter() else scores[matching(whole, wanted)], -10)[-10:]

    for name, wanted in FILTERS.items():
        for cases in (False, True):
            search_by_image = [
                partial(queries.search_by_image, s, k=10, other_patients=cases, wanted=wanted)
                for s in shelves
            ]
            compare(
                f"{'Similar cases' if cases else 'A frame'}, filter {name}",
                probes,
                *search_by_image,
                lambda probe, own=wanted: numpy(whole.vectors.image, probe.vectors.image, own),
            )
        compare(
            f"Words, filter {name}",
            WORDS,
            *(partial(queries.search_by_text, snapshot, k=10, wanted=wanted) for snapshot in shelves),
            lambda words, own=wanted: numpy(
                whole.vectors.text, whole.text_pipeline.vector(whole.text_pipeline.query(words)), own
            ),
        )
    picture, engine = entrep.read_dataset(data).records[0].path, large.engine
    content = picture.read_bytes()
    print(
        f"Encoding words {min(timed(lambda: engine.query_vector('left ear'))[1] for _ in range(5)):.0f} ms,",
        end=" ",
    )
    print(
        f"a frame {min(timed(lambda: engine.encode_bytes(content, ''))[1] for _ in range(5)):.0f} ms;",
        end=" ",
    )
    grid = np.random.default_rng(0).integers(-127, 127, (64, 128), np.int8)
    print(f"matching ten hits' patches {timed(lambda: [max_sim(grid, grid) for _ in range(10)])[1]:.1f} ms")
    served(scratch / str(count), picture)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:4]), int(sys.argv[4]) if sys.argv[4:] else 1_000_000)
