"""How much do a few answers teach? It needs no torch.

python benchmarks/teaching.py MODEL TRAIN TEST SCRATCH [--question region] [--answers 60]

Each seed's library holds a random nine tenths of TRAIN's frames, with no labels and no patients. TRAIN's
labels stand in for the person. A lesson follows every ten answers, and the last one is scored on TEST.
A group gets the label that most of its frames have, and the others are its exceptions. As in the app, they
are the next group, and so cost another answer.
"""

import argparse
import os
import shutil
import time
from collections import Counter
from importlib.util import find_spec
from pathlib import Path

import numpy as np

import entrep
from entrep.core.files import file_digest
from entrep.fitting.views import LESSON_VIEWS
from entrep.library.feedback.views import view_features
from entrep.library.service import LibraryService
from entrep.library.storage.layout import DATABASE, MODELS
from entrep.scoring.curves import roc_auc

ROUND, SEEDS = 10, 5


def indexed(model, records, folder, with_views):
    """Add the files one by one, so that no table comes along. Return each record's frame."""
    with entrep.Library.open(folder, model=model) as library:
        library.add([record.path for record in records])
        store = library._session.store
        frames = [store.still(file_digest(record.path)).id for record in records]
        if with_views:  # Once, for all seeds.
            view_features(store, library._session.engine(), frames, LESSON_VIEWS)
        return frames, [store.encoding_of(frame, library._session.engine()) for frame in frames]


def answer_round(library, way, question, truth, pool, tally):
    if way != "groups":
        frames = (
            [p.frame for p in library.review(ROUND)] if way == "review" else pool[tally["frames"] :][:ROUND]
        )
        for frame in frames:
            library.correct(frame, **{question: getattr(truth[frame], question)})
        tally.update(frames=len(frames))
        return
    groups = [[entry.frame for entry in group.frames] for group in library.like_groups(question, ROUND)]
    for _ in range(ROUND):
        if not groups:
            return
        labels = {frame: getattr(truth[frame], question) for frame in groups.pop(0)}
        [(label, count)] = Counter(labels.values()).most_common(1)
        exceptions = [frame for frame in labels if labels[frame] != label]
        library.label_group([*labels.keys() - exceptions], {question: label}, "benchmark")
        tally.update(frames=count, exceptions=len(exceptions))
        groups[:0] = [exceptions] * bool(exceptions)


def score(engine, question, records, encodings):
    """A frame that is flagged gets no region, and counts as wrong."""
    if question == "type":
        abnormal = engine.heads.type.probabilities(np.array([e.features for e in encodings]))
        return roc_auc(
            [r.type == "abnormal" for r in records], abnormal[:, engine.heads.type.classes.index("abnormal")]
        )
    flags = [engine.flag(encoding.features, encoding.flag) for encoding in encodings]
    regions = [engine.predict_unchecked(Path(), encoding).region for encoding in encodings]
    return np.mean(
        [not flag and region == r.region for flag, region, r in zip(flags, regions, records, strict=True)]
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("model", "train", "test", "scratch"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--question", choices=("region", "type"), default="region")
    parser.add_argument("--answers", type=int, default=60)
    parser.add_argument("--ways", nargs="+", default=["groups", "review", "random"])
    parser.add_argument("--seeds", type=int, default=SEEDS)
    arguments = parser.parse_args()
    model, scratch, question = entrep.Model.load(arguments.model), arguments.scratch, arguments.question
    records, held_out = (entrep.read_dataset(part).records for part in (arguments.train, arguments.test))
    truth = dict(zip(indexed(model, records, scratch / "train", True)[0], records, strict=True))
    encodings = indexed(model, held_out, scratch / "test", False)[1]
    print(f"torch is installed: {bool(find_spec('torch'))}")
    if question == "type":
        print(f"Before any answer: {score(model._engine, question, held_out, encodings):.3f}")
    for way in arguments.ways:
        figures, tally, seconds = [], Counter(), 0
        for seed in range(arguments.seeds):
            pool = np.random.default_rng(seed).permutation([*truth])[: len(truth) * 9 // 10].tolist()
            shutil.rmtree(folder := scratch / "taught", ignore_errors=True)
            shutil.copytree(scratch / "train" / MODELS, folder / MODELS, copy_function=os.link)
            shutil.copy(scratch / "train" / DATABASE, folder)
            with LibraryService.open(folder, model=model) as library:
                library.remove(set(library.frames()) - set(pool))
                own = Counter()
                for _ in range(arguments.answers // ROUND):
                    answer_round(library, way, question, truth, pool, own)
                    start = time.perf_counter()
                    library.accept(library.learn().id)
                    seconds = time.perf_counter() - start
                figures.append(score(library._session.engine(), question, held_out, encodings))
                tally += own
        counts = ", ".join(f"{count / len(figures):.0f} {name}" for name, count in tally.items())
        each = " ".join(f"{figure:.3f}" for figure in figures)
        print(
            f"{way}: {np.mean(figures):.3f} ({each}); {counts}; the last lesson took {seconds:.1f} s",
            flush=True,
        )


if __name__ == "__main__":
    main()
