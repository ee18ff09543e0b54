"""The log of what people did. Nothing is overwritten, so each change can be undone."""

import getpass
import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from entrep.core.database import now
from entrep.core.errors import EntrepError, NotFound
from entrep.core.names import normalize_text
from entrep.library.storage.store import CHOICE, CONCLUSION, GROUP_LABEL, LABEL, MARK, LibraryStore

MAX_AUTHOR = 100


@dataclass(frozen=True)
class Change:
    """Times are in UTC. `subject` names the search, the patient or the examination that it concerns.

    `kind` is "label", "group" (one label for several frames), "mark", "lesson", "removal", "move", "merge",
    "choice", "conclusion" or "signature".
    """

    id: int
    kind: str
    author: str
    at: str
    frame: int | None
    subject: str | None
    details: dict[str, Any]
    undone_by: str | None
    undone_at: str | None
    patient: str | None = None


def signed(author: str | None) -> str:
    """Without a name, the author is the computer's user."""
    try:
        return normalize_text(author or "")[:MAX_AUTHOR] or getpass.getuser()
    except (OSError, KeyError) as error:
        raise EntrepError("Every change needs an author. Give your name.") from error


def _select(store: LibraryStore, where: str, *values: object, limit: int = -1) -> list[Change]:
    """The latest comes first."""
    rows = store.rows(f"SELECT * FROM changes WHERE {where} ORDER BY id DESC LIMIT ?", *values, limit)
    return [Change(*row[:6], json.loads(row[6]), *row[7:]) for row in rows]  # type: ignore[call-arg]


def log(
    store: LibraryStore,
    kind: str,
    author: str | None,
    details: Mapping[str, object],
    frame: int | None = None,
    subject: str | None = None,
) -> Change:
    with store.writing():
        if frame is not None:
            store.frame(frame)
        values = kind, signed(author), now(), frame, subject, json.dumps(details, ensure_ascii=False)
        key = store.run("INSERT INTO changes VALUES (NULL, ?, ?, ?, ?, ?, ?, NULL, NULL)", *values)
        return get_change(store, key)


def marks_of(store: LibraryStore, subject: str) -> dict[int | None, bool | None]:
    marks = _select(store, "subject = ? AND kind = ? AND undone_by IS NULL", subject, MARK)
    return {change.frame: change.details["relevant"] for change in reversed(marks)}


def recent_changes(store: LibraryStore, count: int, before: int) -> list[Change]:
    """These name the patient whose frame or examination each concerns."""
    query = """SELECT name FROM patients JOIN examinations ON patient = patients.id
        WHERE examinations.id = coalesce((SELECT examination FROM frames WHERE id = ?), ?)"""

    def with_patient(change: Change) -> Change:
        kind, _, number = (change.subject or "").partition(":")
        examination = number if kind == "examination" and change.kind != MARK else None
        return replace(change, patient=store.value(query, change.frame, examination))

    return [*map(with_patient, _select(store, "id < ?", before, limit=count))]


def changes_of_frame(store: LibraryStore, frame: int) -> list[Change]:
    linked = "SELECT change FROM changed_frames WHERE frame = ?1"
    return _select(store, f"frame = ?1 OR id IN ({linked}) AND kind != ?2", frame, CONCLUSION, limit=50)


def linked_changes(store: LibraryStore, kind: str, examination: int) -> list[Change]:
    """Return the changes of several frames that concern any of this examination's."""
    linked = "SELECT change FROM frames JOIN changed_frames ON frame = frames.id WHERE examination = ?"
    return _select(store, f"id IN ({linked}) AND kind = ?", examination, kind)


def active_changes_of_frames(store: LibraryStore, frames: Iterable[int]) -> list[Change]:
    where = "frame IN (SELECT value FROM json_each(?)) AND undone_by IS NULL"
    return _select(store, where, json.dumps([*frames]))


def changes_about(store: LibraryStore, subjects: Iterable[str]) -> list[Change]:
    """A mark's subject is whatever its sender wrote, so marks are left out."""
    where = "subject IN (SELECT value FROM json_each(?)) AND kind != ?"
    return _select(store, where, json.dumps([*subjects]), MARK)


def link_frames(store: LibraryStore, change: int, frames: Iterable[int]) -> None:
    with store.writing() as db:
        db.executemany("INSERT INTO changed_frames VALUES (?, ?)", ((frame, change) for frame in frames))


def changed_frames(store: LibraryStore, change: int) -> list[int]:
    return [frame for (frame,) in store.rows("SELECT frame FROM changed_frames WHERE change = ?", change)]


def active_changes(store: LibraryStore, kind: str) -> list[Change]:
    return _select(store, "kind = ? AND undone_by IS NULL", kind)


def get_change(store: LibraryStore, key: int) -> Change:
    for change in _select(store, "id = ?", key):
        return change
    raise NotFound(f"The library has no change {key}.")


def set_undone(store: LibraryStore, key: int, author: str | None) -> None:
    store.run("UPDATE changes SET undone_by = ?, undone_at = ? WHERE id = ?", signed(author), now(), key)


def set_subject(store: LibraryStore, key: int, subject: str) -> Change:
    store.run("UPDATE changes SET subject = ? WHERE id = ?", subject, key)
    return get_change(store, key)


def label_counts(store: LibraryStore) -> list[int]:
    """Count the changes that a lesson could learn from, and those of them that are undone."""
    query = "SELECT count(*), count(undone_by) FROM changes WHERE kind IN (?, ?, ?, ?)"
    return [*store.rows(query, LABEL, GROUP_LABEL, CHOICE, MARK)[0]]
