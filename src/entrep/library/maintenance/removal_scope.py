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

    `kept_reports` show one of the frames, but are of someone who stays. Both give each report's patient.
    """

    frames: list[Frame]
    patients: dict[int, str]
    reports: dict[int, str]
    kept_reports: dict[int, str]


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
    owners = {*filter(None, [patient, *(frame.record.get("group") for frame in gone)])}
    patients: dict[int, str] = {}
    for name in {*removals.ids_ever_given(store, ids), *owners}:
        if (known := find_patient(store, name)) and ids.issuperset(frames_of_patient(store, known[0])):
            family = family_of(store, known[0])
            # An ID that the frames had only earlier goes too, unless something was signed under it.
            if name in owners or not removals.reports_of_patients(store, family):
                patients |= family
    reports, showing = removals.reports_of_patients(store, patients), removals.reports_showing(store, ids)
    return RemovalScope(gone, patients, reports, {n: showing[n] for n in showing.keys() - reports.keys()})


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
