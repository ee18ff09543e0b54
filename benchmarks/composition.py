"""On synthetic frames, search for combinations of region, finding and severity that training never saw.

    python benchmarks/composition.py FOLDER [--recipe NAME] [--seed N]

One combination of each region is kept out of training in each of the rounds, so that its organ, side,
finding and severity are each seen, but never together. The gallery has one new frame for every
combination, and no descriptions. FOLDER is scratch space.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np

import entrep
from entrep.data.dataset import subset
from entrep.data.phantoms.dataset import write_phantoms
from entrep.data.phantoms.frames import Case, catalogue
from entrep.evaluation.answers import Answers
from entrep.inference import engine_of

CASES_A_COMBINATION = 5
ROUNDS = 4


def combinations():
    """Return each region's combinations, the normal one first."""
    grades = catalogue()["severities"]
    return [
        [Case(name, 0), *(Case(name, 0, finding, grade) for finding in own["findings"] for grade in grades)]
        for name, own in catalogue()["regions"].items()
    ]


def drawn(folder, cases, rng):
    if not folder.exists():
        write_phantoms(folder, [replace(case, seed=int(rng.integers(2**31))) for case in cases])
    return entrep.read_dataset(folder)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--recipe", default="fast")
    parser.add_argument("--seed", type=int, default=0, help="draws the gallery")
    arguments = parser.parse_args()
    regions, folder = combinations(), arguments.folder
    every = [case for own in regions for case in own]
    train = drawn(folder / "train", every * CASES_A_COMBINATION, np.random.default_rng([0, 0]))
    test = drawn(folder / f"test-{arguments.seed}", every, np.random.default_rng([1, arguments.seed]))
    test = subset(test, {record.path for record in test.records if record.path.stem.endswith("-0")})
    frame = {record.description_en: record.name for record in test.records}
    right = []
    for turn in range(ROUNDS):
        unseen = [own[1 + (3 * number + turn) % (len(own) - 1)] for number, own in enumerate(regions)]
        texts = {case.descriptions()[0] for case in unseen}
        kept = subset(train, {record.path for record in train.records if record.description_en not in texts})
        answers = Answers(engine_of(entrep.train(kept, folder / "model", recipe=arguments.recipe)), test)
        for english, vietnamese in (case.descriptions() for case in unseen):
            firsts = [hits[0] for hits in answers.search(1, [english, vietnamese]).values()]
            right.append([first == frame[english] for first in firsts])
            if not all(right[-1]):
                print(f"missed: {english}; found {[t for t, name in frame.items() if name in firsts]}")
    english, vietnamese = 100 * np.mean(right, axis=0)
    print(f"Synthetic frames, {len(right)} unseen combinations in a gallery of {len(frame)}.")
    print(f"Recall@1: {english:.1f} in English, {vietnamese:.1f} in Vietnamese")


if __name__ == "__main__":
    main()
