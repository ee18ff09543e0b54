"""Whatever came before it, a removal leaves nothing of its patient and all of everyone else."""

import json
import os
import random
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

from library import steps
from library.traces import noise, traces_left, traces_of
from tiny_model import TINY_MODEL

from entrep.library.service import LibraryService, Order
from entrep.library.storage import index_files

SEED = 15


def plan(rng):
    """Yield three rounds of steps in a random order. Each ends in a removal, and every kill happens once."""
    kills = [(step, kill) for step in ("upload", "export", "backup") for kill in steps.KILLS[step]]
    rng.shuffle(kills)
    for number, removal in enumerate([*steps.KILLS["remove"], None]):
        ordinary = ["import", "import", "upload", "upload", "abandon", "export", "backup", "search", "search"]
        mixed = [*((step, None) for step in ordinary), *kills[number::3]]
        rng.shuffle(mixed)
        yield from [("import", None), ("upload", None), *mixed, ("remove", removal)]


def killed(folder, kill, step):
    path = os.pathsep.join(filter(None, [str(Path(__file__).parents[1]), os.environ.get("PYTHONPATH")]))
    command = [sys.executable, "-m", "library.steps", json.dumps([str(folder), kill, step])]
    done = subprocess.run(command, env=os.environ | {"PYTHONPATH": path}, capture_output=True, check=False)
    assert done.returncode == steps.KILLED, done.stderr


def abandon(library, patient, seeds):
    jobs = library.background_work().jobs
    key = jobs.open(Order(patient_folders=True)).id
    for seed in seeds:
        jobs.place_for(key, f"{patient}/{seed}.png").parent.mkdir(exist_ok=True)
        jobs.place_for(key, f"{patient}/{seed}.png").write_bytes(noise(seed))
    jobs.stop()


def test_a_removed_patient_is_gone_and_nobody_else_is(tmp_path, monkeypatch):
    monkeypatch.setattr(index_files, "EXACT_BELOW", steps.EXACT_BELOW)
    rng, folder = random.Random(SEED), tmp_path / "library"
    LibraryService.open(folder, model=TINY_MODEL).close()
    patients, sent, stored, gone = ["BN770001", "BN770002"], defaultdict(list), defaultdict(list), []
    for number, (step, kill) in enumerate(plan(rng)):
        # The patient who is removed next takes part in everything that is cut short.
        patient = patients[0] if kill or step in ("abandon", "remove") else patients[number % 2]
        seeds = [10 * number + n + 1 for n in range(rng.randint(2, 4))]
        arguments = step, patient, seeds, str(tmp_path / f"out{number}")
        sent[patient] += seeds
        with LibraryService.open(folder) as library:
            if step == "remove":
                gone.append(traces_of(library, patient, [*map(noise, sent[patient])]))
                assert traces_left(folder, gone[-1])
            if kill:
                killed(folder, kill, arguments)
            elif step == "abandon":
                abandon(library, patient, seeds)
            else:
                steps.perform(library, *arguments)
                stored[patient] += seeds * (step in ("import", "upload"))
        if step == "remove":
            patients = [patients[1], f"BN78{number:04}"]
            del stored[patient]
            with LibraryService.open(folder) as library:
                assert [traces_left(folder, traces) for traces in gone] == [[]] * len(gone)
                assert [*tmp_path.glob(".*")] == []
                entries = library.browse(0, 1000).frames
                assert sorted((entry.patient, entry.path.read_bytes()) for entry in entries) == sorted(
                    (patient, noise(seed)) for patient in stored for seed in stored[patient]
                )
                assert (checked := library.check()).problems == [] and checked.missing == 0
    assert len(gone) == 3 and [*folder.glob("indexes/*")]
