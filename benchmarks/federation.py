"""Train over Flower with each camera as a site, beside pooled training.

Every site is a process of its own, on loopback. Without --test, a third of the groups is held out and scored.
"""

import argparse
import json
import os
import shutil
import socket
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path

import entrep
from entrep.data.dataset import subset
from entrep.data.scan import scan_dataset
from entrep.data.splits import folds
from entrep.data.write import write_dataset

COMMAND = [sys.executable, "-m", "entrep", "federate"]


def federate(sites, out, recipe):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = str(free.getsockname()[1])
    options = ["--sites", str(len(sites)), "--out", out, "--recipe", recipe, "--port", port]
    alone = os.environ | {"OMP_NUM_THREADS": "1"}
    join = [*COMMAND, "join", f"127.0.0.1:{port}", "--json", "--wait", "600", "--name"]
    joined = [subprocess.Popen([*join, own.name, own], stdout=subprocess.PIPE, env=alone) for own in sites]
    subprocess.run([*COMMAND, "serve", *options], check=True, stdout=sys.stderr)
    return [sum(json.loads(own.communicate()[0])["sent_bytes"].values()) / 2**20 for own in joined]


def row(name, folder, test):
    scores = entrep.evaluate(folder, test)
    figures = [
        scores.classification and scores.classification.accuracy,
        scores.type and scores.type.accuracy,
        scores.image_to_image and scores.image_to_image.recall_at_1,
        scores.similar_cases,
        scores.frame_to_description,
        scores.text_to_image and scores.text_to_image.map,
    ]
    shown = " | ".join("" if figure is None else f"{100 * figure:.1f}" for figure in figures)
    print(f"| {name} | {shown} | {scores.flagged} |", flush=True)


def hold_out(data):
    scanned = scan_dataset(data)
    records = scanned.data.records
    held = {
        r.path for r, fold in zip(records, folds(records, scanned.groups, 3, 0), strict=True) if fold == 0
    }
    return subset(data, {r.path for r in records} - held), subset(data, held)


def main(train, scratch, test, recipe, alone):
    data = entrep.read_dataset(train)
    data, test = (data, entrep.read_dataset(test)) if test else hold_out(data)
    cameras = Counter(record.device for record in data.records).most_common()
    sites = [scratch / "sites" / str(number) for number in range(len(cameras))]
    shutil.rmtree(scratch / "sites", ignore_errors=True)
    for (camera, _), site in zip(cameras, sites, strict=True):
        write_dataset(subset(data, {r.path for r in data.records if r.device == camera}), site)
    print(f"{len(data)} frames at {len(sites)} sites; scored on {len(test)}")
    start = time.perf_counter()
    sent = federate(sites, scratch / f"federated-{recipe}", recipe)
    print(f"{time.perf_counter() - start:.0f} s; each site sent {min(sent):.0f} to {max(sent):.0f} MiB")
    print("| | Class | Type | Pairs, Recall@1 | Similar cases | Description | Text mAP | Flagged |")
    row("Federated", scratch / f"federated-{recipe}", test)
    entrep.train(data, scratch / f"pooled-{recipe}", recipe=recipe)
    row("Pooled", scratch / f"pooled-{recipe}", test)
    for (camera, count), site in zip(cameras, sites, strict=True) if alone else ():
        entrep.train(site, scratch / "alone", recipe=recipe)
        row(f"{camera}, {count} frames", scratch / "alone", test)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("train", type=Path)
    parser.add_argument("scratch", type=Path)
    parser.add_argument("--test", type=Path)
    parser.add_argument("--recipe", default="fast")
    parser.add_argument("--alone", action="store_true", help="Also train each site alone.")
    main(**vars(parser.parse_args()))
