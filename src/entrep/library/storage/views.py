"""Keep the features of the views that lessons use, so that each is encoded once."""

import json
from collections.abc import Iterable, Mapping

import numpy as np

from entrep.library.storage.store import LibraryStore

# A frame, and a position in `LESSON_VIEWS`.
ViewKey = tuple[int, int]


def stored_views(store: LibraryStore, model: str, frames: Iterable[int]) -> dict[ViewKey, np.ndarray]:
    query = "SELECT frame, view, features FROM json_each(?) JOIN views ON frame = value WHERE model = ?"
    rows = store.rows(query, json.dumps([*frames]), model)
    return {(frame, view): np.frombuffer(features, "<f2") for frame, view, features in rows}


def save_views(store: LibraryStore, model: str, views: Mapping[ViewKey, np.ndarray]) -> None:
    """Those of a frame that was removed meanwhile are left out."""
    rows = [(view, model, features.tobytes(), frame) for (frame, view), features in views.items()]
    with store.writing() as db:
        db.executemany("INSERT OR REPLACE INTO views SELECT id, ?, ?, ? FROM frames WHERE id = ?", rows)
