"""Do 100 answered review prompts teach more than 100 random labels? It needs no torch.

Usage: review.py MODEL TRAIN TEST SCRATCH

MODEL has seen no labels, as `entrep zero-shot` makes it. Each seed's library holds a random nine tenths
of TRAIN's frames, as bare pixels. The review is answered 20 at a time, with a lesson after each 20.
"""

import shutil
import sys
import time
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path

import numpy as np

import entrep
from entrep.core.files import file_digest
from entrep.core.records import Record
from entrep.library.storage.layout import DATABASE

LABELS, ROUND, SEEDS = 100, 20, 5


def indexed(model: entrep.Model, records: Sequence[Record], folder: Path) -> tuple[list[int], np.ndarray]:
    """Add the files one by one, so that no table comes along. Return each record's frame and features."""
    with entrep.Library.open(folder, model=model) as library:
        library.add([record.path for record in records])
        store = library._session.store
        frames = [store.still(file_digest(record.path)).id for record in records]
        return frames, store.features(frames)


def answer(library: entrep.Library, frames: Sequence[int], truth: dict[int, Record]) -> float:
    """Label the frames, learn and accept. Return the seconds that learning took."""
    for frame in frames:
        said = {
            name: getattr(truth[frame], name) for name in ("region", "type", "description", "description_en")
        }
        library.correct(frame, **said, author="benchmark")
    start = time.perf_counter()
    library.accept(library.learn().id, author="benchmark")
    return time.perf_counter() - start


def accuracy(library: entrep.Library, features: np.ndarray, wanted: Sequence[str]) -> float:
    """As `entrep evaluate` has it: the share of frames whose own description ranks first among the set's."""
    snapshot, texts = library._session.snapshot(), sorted(set(wanted))
    ranked = snapshot.text_pipeline.rank(texts, snapshot.engine.vectors(features), 1)
    return 100 * float(np.mean([texts[own[0][0]] == text for own, text in zip(ranked, wanted, strict=True)]))


def taught(
    model: entrep.Model, scratch: Path, truth: dict[int, Record], pool: list[int], by_review: bool
) -> tuple[entrep.Library, float]:
    """`pool` is in random order, and holds the frames that the library keeps."""
    folder = scratch / ("review" if by_review else "random")
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    shutil.copy(scratch / "train" / DATABASE, folder)
    library = entrep.Library.open(folder, model=model)
    library.remove(set(library.frames()) - set(pool), author="benchmark")
    if not by_review:
        return library, answer(library, pool[:LABELS], truth)
    rounds = [
        answer(library, [p.frame for p in library.review(ROUND)], truth) for _ in range(LABELS // ROUND)
    ]
    return library, rounds[-1]


def main(folder: Path, train: Path, test: Path, scratch: Path) -> None:
    model = entrep.Model.load(folder)
    records, held_out = (entrep.read_dataset(part).records for part in (train, test))
    truth = dict(zip(indexed(model, records, scratch / "train")[0], records, strict=True))
    _, features = indexed(model, held_out, scratch / "test")
    wanted = [record.descriptions[0] for record in held_out]
    rows = []
    for seed in range(SEEDS):
        pool = np.random.default_rng(seed).permutation([*truth])[: len(truth) * 9 // 10].tolist()
        rows.append([])
        for by_review in (True, False):
            library, seconds = taught(model, scratch, truth, pool, by_review)
            with library:
                rows[-1].append(accuracy(library, features, wanted))
        print(
            f"Seed {seed}: review {rows[-1][0]:.1f}, random {rows[-1][1]:.1f}; a lesson took {seconds:.1f} s"
        )
    review, random = np.mean(rows, axis=0)
    print(f"Mean: review {review:.1f}, random {random:.1f}. torch is installed: {bool(find_spec('torch'))}")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
