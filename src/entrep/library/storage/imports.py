"""Imports as stored: the unfinished ones with their orders, and the finished ones with their reports."""

import json
import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from os import fsencode
from pathlib import Path
from typing import Any

from entrep.core.database import now
from entrep.core.names import name_key
from entrep.core.records import Skipped
from entrep.library.storage.layout import INCOMING
from entrep.library.storage.paths import stored_path, stored_text
from entrep.library.storage.store import LibraryStore

FINISHED = "done", "failed"
# Release 0.1.0 kept a started import's order in this file of its folder.
RELEASED_ORDER = "order.json"
_REPORTS_KEPT = 200
_FORGOTTEN = b"[removed]", b"concerned a patient who was removed"

# A line's kind, its file with the cause, and its folder's number.
ReportLine = tuple[str, Skipped, int | None]


@dataclass(frozen=True)
class StoredImport:
    id: str
    at: str
    state: str
    details: dict[str, Any]


def stored_imports(store: LibraryStore, key: str | None = None) -> list[StoredImport]:
    """Return one import or all, the newest first."""
    query = "SELECT id, at, state, details FROM imports WHERE id = coalesce(?, id) ORDER BY rowid DESC"
    return [StoredImport(*row[:3], json.loads(row[3])) for row in store.rows(query, key)]  # type: ignore[call-arg]


def save_import(store: LibraryStore, key: str, state: str, details: Mapping[str, object]) -> None:
    query = "INSERT INTO imports VALUES (?1, ?2, ?3, ?4) ON CONFLICT DO UPDATE SET state = ?3, details = ?4"
    store.run(query, key, now(), state, json.dumps(details))


def delete_import(store: LibraryStore, key: str) -> None:
    store.run("DELETE FROM imports WHERE id = ?", key)


def save_report(
    store: LibraryStore,
    key: str,
    state: str,
    counts: Mapping[str, object],
    lines: Iterable[ReportLine],
    patients: Iterable[tuple[int, str]],
) -> None:
    """The report takes the place of the order, or of an earlier report under this key."""
    rows = ((key, kind, stored_path(file.path), fsencode(file.cause), folder) for kind, file, folder in lines)
    old = "SELECT id FROM imports WHERE state IN (?, ?) ORDER BY rowid DESC LIMIT -1 OFFSET ?"
    with store.writing() as db:
        delete_import(store, key)
        save_import(store, key, state, counts)
        db.executemany("INSERT INTO import_lines VALUES (?, ?, ?, ?, ?)", rows)
        db.executemany("INSERT INTO import_patients VALUES (?, ?, ?)", ((key, *pair) for pair in patients))
        db.execute(f"DELETE FROM imports WHERE id IN ({old})", (*FINISHED, _REPORTS_KEPT))


def report_lines(store: LibraryStore, key: str, kind: str, limit: int = -1) -> list[Skipped]:
    query = "SELECT path, cause FROM import_lines WHERE import = ? AND kind = ? ORDER BY rowid LIMIT ?"
    rows = store.rows(query, key, kind, limit)
    return [Skipped(Path(stored_text(path)), stored_text(cause)) for path, cause in rows]


def live_upload_folders(store: LibraryStore) -> set[Path]:
    """Return the folders of `incoming/` whose import is running or can be resumed.

    An import is stored before its folder is made, so list the folders first and ask this afterwards.
    """
    incoming = store.folder / INCOMING
    keys = store.rows("SELECT id FROM imports WHERE state NOT IN (?, ?)", *FINISHED)
    released = {order.parent for order in incoming.glob(f"*/{RELEASED_ORDER}")}
    return {incoming / key for (key,) in keys} | released


def forget_patients(store: LibraryStore, patient_keys: Collection[str], file_names: Collection[str]) -> None:
    """Blank each line that names these patients or files, or a file that lay beside the patients' own.

    The line itself stays, so that its report still adds up.
    """
    patients = {*map(name_key, patient_keys)}
    if not (words := (patients | {*map(name_key, file_names)}) - {""}):
        return
    mention = re.compile(rf"(?<![^\W_])(?:{'|'.join(map(re.escape, words))})(?![^\W_])")
    keys = json.dumps([*patients])
    theirs = "import_patients WHERE patient IN (SELECT value FROM json_each(?))"
    with store.writing() as db:
        beside = set(store.rows(f"SELECT import, folder FROM {theirs}", keys))
        lines = store.rows("SELECT rowid, import, folder, path, cause FROM import_lines")
        forgotten = [
            (*_FORGOTTEN, line)
            for line, key, folder, path, cause in lines
            if (key, folder) in beside or mention.search(name_key(stored_text(path + b" " + cause)))
        ]
        db.executemany("UPDATE import_lines SET path = ?, cause = ? WHERE rowid = ?", forgotten)
        db.execute(f"DELETE FROM {theirs}", (keys,))
