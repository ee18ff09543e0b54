"""File frames under their patient and day. This is derived from their records, and follows them."""

import sqlite3

from entrep.core.names import name_key, search_key

# The patient that an ID's key stands for, after any merges.
_AFTER_MERGES = """WITH RECURSIVE chain AS (
        SELECT id, name, merged_into FROM patients WHERE key = ?
        UNION ALL SELECT next.id, next.name, next.merged_into
        FROM patients AS next JOIN chain ON next.id = chain.merged_into
    ) SELECT id, name FROM chain WHERE merged_into IS NULL"""


def patient_called(db: sqlite3.Connection, name: str) -> tuple[int, str] | None:
    """Return the number and the ID of the patient who has this ID, or into whom it was merged."""
    return db.execute(_AFTER_MERGES, (name_key(name),)).fetchone()


def _patient_number(db: sqlite3.Connection, name: str) -> int:
    if known := patient_called(db, name):
        return known[0]
    row = name_key(name), name, search_key(name)
    return db.execute("INSERT INTO patients (key, name, search) VALUES (?, ?, ?)", row).lastrowid or 0


def examination_number(db: sqlite3.Connection, patient: str | None, day: str | None) -> int | None:
    """The patient and the examination are created if they are new."""
    if not patient:
        return None
    row = _patient_number(db, patient), day or ""
    if known := db.execute("SELECT id FROM examinations WHERE patient = ? AND day = ?", row).fetchone():
        return known[0]
    return db.execute("INSERT INTO examinations (patient, day) VALUES (?, ?)", row).lastrowid


def file_all_frames(db: sqlite3.Connection) -> None:
    """Migrate a library that had no examinations."""
    query = "SELECT id, json_extract(record, '$.group'), json_extract(record, '$.date') FROM frames"
    rows = [(examination_number(db, *visit), frame) for frame, *visit in db.execute(query).fetchall()]
    db.executemany("UPDATE frames SET examination = ? WHERE id = ?", rows)
