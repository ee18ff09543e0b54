"""Measure what each training technique buys, by three grouped folds inside one training split.

    python benchmarks/ablation_tuning.py DATA [ROW...] [--adapted WEIGHTS]

Each row changes one thing in a small ResNet-18 recipe. Errors are out of fold and through the int8
graphs. The base is the mean of three seeds. A change's interval is a paired bootstrap over groups;
it leaves out the noise between seeds, which the seeds' own rows show. Finished folds are cached, so
a stopped run goes on, but a row's cost counts only what was computed for it in this run.
"""

import argparse
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context

import numpy as np
import torch

import entrep
from entrep.data.scan import scan_dataset
from entrep.data.splits import folds
from entrep.fitting.ensemble import fit_ensemble
from entrep.fitting.solver import one_blas_thread
from entrep.fitting.tasks import tasks_of
from entrep.scoring.uncertainty import bootstrap
from entrep.training.members import member_logits, train_frozen, train_tuned
from entrep.training.pretrained import locate
from entrep.training.recipe import Member, Recipe

DINO = "facebook/dinov2-small"
USUAL = ("mirror", "affine", "jitter")
LEAN = {"augment": [*USUAL, "mosaic"], "smoothing": 0}
SEEDS = {"base, seed 0": 0, "base, seed 1": 1, "base, seed 2": 2}


def member(tune=None, **changes):
    network = {"encoder": "timm/resnet18.a1_in1k", "size": 96, "drop_layers": 1, "contrast": True}
    base = {"epochs": 8, "frozen_layers": 2, "keep": "folds"}
    base |= {"augment": USUAL, "schedule": "cosine", "smoothing": 0.05, "descriptions": 1}
    return Member.model_validate(network | changes | {"tune": base | (tune or {})})


def without(name):
    return member({"augment": [other for other in USUAL if other != name]})


ROWS = {
    **{name: [member()] for name in SEEDS},
    "128 px": [member(size=128)],
    "no mirroring": [without("mirror")],
    "no rotation and zoom": [without("affine")],
    "no jitter": [without("jitter")],
    "no contrast normalisation": [member(contrast=False)],
    "no label smoothing": [member({"smoothing": 0})],
    "no description loss": [member({"descriptions": 0})],
    "no cosine schedule": [member({"schedule": "constant"})],
    "blur": [member({"augment": [*USUAL, "blur"]})],
    "mixup": [member({"augment": [*USUAL, "mixup"]})],
    "mosaics": [member({"augment": [*USUAL, "mosaic"]})],
    "denoising": [member(denoise=True)],
    "weighted sampling": [member({"balance": True})],
    "focal loss": [member({"focal_gamma": 1.5})],
    "organ loss": [member({"hierarchy": 0.5})],
    "phased unfreezing": [member({"unfreeze_every": 1})],
    "layer-wise learning rates": [member({"layer_decay": 0.5})],
    "LoRA": [member({"lora_rank": 8})],
    "early stopping": [member({"patience": 2})],
    "mosaics, no smoothing or contrast": [member(LEAN, contrast=False)],
    "the same, no cosine schedule": [member(LEAN | {"schedule": "constant"}, contrast=False)],
    "ViT backbone": [
        member({"frozen_layers": 10, "learning_rate": 1e-4}, encoder=DINO, size=98, drop_layers=0)
    ],
    "frozen DINOv2 instead": [Member(encoder=DINO)],
    "frozen DINOv2, no contrast normalisation": [Member(encoder=DINO, contrast=False)],
    "soft vote with frozen DINOv2": [Member(encoder=DINO), member()],
    "test-time flips": [member(test_flip=True)],
}


def train(member, *data):
    if member.tune:
        return train_tuned(locate(member.encoder), member, *data)
    return train_frozen([(locate(member.encoder), member)], Recipe(members=[member]), *data)[0]


def measure(found, tasks, members, seed):
    """Return which labelled frames each head gets wrong, and the seconds of one core that it took."""
    torch.set_num_threads(1)
    start, fold_of = time.process_time(), folds(found.data.records, found.groups, 3, 0)
    with one_blas_thread():
        trained = [train(member, found, tasks, fold_of, seed) for member in members]
        wrong = {
            name: fit_ensemble(
                task.classes, member_logits(trained, name, task), task.labels, fold_of[task.labelled]
            )[1].argmax(axis=1)
            != task.labels
            for name, task in tasks.heads.items()
        }
    return wrong, time.process_time() - start


def cell(wrong, base, groups):
    change = 100 * (wrong - base)
    [(low, high)] = bootstrap(lambda draw: [change[draw].mean()], groups)
    return f"{100 * wrong.mean():.1f} | {change.mean():+.1f} ({low:+.1f} to {high:+.1f}) |"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("rows", nargs="*", metavar="ROW", help=f"of: {', '.join(ROWS)}")
    parser.add_argument("--adapted", help="ResNet-18 weights from `entrep adapt`, for one more row")
    arguments = parser.parse_args()
    rows = ROWS | ({"adapted weights": [member(encoder=arguments.adapted)]} if arguments.adapted else {})
    names = list(dict.fromkeys([*SEEDS, *(arguments.rows or rows)]))
    found = scan_dataset(entrep.read_dataset(arguments.data))
    tasks = tasks_of(found.data)
    print("| Change |", *(f"{name} errors, % | change |" for name in tasks.heads), "core-seconds |")
    with ProcessPoolExecutor(mp_context=get_context("spawn")) as pool:
        run = partial(pool.submit, measure, found, tasks)
        results = {name: run(rows[name], SEEDS.get(name, 0)) for name in names}
        base = {h: np.mean([results[seed].result()[0][h] for seed in SEEDS], axis=0) for h in tasks.heads}
        for name, result in results.items():
            wrong, seconds = result.result()
            cells = (cell(wrong[h], base[h], found.groups[task.labelled]) for h, task in tasks.heads.items())
            print(f"| {name} |", *cells, f"{seconds:.0f} |", flush=True)


if __name__ == "__main__":
    main()
