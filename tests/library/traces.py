"""Frames of noise, uploads, and a search for what a patient left in a library's files."""

import io

import numpy as np
from PIL import Image

from entrep.library.service import Order


def noise(seed):
    content = io.BytesIO()
    Image.fromarray(np.random.default_rng(seed).integers(0, 256, (48, 48, 3), np.uint8)).save(content, "PNG")
    return content.getvalue()


def upload(library, files, **order):
    jobs = library.background_work().jobs
    key = jobs.open(Order(**order)).id
    for name, content in files.items():
        jobs.place_for(key, name).parent.mkdir(parents=True, exist_ok=True)
        jobs.place_for(key, name).write_bytes(content)
    jobs.start(key)
    jobs._worker.shutdown()
    assert jobs.get(key).state == "done", jobs.get(key).error
    jobs.stop()


def traces_of(library, patient, files):
    """Return the patient's ID, and pieces of each of their files, thumbnails, features and vectors."""
    query = "SELECT jpeg, features, image FROM thumbnails NATURAL JOIN features NATURAL JOIN vectors"
    store, traces = library._session.store, [patient.lower().encode(), *(file[3000:3032] for file in files)]
    for frame in library.frames(patient=patient):
        [(jpeg, *vectors)] = store.rows(f"{query} WHERE frame = ?", frame)
        traces += [jpeg[-64:-32], *(piece for vector in vectors for piece in (vector[:24], vector[-24:]))]
    return traces


def traces_left(folder, traces):
    """Return the paths that hold any of them. The ID, which comes first, counts in any case, and in names."""
    found = []
    for path in folder.rglob("*"):
        # Closing a file drops the locks that this process holds on it, so those that hold nothing stay shut.
        readable = path.is_file() and path.stat().st_size and not path.name.endswith("-shm")
        content = path.name.encode() + (path.read_bytes() if readable else b"")
        if traces[0] in content.lower() or any(trace in content for trace in traces):
            found.append(path.relative_to(folder))
    return found
