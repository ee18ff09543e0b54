"""Run the challenge's text track on synthetic frames in ENTRep's layout and sizes.

    python benchmarks/text_track.py SCRATCH [--develop] [--write-only]

It writes SCRATCH/data, runs `entrep train` and `entrep submit` with no options, and scores the text
track beside a ridge regression from the same features to word n-grams. MRR needs ranked lists, so
they come from a second `submit --top`. What SCRATCH already holds is used again: remove SCRATCH/model
to train afresh.

A query names a region and its findings with their grades. Its answer is the only frame of the gallery
with exactly those; others may show more, or have the grades swapped. `--develop` scores another
gallery, whose queries share no meaning with the test's. Make choices on that one.
"""

import argparse
import json
import subprocess
import sys
import uuid
import zipfile
from collections import Counter
from pathlib import Path

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import RidgeCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, normalize

import entrep
from entrep.core.atomic import atomic_folder
from entrep.data.dataset import SYNTHETIC_DEVICE
from entrep.data.phantoms.dataset import png_bytes
from entrep.data.phantoms.detailed import detailed_case
from entrep.evaluation.answers import Answers
from entrep.inference import engine_of

TRAINING_FRAMES = {
    **{"nose-right": 325, "nose-left": 290, "ear-right": 156, "ear-left": 133},
    **{"vc-open": 159, "vc-closed": 147, "throat": 81},
}
TEST_FRAMES = {region: count // 2 for region, count in TRAINING_FRAMES.items()} | {"throat": 42}
CASES_SEEN_TWICE = 70
# How many of a split's 71 queries name one, two and three findings.
QUERIES = {1: 20, 2: 41, 3: 10}
EMPTY_FIELD_SHARE = 0.03
SIZE = (288, 216)


def shots(counts, rng):
    """Return each frame's case and view by its file name, and the image pairs."""
    regions = [region for region, count in counts.items() for _ in range(count)]
    names = [f"{uuid.UUID(bytes=rng.bytes(16), version=4)}.png" for _ in regions]
    frames = {name: (detailed_case(region, rng), 0) for name, region in zip(names, regions, strict=True)}
    neighbours = [n for n in range(0, len(names) - 1, 2) if regions[n] == regions[n + 1]]
    pairs = {}
    for n in rng.choice(neighbours, CASES_SEEN_TWICE, replace=False):
        frames[names[n + 1]] = frames[names[n]][0], 1
        pairs |= {names[n]: names[n + 1], names[n + 1]: names[n]}
    return dict(sorted(frames.items())), dict(sorted(pairs.items()))


def queries(frames, rng, taken=()):
    """Return texts with their one answer. They are worded apart from the frames' descriptions."""
    counts = Counter(case.meaning for case, _ in frames.values())
    single = {n: case for n, (case, _) in frames.items() if counts[case.meaning] == 1}
    chosen, wanted = [], 0
    for findings, count in QUERIES.items():
        names = [
            n for n, case in single.items() if len(case.graded) == findings and case.meaning not in taken
        ]
        wanted += count
        chosen += rng.permutation(names)[: wanted - len(chosen)].tolist()
    return {single[name].describe("en", variant=1): name for name in sorted(chosen)}


def record(name, case):
    english, vietnamese = case.descriptions()
    kind = "abnormal" if case.abnormal else "normal"
    labels = {"Classification": case.region, "Type": kind, "Description": vietnamese}
    return {"Path": name, **labels, "DescriptionEN": english, "Device": SYNTHETIC_DEVICE}


def write_json(path, document):
    path.write_text(json.dumps(document, ensure_ascii=False, indent=1), encoding="utf-8")


def write_frames(folder, frames):
    (folder / "imgs").mkdir(parents=True)
    for name, shot in frames.items():
        (folder / "imgs" / name).write_bytes(png_bytes(*shot, SIZE))


def write_training(data):
    rng = np.random.default_rng(0)
    frames, pairs = shots(TRAINING_FRAMES, rng)
    write_frames(data / "train", frames)
    write_json(data / "train/cls.json", {name: case.region for name, (case, _) in frames.items()})
    write_json(data / "train/i2i.json", pairs)
    write_json(data / "train/t2i.json", queries(frames, rng))
    (data / "public/images").mkdir(parents=True)
    records = []
    for name, (case, view) in frames.items():
        copy = f"{case.seed}_240101080000000000_001_Image{view + 1:02}.png"
        (data / "public/images" / copy).write_bytes((data / "train/imgs" / name).read_bytes())
        empty = [key for key in ("Type", "Description", "DescriptionEN") if rng.random() < EMPTY_FIELD_SHARE]
        records.append(record(copy.lower(), case) | dict.fromkeys(empty, ""))
    write_json(data / "public/data.json", records)


def write_scratch(scratch, develop):
    """Write what is missing, and return the gallery's dataset and each query's answer."""
    rng = np.random.default_rng(1)
    frames, pairs = shots(TEST_FRAMES, rng)
    answers = queries(frames, rng)
    if not (scratch / "data").exists():
        with atomic_folder(scratch / "data") as data:
            write_training(data)
            write_frames(data / "test", frames)
            for track, lines in (("cls", frames), ("i2i", pairs), ("t2i", answers)):
                (data / f"test/{track}.csv").write_text("\n".join(lines) + "\n", encoding="utf-8")
    if not develop:
        return scratch / "data", answers
    taken = {frames[name][0].meaning for name in answers.values()}
    rng = np.random.default_rng(2)
    frames, _ = shots(TEST_FRAMES, rng)
    answers = queries(frames, rng, taken)
    if not (scratch / "develop").exists():
        with atomic_folder(scratch / "develop") as folder:
            write_frames(folder, frames)
            write_json(folder / "data.json", [record(name, case) for name, (case, _) in frames.items()])
            write_json(folder / "t2i.json", answers)
    return scratch / "develop", answers


def command(*arguments):
    subprocess.run([sys.executable, "-m", "entrep", *map(str, arguments)], check=True)


def submitted(model, data, out, *options):
    command("submit", model, data, "--out", out, *options)
    with zipfile.ZipFile(out / "t2i.zip") as archive:
        return json.loads(archive.read(archive.namelist()[0]))


def ridge_rankings(model, described, gallery, texts):
    """Rank by the cosine of a query's TF-IDF unigrams and bigrams with those predicted from a frame."""
    engine = engine_of(model)
    known, unknown = (Answers(engine, data).features() for data in (described, gallery))
    records = [record for record in described.records if record.description_en]
    ngrams = TfidfVectorizer(ngram_range=(1, 2), token_pattern=r"\w+")
    targets = ngrams.fit_transform([record.description_en for record in records]).toarray()
    ridge = make_pipeline(StandardScaler(), RidgeCV(np.logspace(0, 4, 9)))
    ridge.fit([known[record.name] for record in records], targets)
    cosines = ngrams.transform(texts) @ normalize(ridge.predict([*unknown.values()])).T
    names = np.array([*unknown])
    return {text: names[np.argsort(-row)].tolist() for text, row in zip(texts, cosines, strict=True)}


def show(method, answers, firsts, rankings):
    recall = np.mean([firsts.get(text) == name for text, name in answers.items()])
    ranks = [rankings[text].index(name) + 1 for text, name in answers.items() if text in rankings]
    print(f"{method}: Recall@1 {100 * recall:.1f}, MRR {100 * sum(1 / r for r in ranks) / len(answers):.1f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scratch", type=Path)
    parser.add_argument("--develop", action="store_true", help="score the development queries")
    parser.add_argument("--write-only", action="store_true", help="write the frames, and stop")
    arguments = parser.parse_args()
    scratch, model = arguments.scratch, arguments.scratch / "model"
    data, answers = write_scratch(scratch, arguments.develop)
    if arguments.write_only:
        return
    if not model.exists():
        command("train", scratch / "data", "--out", model)
    gallery = entrep.read_dataset(data if arguments.develop else data / "test")
    firsts = submitted(model, data, scratch / "submission")
    rankings = submitted(model, data, scratch / "ranked", "--top", len(gallery))
    baseline = ridge_rankings(model, entrep.read_dataset(scratch / "data/public"), gallery, [*answers])
    kind = "development" if arguments.develop else "test"
    print(f"Synthetic frames: {len(answers)} {kind} queries in a gallery of {len(gallery)}.")
    show("entrep", answers, firsts, rankings)
    show("n-gram ridge", answers, {text: names[0] for text, names in baseline.items()}, baseline)


if __name__ == "__main__":
    main()
