"""Patients and examinations by their numbers, as the app's addresses name them."""

from dataclasses import dataclass

from entrep.library.examinations import edits, reports
from entrep.library.examinations.layout import (
    Examination,
    PatientDetails,
    find_examination,
    lay_out,
    patient_details,
)
from entrep.library.session import LibrarySession
from entrep.library.storage.changes import Change
from entrep.library.storage.examinations import SignedReport, numbered_examination
from entrep.library.storage.patients import Patient, matching_patients, numbered_patient
from entrep.library.storage.store import Facts


@dataclass(frozen=True)
class PatientList:
    total: int
    patients: list[Patient]


class Visits:
    def __init__(self, session: LibrarySession) -> None:
        self._session, self._store = session, session.store

    def patients(self, text: str, start: int, count: int) -> PatientList:
        with self._store.reading():
            numbers = matching_patients(self._store, text)
            return PatientList(
                len(numbers), [numbered_patient(self._store, n) for n in numbers[start:][:count]]
            )

    def patient(self, number: int) -> PatientDetails:
        with self._session.reading() as snapshot:
            return patient_details(snapshot, numbered_patient(self._store, number))

    def examination(self, number: int) -> Examination:
        with self._session.reading() as snapshot:
            return lay_out(snapshot, numbered_examination(self._store, number))

    def examination_of(self, patient: str, date: str | None) -> Examination:
        return self.examination(find_examination(self._store, patient, date).number)

    def save_line(self, number: int, frame: int, texts: Facts, seen: Facts | None, author: str) -> Change:
        return edits.save_line(self._session, number, frame, texts, seen, author)

    def conclude(self, number: int, text: str, seen: str | None, author: str) -> Change:
        return edits.conclude(self._store, number, text, author, seen)

    def report_status(self, number: int, previous: bool | None) -> reports.ReportStatus:
        with self._session.reading() as snapshot:
            return reports.report_status(snapshot, number, previous)

    def report_page(self, number: int, language: str, previous: bool | None) -> str:
        with self._session.reading() as snapshot:
            return reports.current_report(snapshot, number, language, previous, None).html

    def sign(self, number: int, previous: bool | None, seen: str | None, author: str) -> SignedReport:
        return reports.sign(self._session, number, previous, author, seen)

    def signed_page(self, report: int, language: str) -> str:
        return reports.signed_page(self._store, report, language)
