"""Lay out one examination by its regions, and a patient's examinations side by side."""

from dataclasses import dataclass

from entrep.core.dates import DateLike, read_date
from entrep.core.errors import NotFound
from entrep.library.examinations.best_frames import PlacedFrame, by_region
from entrep.library.examinations.lines import ReportLine, draft_line
from entrep.library.query.entries import Entry, entries
from entrep.library.query.snapshot import LibrarySnapshot
from entrep.library.storage.changes import Change, active_changes_of_frames, changes_about
from entrep.library.storage.conclusions import conclusion_of
from entrep.library.storage.examinations import (
    SignedReport,
    StoredExamination,
    examination_subject,
    examinations_of,
    signed_reports,
)
from entrep.library.storage.patients import Patient, family_of, patient_subject, patient_with_id
from entrep.library.storage.store import LibraryStore


@dataclass(frozen=True)
class ExaminedRegion:
    """`frame` is the one to show, and `others` could take its place, the best first.

    `region` is only an organ for frames whose side is unsure. It is the model's guess where `frame.guessed`.
    """

    region: str
    frame: Entry
    others: list[Entry]
    line: ReportLine


@dataclass(frozen=True)
class Examination:
    """One patient's frames of one day. `date` is None for their undated frames.

    `missing` names the regions without a frame. `conflicts` numbers the frames whose sides disagree.
    `unplaced` frames are flagged, or of no known region. `reports` are the signed ones, the latest first.
    `previous` numbers the patient's last examination before this one.
    """

    number: int
    patient: Patient
    date: str | None
    regions: list[ExaminedRegion]
    missing: list[str]
    conflicts: list[int]
    unplaced: list[Entry]
    conclusion: str
    reports: list[SignedReport]
    previous: int | None


@dataclass(frozen=True)
class VisitRow:
    """`best` holds each region's frame. `conflicts` counts the frames whose sides disagree."""

    examination: int
    date: str | None
    frames: int
    best: dict[str, Entry]
    conflicts: int
    signed: bool


@dataclass(frozen=True)
class PatientDetails:
    """`visits` has the latest first. `other_ids` were merged into this patient."""

    patient: Patient
    other_ids: list[str]
    regions: list[str]
    visits: list[VisitRow]
    changes: list[Change]


def find_examination(store: LibraryStore, patient: str, date: DateLike | None) -> StoredExamination:
    """Without a date it is the patient's latest. An empty date stands for their undated frames."""
    examinations = examinations_of(store, patient_with_id(store, patient))
    day = read_date(date) if date else None
    # One whose frames were all moved away is left only for its signed reports.
    for examination in sorted(examinations, key=lambda other: not store.frames_in(other.number)):
        if date is None or examination.date == day:
            return examination
    days = ", ".join(examination.date or "no date" for examination in examinations[:12])
    raise NotFound(f"That patient has no examination of that day. Their examinations: {days or 'none'}.")


def _in_order(snapshot: LibrarySnapshot, regions: set[str | None]) -> list[str]:
    """Keep the label set's order, with each organ after its own regions."""
    names = snapshot.regions
    listed = [*dict.fromkeys([*names.recordable, *sorted(filter(None, regions))])]
    organs = [*dict.fromkeys(names.label(name).organ for name in listed)]
    return sorted(
        (name for name in listed if name in regions), key=lambda n: organs.index(names.label(n).organ)
    )


def _sorted_frames(
    snapshot: LibrarySnapshot, number: int
) -> tuple[dict[str | None, list[PlacedFrame]], list[Change], list[int]]:
    """Return the frames by region, their active changes, and the frames whose sides disagree."""
    frames = snapshot.store.frames_in(number)
    changes = active_changes_of_frames(snapshot.store, (frame.id for frame in frames))
    conflicts = [frame.id for frame in frames if snapshot.region_columns.wrong_side[snapshot.row(frame.id)]]
    return by_region(snapshot, frames, changes), changes, conflicts


def lay_out(snapshot: LibrarySnapshot, stored: StoredExamination) -> Examination:
    store, (grouped, changes, conflicts) = snapshot.store, _sorted_frames(snapshot, stored.number)
    listed = {region: entries(snapshot, [placed.row for placed in grouped[region]]) for region in grouped}
    regions = [
        ExaminedRegion(name, listed[name][0], listed[name][1:], draft_line(snapshot, grouped[name], changes))
        for name in _in_order(snapshot, {*grouped})
    ]
    earlier = (
        other.number
        for other in examinations_of(store, stored.patient)
        if stored.date and other.date and other.date < stored.date and store.frames_in(other.number)
    )
    return Examination(
        stored.number,
        stored.patient,
        stored.date,
        regions,
        [name for name in snapshot.regions.expected if name not in grouped],
        conflicts,
        listed.get(None, []),
        conclusion_of(store, stored.number),
        signed_reports(store, stored),
        next(earlier, None),
    )


def _visit_row(snapshot: LibrarySnapshot, stored: StoredExamination) -> VisitRow:
    grouped, _, conflicts = _sorted_frames(snapshot, stored.number)
    rows = {region: frames[0].row for region, frames in grouped.items() if region}
    best = dict(zip(rows, entries(snapshot, [*rows.values()]), strict=True))
    count, signed = sum(map(len, grouped.values())), bool(signed_reports(snapshot.store, stored))
    return VisitRow(stored.number, stored.date, count, best, len(conflicts), signed)


def patient_details(snapshot: LibrarySnapshot, patient: Patient) -> PatientDetails:
    store = snapshot.store
    examinations, family = examinations_of(store, patient), family_of(store, patient.number)
    visits = [_visit_row(snapshot, stored) for stored in examinations]
    regions = _in_order(snapshot, {*snapshot.regions.expected, *(name for v in visits for name in v.best)})
    subjects = [
        *map(patient_subject, family),
        *(examination_subject(n) for e in examinations for n in e.rows),
    ]
    other_ids = [name for number, name in family.items() if number != patient.number]
    return PatientDetails(patient, other_ids, regions, visits, changes_about(store, subjects))
