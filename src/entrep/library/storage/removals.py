"""Removals that have begun. Each is recorded with the deletion of its rows, and stays until it is done."""

import json
from collections.abc import Collection, Iterable

import numpy as np

from entrep.core.names import name_key
from entrep.library.storage.store import LibraryStore

_PREFIX = "removal "


def record_removal(store: LibraryStore, change: int, patients: Collection[str]) -> None:
    store.set(f"{_PREFIX}{change}", json.dumps([*patients]))


def pending_removals(store: LibraryStore) -> dict[int, list[str]]:
    """Return, by the number of its change, the patients that each has still to look for in uploads."""
    rows = store.rows("SELECT name, value FROM settings WHERE name GLOB ?", f"{_PREFIX}*")
    return {int(name.removeprefix(_PREFIX)): json.loads(value) for name, value in rows}


def drop_patients(store: LibraryStore, change: int) -> None:
    store.run("UPDATE settings SET value = '[]' WHERE name = ?", f"{_PREFIX}{change}")


def close_removal(store: LibraryStore, change: int) -> None:
    store.run("DELETE FROM settings WHERE name = ?", f"{_PREFIX}{change}")


def without_frames(store: LibraryStore, patients: Iterable[str]) -> set[str]:
    """Return the keys of those patients who have no frame in the library."""
    stored = store.rows("SELECT DISTINCT json_extract(record, '$.group') FROM frames")
    return {*map(name_key, patients)} - {name_key(patient or "") for (patient,) in stored}


def removed_among(store: LibraryStore, frames: np.ndarray) -> np.ndarray:
    """A frame that was added after the caller's transaction began is unseen, but not removed."""
    with store.reading():
        last = store.value("SELECT seq FROM sqlite_sequence WHERE name = 'frames'") or 0
        return np.setdiff1d(frames[frames <= last], store.ids())


def stored_digests(store: LibraryStore) -> set[str]:
    return {digest for (digest,) in store.rows("SELECT digest FROM contents")}
