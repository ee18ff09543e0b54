"""Search a library of synthetic vectors, beside an exact search in NumPy.

Usage: search.py MODEL DATA SCRATCH [FRAMES]

synthetic_library.py says what the library holds. DATA is ent-open's train split.
"""

import sys
import threading
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from synthetic_library import A_PATIENT, SyntheticFrames, synthetic_library

import entrep
from entrep.library.query import search as queries
from entrep.library.query import table_file
from entrep.library.query.filters import Filter, matching
from entrep.library.service import LibraryService
from entrep.library.storage import index_files
from entrep.model.engine import FrameFeatures

QUERIES, ROUNDS, MARKS = 20, 3, 3
# The model has learnt the first six. Only descriptions name the others.
WORDS = [
    *("earwax plug", "normal eardrum", "vôi hóa màng nhĩ", "otitis media", "vocal cords open", "no earwax"),
    *("cholesteatoma", "polyp dây thanh trái", "severe eardrum perforation", "otitis media, fever"),
]
FILTERS = {
    "none": Filter(),
    "ears": Filter(region="ear"),
    "closed cords": Filter(region="vc-closed"),
    "abnormal": Filter(type="abnormal"),
    "earwax": Filter(finding="earwax"),
    "a device": Filter(device="camera 3"),
    "a day": Filter(since="2024-03-05", until="2024-03-05"),
}


def timed(work: Callable[[], object]) -> tuple[object, float]:
    start = time.perf_counter()
    return work(), 1000 * (time.perf_counter() - start)


def report_speed(name: str, cases: list, ours: Callable, _exact: Callable, plain: Callable) -> None:
    firsts, *later = ([timed(partial(ours, case))[1] for case in cases] for _ in range(1 + ROUNDS))
    ms, first, peer = map(np.median, (later, firsts, [timed(partial(plain, case))[1] for case in cases[:5]]))
    print(f"{name}: NumPy {peer:.0f} ms; entrep {ms:.1f}, {peer / ms:.1f}x;", end=" ")
    print(f"the first time {first:.1f}, {peer / first:.1f}x, at most {max(firsts):.0f}", flush=True)
    time.sleep(0.3)  # BLAS's threads keep the cores busy for a while after their work.


def report_recall(name: str, cases: list, ours: Callable, exact: Callable, _plain: Callable) -> None:
    pairs = [[{hit.frame for hit in search(case)} for search in (ours, exact)] for case in cases]
    print(f"{name}: recall {np.mean([len(a & b) / len(b) for a, b in pairs if b]):.3f}", flush=True)


def mark_hits(library: LibraryService) -> None:
    """Mark a few hits of every other search, unless an earlier run has."""
    for words in WORDS[::2]:
        hits = queries.search_by_text(library._session.snapshot(), words, 2 * MARKS, Filter())
        for number, hit in enumerate(() if any(h.relevant for h in hits) else hits[MARKS:]):
            library.mark(hits.subject, hit.frame, number > 0, "benchmark")


def main(model_folder: Path, data: Path, scratch: Path, count: int) -> None:
    model = entrep.Model.load(model_folder)
    frames = SyntheticFrames(model, data, scratch)
    folder, sessions = synthetic_library(model, frames, scratch, count), []
    with LibraryService.open(folder) as library:
        mark_hits(library)
    table_file.MIN_UNSAVED = sys.maxsize  # The exact search's table is not for keeping.
    for index_files.EXACT_BELOW in (0, sys.maxsize):
        sessions.append(LibraryService.open(folder))
    sessions[0].warm_up(threading.Event())
    large, whole = snapshots = [library._session.snapshot() for library in sessions]
    drawn = frames.draw(QUERIES, np.random.default_rng(1))[0][::A_PATIENT]
    vectors = frames.vectors(drawn)
    probes = [
        queries.ImageQuery(FrameFeatures("", row, None), vectors.row(n), "") for n, row in enumerate(drawn)
    ]
    text_vectors = {words: large.text_pipeline.vector(large.text_pipeline.query(words)) for words in WORDS}

    def numpy(matrix: np.ndarray, vector: np.ndarray, wanted: Filter) -> np.ndarray:
        """Score every vector in one BLAS product, and take the best ten that pass."""
        scores = matrix @ vector
        return np.argpartition(scores if wanted == Filter() else scores[matching(whole, wanted)], -10)[-10:]

    print(f"{len(large):,} synthetic vectors")
    searches = []
    for name, wanted in FILTERS.items():
        name += f" ({matching(whole, wanted).mean():.1%})"
        for cases in (False, True):
            searches.append(
                (
                    f"{'Similar cases' if cases else 'A frame'}, filter {name}",
                    probes,
                    *(
                        partial(queries.search_by_image, s, k=10, other_patients=cases, wanted=wanted)
                        for s in snapshots
                    ),
                    lambda probe, own=wanted: numpy(whole.vectors.image, probe.vectors.image, own),
                )
            )
        searches.append(
            (
                f"Words, filter {name}",
                WORDS,
                *(partial(queries.search_by_text, snapshot, k=10, wanted=wanted) for snapshot in snapshots),
                lambda words, own=wanted: numpy(whole.vectors.text, text_vectors[words], own),
            )
        )
    for report in (report_speed, report_recall):
        for search in searches:
            report(*search)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:4]), int(sys.argv[4]) if sys.argv[4:] else 1_000_000)
