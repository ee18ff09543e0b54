"""Work out what a removal takes with it, so that a person can see that first."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from entrep.library.storage import removals
from entrep.library.storage.patients import family_of, find_patient, frames_of_patient, patient_with_id
from entrep.library.storage.store import Frame, LibraryStore


@dataclass(frozen=True)
class RemovalScope:
    """`patients` are the IDs, by number, of those who are left without frames, and go with their `reports`.

    A report of someone who stays is among the `kept_reports`, unless it shows a frame of one who goes.
    """

    frames: list[Frame]
    patients: dict[int, str]
    reports: set[int]
    kept_reports: set[int]


@dataclass(frozen=True)
class AffectedPatient:
    """`id` is None for the frames that name no patient. `whole` says that the patient goes too."""

    id: str | None
    frames: int
    whole: bool


@dataclass(frozen=True)
class RemovalPreview:
    """`reports` counts the signed reports that go, and `kept_reports` those that go on showing a frame."""

    frames: list[int]
    patients: list[AffectedPatient]
    reports: int
    kept_reports: int


def scope_of(store: LibraryStore, frames: Iterable[int], patient: str | None = None) -> RemovalScope:
    """A `patient` goes with all of their frames, and also if they have only reports."""
    theirs = [] if patient is None else frames_of_patient(store, patient_with_id(store, patient).number)
    gone = [*map(store.frame, dict.fromkeys([*frames, *theirs]))]
    ids = {frame.id for frame in gone}
    patients, of_patients = dict[int, str](), set[int]()
    for name in (*removals.ids_ever_given(store, ids), *filter(None, [patient])):
        known = find_patient(store, name)
        if known and ids.issuperset(own := frames_of_patient(store, known[0])):
            patients |= family_of(store, known[0])
            of_patients.update(own)
    reports = removals.reports_of_patients(store, patients) | removals.reports_showing(store, of_patients)
    return RemovalScope(gone, patients, reports, removals.reports_showing(store, ids) - reports)


def preview_removal(store: LibraryStore, frames: Iterable[int], patient: str | None) -> RemovalPreview:
    with store.reading():
        scope = scope_of(store, frames, patient)
        counts = Counter(find_patient(store, frame.record.get("group", "")) for frame in scope.frames)
    affected = [
        AffectedPatient(known and known[1], count, known is not None and known[0] in scope.patients)
        for known, count in counts.most_common()
    ]
    ids = [frame.id for frame in scope.frames]
    return RemovalPreview(ids, affected, len(scope.reports), len(scope.kept_reports))
