"""Removals that have begun. Each is recorded with the deletion of its rows, and stays until it is done."""

import json
from collections.abc import Collection, Mapping

import numpy as np

from entrep.core.names import name_key
from entrep.library.storage.conclusions import conclusions_in
from entrep.library.storage.examinations import examination_subject
from entrep.library.storage.patients import patient_subject
from entrep.library.storage.store import LESSON, MERGE, REMOVAL, SIGNATURE, Frame, LibraryStore

_PREFIX = "removal "
_LISTED = "(SELECT value FROM json_each(?1))"
_REPORTS = """SELECT reports.id, name FROM reports JOIN examinations ON examinations.id = examination
    JOIN patients ON patients.id = patient"""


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
    moves = f"SELECT change FROM changed_frames WHERE frame IN {_LISTED}"
    moved = f"SELECT json_extract(details, '$.group') FROM changes WHERE id IN ({moves})"
    return [name for (name,) in store.rows(f"{named} UNION {moved}", json.dumps([*frames])) if name]


def reports_showing(store: LibraryStore, frames: Collection[int]) -> dict[int, str]:
    """Return the reports, each with its patient's ID."""
    showing = f"SELECT report FROM report_pictures WHERE frame IN {_LISTED}"
    return dict(store.rows(f"{_REPORTS} WHERE reports.id IN ({showing})", json.dumps([*frames])))


def reports_of_patients(store: LibraryStore, numbers: Collection[int]) -> dict[int, str]:
    return dict(store.rows(f"{_REPORTS} WHERE patient IN {_LISTED}", json.dumps([*numbers])))


def delete_conclusions(store: LibraryStore, frames: Collection[Frame]) -> None:
    """Call before these frames go. A conclusion must not pass to a frame that was once moved away."""
    ids = {frame.id for frame in frames}
    for examination in {frame.examination for frame in frames if frame.examination}:
        if ids.issuperset(frame.id for frame in store.frames_in(examination)):
            for change, _ in conclusions_in(store, examination):
                store.run("DELETE FROM changes WHERE id = ?", change.id)


def delete_patients(store: LibraryStore, patients: Mapping[int, str]) -> None:
    """Call once their frames are gone. Their reports go too, and all that the history says of them."""
    numbers, keys = json.dumps([*patients]), {*map(name_key, patients.values())}
    examinations = store.rows(f"SELECT id FROM examinations WHERE patient IN {_LISTED}", numbers)
    subjects = {*map(patient_subject, patients), *(examination_subject(n) for (n,) in examinations)}
    query = f"""SELECT id, kind, subject, details, id IN (SELECT change FROM changed_frames) FROM changes
        WHERE frame IS NULL AND kind NOT IN ('{LESSON}', '{REMOVAL}')"""
    for change, kind, subject, text, has_frames in store.rows(query):
        details = json.loads(text)
        names_them = name_key(details.get("group") or details.get("merged") or "") in keys
        if not has_frames and (kind not in (MERGE, SIGNATURE) or names_them or subject in subjects):
            store.run("DELETE FROM changes WHERE id = ?", change)
        elif names_them:  # Its frames are now another patient's, and keep the date that it gave them.
            store.run("UPDATE changes SET details = json_remove(details, '$.group') WHERE id = ?", change)
    store.run(f"DELETE FROM patients WHERE id IN {_LISTED}", numbers)


def removed_among(store: LibraryStore, frames: np.ndarray) -> np.ndarray:
    """A frame that was added after the caller's transaction began is unseen, but not removed."""
    with store.reading():
        last = store.value("SELECT seq FROM sqlite_sequence WHERE name = 'frames'") or 0
        return frames[(frames <= last) & ~np.isin(frames, store.ids(), kind="table")]


def stored_digests(store: LibraryStore) -> set[str]:
    return {digest for (digest,) in store.rows("SELECT digest FROM contents")}
