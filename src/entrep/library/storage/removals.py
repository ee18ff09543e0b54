"""Removals that have begun. Each is recorded with the deletion of its rows, and stays until it is done."""

import json
from collections.abc import Collection, Mapping

import numpy as np

from entrep.core.names import name_key
from entrep.library.storage.examinations import examination_subject
from entrep.library.storage.patients import patient_subject
from entrep.library.storage.store import MERGE, MOVE, LibraryStore

_PREFIX = "removal "
_LISTED = "(SELECT value FROM json_each(?1))"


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


def ids_ever_given(store: LibraryStore, frames: Collection[int]) -> list[str]:
    """Return the patients that any source or person has named for these frames."""
    named = f"SELECT value FROM facts WHERE name IN ('group', 'study') AND frame IN {_LISTED}"
    moves = f"SELECT change FROM moved_frames WHERE frame IN {_LISTED}"
    moved = f"SELECT json_extract(details, '$.group') FROM changes WHERE id IN ({moves})"
    return [name for (name,) in store.rows(f"{named} UNION {moved}", json.dumps([*frames])) if name]


def reports_showing(store: LibraryStore, frames: Collection[int]) -> set[int]:
    rows = store.rows(f"SELECT report FROM report_pictures WHERE frame IN {_LISTED}", json.dumps([*frames]))
    return {report for (report,) in rows}


def reports_of_patients(store: LibraryStore, numbers: Collection[int]) -> set[int]:
    query = "SELECT reports.id FROM reports JOIN examinations ON examinations.id = examination"
    return {report for (report,) in store.rows(f"{query} WHERE patient IN {_LISTED}", json.dumps([*numbers]))}


def delete_patients(store: LibraryStore, patients: Mapping[int, str], reports: Collection[int]) -> None:
    """Delete patients who have no frames left, with these reports and all that the history says of them."""
    numbers, keys = json.dumps([*patients]), {*map(name_key, patients.values())}
    examinations = store.rows(f"SELECT id FROM examinations WHERE patient IN {_LISTED}", numbers)
    subjects = {*map(patient_subject, patients), *(examination_subject(n) for (n,) in examinations)}
    with store.writing() as db:
        moves = f"DELETE FROM changes WHERE kind = '{MOVE}' AND id NOT IN (SELECT change FROM moved_frames)"
        db.execute(moves)
        # A frame that is now another patient's keeps the date that such a move gave it.
        blank = "UPDATE changes SET subject = NULL, details = json_remove(details, '$.group', '$.conclusion')"
        named = "SELECT id, subject, details FROM changes WHERE kind = ?"
        for change, subject, details in store.rows(named, MOVE):
            if subject in subjects or name_key(json.loads(details).get("group", "")) in keys:
                db.execute(f"{blank} WHERE id = ?", (change,))
        # A merge that was undone is filed under only one of its two patients.
        for change, _, details in store.rows(named, MERGE):
            if name_key(json.loads(details)["merged"]) in keys:
                db.execute("DELETE FROM changes WHERE id = ?", (change,))
        db.execute(f"DELETE FROM changes WHERE subject IN {_LISTED}", (json.dumps([*subjects]),))
        db.execute(f"DELETE FROM reports WHERE id IN {_LISTED}", (json.dumps([*reports]),))
        db.execute(f"DELETE FROM patients WHERE id IN {_LISTED}", (numbers,))


def removed_among(store: LibraryStore, frames: np.ndarray) -> np.ndarray:
    """A frame that was added after the caller's transaction began is unseen, but not removed."""
    with store.reading():
        last = store.value("SELECT seq FROM sqlite_sequence WHERE name = 'frames'") or 0
        return np.setdiff1d(frames[frames <= last], store.ids())


def stored_digests(store: LibraryStore) -> set[str]:
    return {digest for (digest,) in store.rows("SELECT digest FROM contents")}
