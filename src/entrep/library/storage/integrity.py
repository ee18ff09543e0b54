"""Find rows that contradict each other or the model."""

import json
from collections.abc import Callable, Iterator

import numpy as np

from entrep.core.errors import EntrepError
from entrep.library.storage.layout import MODELS
from entrep.library.storage.store import LibraryStore, blob, matrix
from entrep.model.engine import Engine

_CHECKS = {
    **{
        f"frames have no {table}": f"frames WHERE id NOT IN (SELECT frame FROM {table})"
        for table in ("features", "vectors", "thumbnails")
    },
    "thumbnails are damaged": "thumbnails WHERE substr(jpeg, -2) != x'ffd9'",
    "files have no frame": "contents WHERE id NOT IN (SELECT content FROM frames)",
    "frames have no file": "frames WHERE content NOT IN (SELECT content FROM files)",
    "frames are in no examination of their patient": (
        "frames WHERE (examination IS NULL) != (json_extract(record, '$.group') IS NULL)"
    ),
    "pictures of signed reports are damaged": "report_pictures WHERE substr(jpeg, -2) != x'ffd9'",
    "rows refer to nothing": "pragma_foreign_key_check",
}


def _wrong_vectors(store: LibraryStore, engine: Engine) -> int:
    wrong, size = 0, 4 * engine.feature_width
    query = "SELECT frame, features, image, text, evidence FROM features JOIN vectors USING (frame)"
    for rows in store.batches(f"{query} WHERE frame >"):
        intact = [row for row in rows if len(row[1]) == size]
        wrong += len(rows) - len(intact)
        expected = np.hstack(engine.vectors(matrix([row[1] for row in intact])).arrays()) if intact else ()
        for row, vector in zip(intact, expected, strict=True):
            saved = b"".join(row[2:])
            wrong += len(saved) != len(blob(vector)) or not np.allclose(matrix([saved])[0], vector, atol=1e-3)
    return wrong


def find_problems(store: LibraryStore, load_engine: Callable[[], Engine]) -> Iterator[str]:
    if (verdict := store.value("PRAGMA integrity_check")) != "ok":
        yield f"the database is damaged: {verdict}"
        return
    for problem, rows in _CHECKS.items():
        if count := store.value(f"SELECT count(*) FROM {rows}"):
            yield f"{count} {problem}"
    records = (row for rows in store.batches("SELECT id, record FROM frames WHERE id >") for row in rows)
    if count := sum(json.loads(record) != store.record_of(frame) for frame, record in records):
        yield f"{count} frames have a record that does not follow from their labels"
    try:
        copy = Engine(store.folder / MODELS / store.settings()["model"])
        for name in copy.manifest.files:
            copy.content(name)
        if count := _wrong_vectors(store, load_engine()):
            yield f"{count} frames have vectors that do not follow from the model"
    except EntrepError as error:
        yield str(error)
