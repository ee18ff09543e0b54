"""Measure what each training technique buys, by three grouped folds inside one training split.

    python benchmarks/ablation.py DATA [ROW...]

Each row changes one thing in a small ResNet-18 recipe. Errors are out of fold and through the int8
graphs. A change's interval is a paired bootstrap over groups; it leaves out the noise between
seeds, which the "another seed" row shows. Finished folds are cached, so a stopped run goes on, but
a row's time is right only when it was computed whole on an idle machine.
"""

import argparse
import time
from importlib import import_module

from threadpoolctl import threadpool_limits

import entrep
from entrep.data.groups import survey
from entrep.data.splits import folds
from entrep.scoring.uncertainty import bootstrap
from entrep.training.fit import vote
from entrep.training.members import train_member
from entrep.training.pretrained import locate
from entrep.training.recipe import Member, load_recipe
from entrep.training.tasks import UNKNOWN, tasks_of

FROZEN, TUNED = load_recipe("tuned").members
USUAL = TUNED.tune.augment


def member(tune=None, **changes):
    settings = TUNED.model_dump() | changes
    settings["tune"] |= {"epochs": 8, "keep": "folds"} | (tune or {})
    return Member.model_validate(settings)


def without(name):
    return member({"augment": [other for other in USUAL if other != name]})


ROWS = {
    "base": [member()],
    "frozen DINOv2 alone": [FROZEN],
    "soft vote with frozen DINOv2": [FROZEN, member()],
    "test-time flips": [member(test_flip=True)],
    "another seed": [member()],
    "no mirroring": [without("mirror")],
    "no rotation and zoom": [without("affine")],
    "no jitter": [without("jitter")],
    "blur": [member({"augment": [*USUAL, "blur"]})],
    "mixup": [member({"augment": [*USUAL, "mixup"]})],
    "mosaics": [member({"augment": [*USUAL, "mosaic"]})],
    "no contrast normalisation": [member(contrast=False)],
    "denoising": [member(denoise=True)],
    "weighted sampling": [member({"balance": True})],
    "focal loss": [member({"focal_gamma": 1.5})],
    "no label smoothing": [member({"smoothing": 0})],
    "organ loss": [member({"hierarchy": 0.5})],
    "no description loss": [member({"descriptions": 0})],
    "phased unfreezing": [member({"unfreeze_every": 1})],
    "layer-wise learning rates": [member({"layer_decay": 0.5})],
    "LoRA": [member({"lora_rank": 8})],
    "early stopping": [member({"patience": 2})],
    "constant learning rate": [member({"schedule": "constant"})],
}


def errors(members, found, tasks, fold_of, seed):
    trained = [train_member(locate(m.encoder), m, found, tasks, fold_of, seed) for m in members]
    return {
        name: vote(name, task, trained, fold_of)[1].argmax(axis=1)
        != task.targets[0][task.targets[0] != UNKNOWN]
        for name, task in tasks.heads.items()
    }


def cell(wrong, base, groups):
    change = 100 * (wrong.astype(int) - base)
    [(low, high)] = bootstrap(lambda draw: [change[draw].mean()], groups)
    return f"{100 * wrong.mean():.1f} | {change.mean():+.1f} ({low:+.1f} to {high:+.1f})"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("rows", nargs="*", metavar="ROW", help=f"of: {', '.join(ROWS)}")
    parser.add_argument("--adapted", help="weights from `entrep adapt`, for one more row")
    arguments = parser.parse_args()
    rows = ROWS | ({"adapted weights": [member(encoder=arguments.adapted)]} if arguments.adapted else {})
    found = survey(entrep.read_dataset(arguments.data))
    tasks, fold_of = tasks_of(found.data), folds(found.data.records, found.groups, 3, 0)
    groups = {name: found.groups[task.targets[0] != UNKNOWN] for name, task in tasks.heads.items()}
    import_module("scipy.optimize")
    print("| Change |", *(f"{name} errors, % | change |" for name in tasks.heads), "seconds |")
    base = None
    for row in dict.fromkeys(["base", *(arguments.rows or rows)]):
        start = time.perf_counter()
        with threadpool_limits({"libscipy_openblas": 1}):
            wrong = errors(rows[row], found, tasks, fold_of, seed=int(row == "another seed"))
        base = base or wrong
        cells = (f"{cell(wrong[name], base[name], groups[name])} |" for name in wrong)
        print(f"| {row} |", *cells, f"{time.perf_counter() - start:.0f} |", flush=True)


if __name__ == "__main__":
    main()
