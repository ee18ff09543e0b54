"""Train on three sets of real frames, and print their scores beside the plain baseline's, as Markdown.

python benchmarks/accuracy.py DATA_FOLDER SCRATCH [--recipe NAME] [--models DIR] [--only NAME...] [--develop]

A model that is already in SCRATCH/NAME is reused. Intervals are 95% bootstrap intervals over groups, or
over frames for other-organs and foreign. The baseline's figures are those of the data's README.
"""

import argparse
import sys
import time
from dataclasses import replace
from pathlib import Path

import numpy as np

import entrep
from entrep.data.dataset import subset
from entrep.data.truth import truth_of
from entrep.evaluation.answers import Answers
from entrep.evaluation.described import described_correctly
from entrep.evaluation.detection import type_detection
from entrep.inference import engine_of
from entrep.scoring.curves import roc_auc
from entrep.scoring.metrics import first_relevant
from entrep.scoring.uncertainty import bootstrap, calibration_error

ORGAN_ERRORS = {"ear": 34, "nose": 10, "larynx": 15, "throat": 1}


def organs_of(data):
    organ = {label.name: label.organ for label in data.labels.classes}
    return {record.name: organ[record.region] for record in data.records if record.region}


def without_groups(data):
    return replace(data, records=tuple(replace(record, group=None) for record in data.records))


class ScoredSet:
    """One model's answers on one set, which is encoded once. A figure is a value with its interval."""

    def __init__(self, engine, data):
        self.engine, self.data, self.answers = engine, data, Answers(engine, data)
        if self.answers.skipped:
            sys.exit(f"{self.answers.skipped[0].path}: {self.answers.skipped[0].cause}")
        self.truth, self.predictions = truth_of(data), self.answers.predictions()
        self.group = {record.name: record.group or record.name for record in data.records}
        regions = {name: engine.manifest.labels.find(c) or c for name, c in self.truth.cls.items()}
        self.right_region = {name: self.predictions[name].region == c for name, c in regions.items()}
        types = {record.name: record.type for record in data.records if record.type}
        self.right_type = {name: self.predictions[name].type == kind for name, kind in types.items()}

    def figure(self, statistic, frames, style):
        [(low, high)] = bootstrap(lambda draw: [statistic(draw)], [self.group[name] for name in frames])
        return f"{statistic(np.arange(len(frames))):{style}} ({low:{style}} to {high:{style}})"

    def share(self, outcomes):
        values = np.array([*outcomes.values()])
        return self.figure(lambda draw: values[draw].mean(), outcomes, ".1%")

    def errors(self, right):
        """Draws differ in size, so each one's error rate is scaled to the whole set."""
        wrong = ~np.array([*right.values()])
        return self.figure(lambda draw: len(wrong) * wrong[draw].mean(), right, ".0f")

    def flagged(self):
        return self.share({name: bool(p.flag) for name, p in self.predictions.items()})

    def called_an_ear(self, is_ear):
        """A flagged frame is called nothing."""
        answers = self.predictions.items()
        return self.share({n: not p.flag and ((p.organ or p.region) == "ear") == is_ear for n, p in answers})

    def abnormal_auc(self):
        task = type_detection(self.engine, self.data, self.answers)
        return self.figure(lambda d: roc_auc(task.positive[d], task.probabilities[d]), task.frames, ".2f")

    def calibration(self):
        confidence = np.array([self.predictions[name].probability for name in self.right_region])
        if None in confidence:
            return "not calibrated"
        right = np.array([*self.right_region.values()])
        return self.figure(lambda d: calibration_error(confidence[d], right[d]), self.right_region, ".3f")

    def image_recall(self):
        rankings, pairs = self.answers.similar(None), self.truth.i2i.items()
        return self.share({query: first_relevant(wanted, rankings[query]) == 1 for query, wanted in pairs})

    def text_map(self):
        """The queries are fixed and the gallery is drawn. A query with no relevant frame in it sits out."""
        rankings, frames, queries = self.answers.search(None), [*self.group], []
        for text, wanted in self.truth.t2i.items():
            rank = {name: position for position, name in enumerate(rankings.get(text, ()))}
            ranks = np.array([rank.get(name, np.inf) for name in frames])
            queries.append((ranks, np.isin(frames, [*wanted])))

        def mean_average_precision(draw):
            precisions = []
            for ranks, relevant in queries:
                order = draw[np.argsort(ranks[draw])]
                hits = np.flatnonzero(relevant[order] & np.isfinite(ranks[order])) + 1
                if count := relevant[draw].sum():
                    precisions.append((np.arange(1, len(hits) + 1) / hits).sum() / count)
            return np.mean(precisions)

        return self.figure(mean_average_precision, frames, ".1%")


def other_hospital(engine, root, split, baselines):
    name = f"second-hospital/{split}"
    scored = ScoredSet(engine, entrep.read_dataset(root / name))
    yield name, "Called an ear", baselines[0], scored.called_an_ear(True)
    yield name, "Called another organ, and not flagged", baselines[1], scored.called_an_ear(False)
    yield name, "Abnormal, AUC", baselines[2], scored.abnormal_auc()


def seven(engine, root):
    name = "seven/test"
    scored = ScoredSet(engine, entrep.read_dataset(root / name))
    yield name, f"Region errors, of {len(scored.right_region)}", "60", scored.errors(scored.right_region)
    organs = organs_of(scored.data)
    for organ, baseline in ORGAN_ERRORS.items():
        right = {frame: is_right for frame, is_right in scored.right_region.items() if organs[frame] == organ}
        yield name, f"Region errors: {organ}, of {len(right)}", str(baseline), scored.errors(right)
    yield name, "Text mAP", "", scored.text_map()


def ent_open(engine, root):
    yield from other_hospital(engine, root, "test", ("11%", "89%", "0.67"))
    for name in ("other-organs", "foreign"):
        scored = ScoredSet(engine, without_groups(entrep.read_dataset(root / name)))
        yield name, f"Flagged, of {len(scored.data)}", "", scored.flagged()
    name = "ent-open/test"
    scored = ScoredSet(engine, entrep.read_dataset(root / name))
    yield name, "Flagged", "", scored.flagged()
    yield name, f"Class errors, of {len(scored.right_region)}", "49", scored.errors(scored.right_region)
    yield name, f"Type errors, of {len(scored.right_type)}", "29", scored.errors(scored.right_type)
    yield (
        name,
        "Frame to description",
        "78.6%",
        scored.share(described_correctly(scored.data, scored.answers)),
    )
    yield name, "Image pairs, Recall@1", "69.3%", scored.image_recall()
    yield name, "Calibration error", "", scored.calibration()


def second_hospital(engine, root):
    name = "second-hospital/test"
    scored = ScoredSet(engine, entrep.read_dataset(root / name))
    yield name, "Type accuracy", "80.7%", scored.share(scored.right_type)
    yield name, f"Text mAP over {len(scored.truth.t2i)} findings", "51.1%", scored.text_map()


def development(engine, root):
    yield from other_hospital(engine, root, "train", ("", "", ""))
    data = entrep.read_dataset(root / "seven/train")
    organs = organs_of(data)
    unseen = subset(data, {r.path for r in data.records if organs.get(r.name) in ("nose", "throat")})
    scored = ScoredSet(engine, without_groups(unseen))
    yield "seven/train", f"Noses and throats flagged, of {len(unseen)}", "", scored.flagged()


TABLES = {"seven": seven, "ent-open": ent_open, "second-hospital": second_hospital}


def trained(name, arguments):
    folder = (arguments.models or arguments.scratch) / name
    if not (arguments.models or folder.exists()):
        start, options = time.perf_counter(), {"recipe": arguments.recipe} if arguments.recipe else {}
        entrep.train(arguments.data / name / "train", folder, **options)
        print(f"Trained on `{name}/train` in {(time.perf_counter() - start) / 60:.1f} minutes.\n", flush=True)
    return engine_of(folder)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("scratch", type=Path)
    parser.add_argument("--recipe")
    parser.add_argument("--models", type=Path, help="score the models in DIR/NAME, and train none")
    choice = parser.add_mutually_exclusive_group()
    choice.add_argument("--only", nargs="+", choices=TABLES, default=[*TABLES], help="the sets to train on")
    choice.add_argument("--develop", action="store_true", help="score the ent-open model on training splits")
    arguments = parser.parse_args()
    tables = {"ent-open": development} if arguments.develop else {n: TABLES[n] for n in arguments.only}
    engines = {name: trained(name, arguments) for name in tables}
    print("| Trained on, scored on | Figure | Plain baseline | entrep (95% interval) |\n|---|---|---|---|")
    for name, rows in tables.items():
        previous = None
        for scored_on, *cells in rows(engines.pop(name), arguments.data):
            sets = "" if scored_on == previous else f"`{name}/train`, `{scored_on}`"
            print(f"| {' | '.join([sets, *cells])} |", flush=True)
            previous = scored_on


if __name__ == "__main__":
    main()
