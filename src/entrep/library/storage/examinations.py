"""Examinations as stored: one patient's day, and its signed reports."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, replace

from entrep.core.errors import NotFound
from entrep.library.storage.patients import FAMILY, IN_USE, Patient, numbered_patient
from entrep.library.storage.store import LibraryStore


@dataclass(frozen=True)
class StoredExamination:
    """`rows` are its own number and those of the same day of patients who were merged into its patient."""

    number: int
    patient: Patient
    date: str | None
    rows: tuple[int, ...]


@dataclass(frozen=True)
class SignedReport:
    """`patient` is the ID that it was signed under, and `at` is in UTC.

    `previous` says that it shows the last visit too. `digest` stands for what it says.
    """

    number: int
    patient: str
    version: int
    author: str
    at: str
    previous: bool
    digest: str


def examination_subject(number: int) -> str:
    return f"examination:{number}"


def _examinations(store: LibraryStore, patient: Patient, used_only: bool) -> list[StoredExamination]:
    query = f"""SELECT max(iif(patient = ?, id, 0)), nullif(day, ''), json_group_array(id), max({IN_USE})
        FROM examinations WHERE patient IN {FAMILY} GROUP BY day ORDER BY day DESC"""
    return [
        StoredExamination(number, patient, day, tuple(json.loads(rows)))
        for number, day, rows, in_use in store.rows(query, patient.number, patient.number)
        if in_use or not used_only
    ]


def examinations_of(store: LibraryStore, patient: Patient) -> list[StoredExamination]:
    """Return those that have frames or signed reports: the latest first, and the undated one last."""
    return _examinations(store, patient, used_only=True)


def numbered_examination(store: LibraryStore, number: int) -> StoredExamination:
    for patient, day in store.rows("SELECT patient, nullif(day, '') FROM examinations WHERE id = ?", number):
        for examination in _examinations(store, numbered_patient(store, patient), used_only=False):
            if examination.date == day:
                return examination
    raise NotFound(f"The library has no examination {number}.")


def signed_reports(store: LibraryStore, examination: StoredExamination) -> list[SignedReport]:
    """The latest comes first."""
    query = """SELECT reports.id, name, version, author, at, previous, digest FROM reports
        JOIN examinations ON examinations.id = examination JOIN patients ON patients.id = patient
        WHERE examination IN (SELECT value FROM json_each(?)) ORDER BY reports.id DESC"""
    rows = store.rows(query, json.dumps(examination.rows))
    return [replace(SignedReport(*row), previous=bool(row[5])) for row in rows]


def save_signed_report(
    store: LibraryStore,
    examination: StoredExamination,
    report: SignedReport,
    pages: Mapping[str, str],
    pictures: Mapping[int, bytes],
) -> int:
    """Return the number that it is given."""
    values = examination.number, report.version, report.author, report.at, report.previous, report.digest
    with store.writing() as db:
        text = json.dumps(pages, ensure_ascii=False)
        number = store.run("INSERT INTO reports VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)", *values, text)
        rows = [(number, *picture) for picture in pictures.items()]
        db.executemany("INSERT INTO report_pictures VALUES (?, ?, ?)", rows)
    return number


def stored_report(store: LibraryStore, number: int) -> tuple[dict[str, str], dict[int, bytes]]:
    """Return a signed report's HTML by language, and its pictures by frame."""
    if (pages := store.value("SELECT pages FROM reports WHERE id = ?", number)) is None:
        raise NotFound(f"The library has no report {number}.")
    pictures = store.rows("SELECT frame, jpeg FROM report_pictures WHERE report = ?", number)
    return json.loads(pages), dict(pictures)
