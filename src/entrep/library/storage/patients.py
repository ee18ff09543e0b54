"""Patients: finding them, merging them, and whose a stored file is."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from entrep.core.errors import NotFound
from entrep.core.names import name_key, search_key
from entrep.library.storage.filing import examination_number, patient_called
from entrep.library.storage.store import IMPORTED_SOURCES, LibraryStore

# A patient's number, and those of all who were merged into them.
FAMILY = """(WITH RECURSIVE family (id) AS (
    SELECT ? UNION SELECT patients.id FROM patients JOIN family ON merged_into = family.id
) SELECT id FROM family)"""
_HAS_FRAMES = "EXISTS (SELECT 1 FROM frames WHERE examination = examinations.id)"
_HAS_REPORTS = "EXISTS (SELECT 1 FROM reports WHERE examination = examinations.id)"
IN_USE = f"({_HAS_FRAMES} OR {_HAS_REPORTS})"
_MATCHING = """WITH RECURSIVE found (id, next, exact) AS (
        SELECT id, merged_into, search = ?1 FROM patients WHERE instr(search, ?1) OR instr(key, ?2)
        UNION SELECT patients.id, merged_into, exact FROM patients JOIN found ON patients.id = next
    ) SELECT found.id FROM found JOIN examinations ON patient = found.id"""


@dataclass(frozen=True)
class Patient:
    """`id` is the clinic's. `number` stands for the patient in addresses."""

    number: int
    id: str
    examinations: int
    frames: int
    last_date: str | None


def patient_subject(number: int) -> str:
    return f"patient:{number}"


def numbered_patient(store: LibraryStore, number: int) -> Patient:
    """The number of a patient who was merged stands for the one that they were merged into."""
    if (name := store.value("SELECT name FROM patients WHERE id = ?", number)) is None:
        raise NotFound(f"The library has no patient {number}.")
    return patient_with_id(store, name)


def find_patient(store: LibraryStore, name: str) -> tuple[int, str] | None:
    with store.reading() as db:
        return patient_called(db, name)


def patient_with_id(store: LibraryStore, name: str) -> Patient:
    if (known := find_patient(store, name)) is None:
        raise NotFound("The library has no patient with that ID.")
    query = """SELECT count(DISTINCT examination), count(*), nullif(max(day), '')
        FROM examinations JOIN frames ON examination = examinations.id WHERE patient = ?"""
    return Patient(*known, *store.rows(query, known[0])[0])


def matching_patients(store: LibraryStore, text: str) -> list[int]:
    """Return those with the text in an ID of theirs: one whose ID it is first, and then the last seen."""
    # Punctuation alone has no search key, and would match everyone.
    keys = search_key(text) or name_key(text), name_key(text)
    order = "GROUP BY found.id ORDER BY max(exact) DESC, max(day) DESC, found.id DESC"
    return [number for (number,) in store.rows(f"{_MATCHING} WHERE next IS NULL AND {IN_USE} {order}", *keys)]


def family_of(store: LibraryStore, number: int) -> dict[int, str]:
    """Return the IDs, by number, of the patient and of those merged into them."""
    return dict(store.rows(f"SELECT id, name FROM patients WHERE id IN {FAMILY} ORDER BY id", number))


def frames_of_patient(store: LibraryStore, number: int) -> list[int]:
    query = "SELECT frames.id FROM examinations JOIN frames ON examination = examinations.id"
    return [frame for (frame,) in store.rows(f"{query} WHERE patient = ? ORDER BY 1", number)]


def merge_patient(store: LibraryStore, merged: Patient, into: Patient) -> None:
    with store.writing() as db:
        frames = frames_of_patient(store, merged.number)
        db.execute("UPDATE patients SET merged_into = ? WHERE id = ?", (into.number, merged.number))
        # A day that has only signed reports needs a row too.
        for (day,) in store.rows("SELECT day FROM examinations WHERE patient = ?", merged.number):
            examination_number(db, into.id, day)
        store.refresh(frames)


def unmerge_patient(store: LibraryStore, merged: str) -> None:
    with store.writing():
        frames = frames_of_patient(store, patient_with_id(store, merged).number)
        store.run("UPDATE patients SET merged_into = NULL WHERE key = ?", name_key(merged))
        store.refresh(frames)


def most_trusted(patients: Mapping[str, str]) -> str | None:
    """`patients` are IDs by the source that gives them."""
    return next((patients[source] for source in reversed(IMPORTED_SOURCES) if source in patients), None)


def patients_by_source(store: LibraryStore, content: int) -> dict[str, str]:
    query = "SELECT source, value FROM facts JOIN frames ON id = frame WHERE content = ? AND name = 'group'"
    return dict(store.rows(query, content))


def patient_keys(store: LibraryStore, contents: Iterable[int] | None = None) -> set[str]:
    """Return the name keys of these contents' patients, or of all who have frames."""
    query = "SELECT DISTINCT key FROM patients JOIN examinations ON patient = patients.id"
    if contents is None:
        rows = store.rows(f"{query} WHERE {_HAS_FRAMES}")
    else:
        theirs = "SELECT examination FROM frames WHERE content IN (SELECT value FROM json_each(?))"
        rows = store.rows(f"{query} WHERE examinations.id IN ({theirs})", json.dumps([*contents]))
    return {key for (key,) in rows}
