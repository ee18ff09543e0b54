"""What people do to a library. As a script it does one step, and dies at a chosen point of it."""

import importlib
import json
import os
import sys
from pathlib import Path

from library.traces import noise, upload

from entrep.library.service import LibraryService
from entrep.library.storage import index_files

# Each is a module, a name in it, and which call of that is the last thing that the process does.
KILLS = {
    "upload": [("entrep.library.ingest.importer", "insert_content", 2)],
    "export": [("entrep.core.atomic", "_fsync", 1)],
    "backup": [("entrep.core.atomic", "_fsync", 1)],
    "remove": [
        ("entrep.library.maintenance.remove", "finish_removals", 1),
        ("entrep.library.storage.removals", "drop_patients", 1),
    ],
}
EXACT_BELOW, KILLED = 5, 77


def perform(library, step, patient, seeds, out):
    out, files = Path(out), {f"{patient}/{seed}.png": noise(seed) for seed in seeds}
    if step == "import":
        (out / patient).mkdir(parents=True)
        for name, content in files.items():
            (out / name).write_bytes(content)
        (out / patient / "broken.png").write_bytes(b"Its line in the report names the patient.")
        library.add(out, patient=patient)
    elif step == "upload":
        upload(library, files, patient=patient)
    elif step == "export":
        library.export(library.frames(), out.with_suffix(".zip"))
    elif step == "backup":
        library.backup(out)
    elif step == "search":
        hits = library.similar_to(noise(0), 1000, False)
        assert sorted(hit.frame for hit in hits) == library.frames()
    else:
        library.remove(library.frames(patient=patient))


def die_at(module, name, call):
    owner, calls = importlib.import_module(module), []
    original = getattr(owner, name)

    def counted(*arguments):
        calls.append(name)
        return os._exit(KILLED) if len(calls) == call else original(*arguments)

    setattr(owner, name, counted)


if __name__ == "__main__":
    folder, kill, step = json.loads(sys.argv[1])
    index_files.EXACT_BELOW = EXACT_BELOW
    opened = LibraryService.open(folder)
    die_at(*kill)
    perform(opened, *step)
