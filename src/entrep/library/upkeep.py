"""Check a library, back it up, and remove frames from it for good."""

import shutil
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from entrep.core.atomic import atomic_folder
from entrep.core.database import copy_database
from entrep.core.errors import EntrepError
from entrep.library.changes import log
from entrep.library.indexes import forget
from entrep.library.originals import SHARDS, UPLOADS, look_for_files, missing_frames
from entrep.library.pictures import PREVIEWS
from entrep.library.state import MODELS, State
from entrep.library.store import DATABASE, REMOVAL, Store, blob, matrix
from entrep.runtime.engine import Engine
from entrep.runtime.manifest import ONTOLOGY

_GAPS = {
    **{
        f"frames have no {table}": f"frames WHERE id NOT IN (SELECT frame FROM {table})"
        for table in ("features", "vectors", "thumbnails")
    },
    "thumbnails are damaged": "thumbnails WHERE substr(jpeg, -2) != x'ffd9'",
    "files have no frame": "contents WHERE id NOT IN (SELECT content FROM frames)",
    "frames have no file": "frames WHERE content NOT IN (SELECT content FROM files)",
    "rows refer to nothing": "pragma_foreign_key_check",
}


@dataclass(frozen=True)
class Checked:
    """`missing` counts frames whose originals are not where they were. That is not damage."""

    frames: int
    missing: int
    problems: list[str]


def _wrong_vectors(store: Store, engine: Engine) -> int:
    wrong, size = 0, 4 * sum(info.width for info in engine.manifest.image_encoders)
    query = (
        "SELECT frame, features, image, text, evidence FROM features JOIN vectors USING (frame) WHERE frame >"
    )
    for rows in store.batches(query):
        whole = [row for row in rows if len(row[1]) == size]
        wrong += len(rows) - len(whole)
        due = np.hstack([*vars(engine.vectors(matrix([row[1] for row in whole]))).values()]) if whole else ()
        for row, vector in zip(whole, due, strict=True):
            held = b"".join(row[2:])
            wrong += len(held) != len(blob(vector)) or not np.allclose(matrix([held])[0], vector, atol=1e-3)
    return wrong


def _problems(state: State) -> Iterator[str]:
    store = state.store
    if (verdict := store.value("PRAGMA integrity_check")) != "ok":
        yield f"the database is damaged: {verdict}"
        return
    for problem, rows in _GAPS.items():
        if count := store.value(f"SELECT count(*) FROM {rows}"):
            yield f"{count} {problem}"
    records = (row for rows in store.batches("SELECT id, record FROM frames WHERE id >") for row in rows)
    if count := sum(record != store.record_of(frame) for frame, record in records):
        yield f"{count} frames have a record that does not follow from their labels"
    try:
        copy = Engine(store.folder / MODELS / store.settings()["model"])
        for name in copy.manifest.files:
            copy.content(name)
        if count := _wrong_vectors(store, state.engine()):
            yield f"{count} frames have vectors that do not follow from the model"
    except EntrepError as error:
        yield str(error)


def check(state: State) -> Checked:
    """It also marks which originals are missing."""
    with state.store.reading():
        problems = list(_problems(state))
    look_for_files(state.store)
    return Checked(state.store.count(), missing_frames(state.store), problems)


def backup(store: Store, out: Path) -> None:
    """The copy is itself a library. The database goes first, so that it names no file that the copy lacks."""
    if out.resolve().is_relative_to(store.folder.resolve()):
        raise EntrepError(f"{out}: lies inside the library. Choose a place outside it.")
    with atomic_folder(out) as partial:
        for database in {store.folder / DATABASE, *store.folder.glob("*.sqlite")}:
            copy_database(database, partial / database.name)
        for name in (MODELS, UPLOADS):
            if (store.folder / name).is_dir():
                shutil.copytree(store.folder / name, partial / name, ignore=shutil.ignore_patterns(".*"))
        if (store.folder / ONTOLOGY).is_file():
            shutil.copy(store.folder / ONTOLOGY, partial)


def sweep(store: Store) -> None:
    """Delete the library's own copies of what was removed. After a kill, the next removal does it."""
    shutil.rmtree(store.folder / SHARDS, ignore_errors=True)
    for folder in (UPLOADS, PREVIEWS):
        for path in (store.folder / folder).glob("*/*" if folder == UPLOADS else "*"):
            if store.value("SELECT 1 FROM removed WHERE digest = ?", path.name.lstrip(".").partition(".")[0]):
                path.unlink(missing_ok=True)


def remove(store: Store, frames: Iterable[int], author: str | None) -> int:
    """Take away the frames with their vectors, thumbnails, labels and paths. The user's own files stay."""
    emptied = "id = ? AND NOT EXISTS (SELECT 1 FROM frames WHERE content = contents.id)"
    with store.writing():
        found = [*map(store.frame, dict.fromkeys(frames))]
        for frame in found:
            store.run("DELETE FROM frames WHERE id = ?", frame.id)
            store.run(
                f"INSERT OR IGNORE INTO removed SELECT digest FROM contents WHERE {emptied}", frame.content
            )
            store.run(f"DELETE FROM contents WHERE {emptied}", frame.content)
        if found:
            log(store, REMOVAL, author, {"frames": len(found)})
            store.advance("epoch")
    sweep(store)
    forget(store)
    store.rows("PRAGMA wal_checkpoint(TRUNCATE)")  # The log still holds the pages as they were.
    return len(found)
