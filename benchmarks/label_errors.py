"""Make 5% of a dataset's regions wrong, and count how many of those cross-validation doubts most.

    python benchmarks/label_errors.py DATA SCRATCH [--recipe standard] [--seed 0]

Half of the wrong labels are the other class of the same organ where there is one, which is the hard case.
The rest are any other class. The baseline, a random tenth, finds 10%.
"""

import argparse
from dataclasses import replace

import numpy as np

import entrep
from entrep.training.train import training_split


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("scratch")
    parser.add_argument("--recipe", default="standard")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    data, rng = (
        training_split(entrep.read_dataset(arguments.data), None),
        np.random.default_rng(arguments.seed),
    )
    organ = {label.name: label.organ for label in data.labels.classes}
    records, wrong = [*data.records], {}
    for turn, row in enumerate(rng.choice(len(records), round(0.05 * len(records)), replace=False)):
        record = records[row]
        others = [name for name in organ if name != record.region]
        near = [name for name in others if organ[name] == organ[record.region] and turn % 2 == 0]
        records[row] = replace(record, region=str(rng.choice(near or others)))
        wrong[record.name] = record.region, records[row].region
    noisy = replace(data, records=tuple(records))
    result = entrep.cross_validate(noisy, arguments.scratch, recipe=arguments.recipe)
    doubted = [suspect.name for suspect in result.suspects if suspect.field == "region"][: len(records) // 10]
    missed = [change for name, change in wrong.items() if name not in doubted]
    print(
        f"{len(wrong) - len(missed)} of {len(wrong)} wrong labels are among the {len(doubted)} most doubted."
    )
    print(f"Missed, as (true, planted): {missed}")


if __name__ == "__main__":
    main()
