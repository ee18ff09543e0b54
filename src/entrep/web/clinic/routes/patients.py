"""Routes that find patients, and correct whose frames are."""

from fastapi import APIRouter, Response
from pydantic import Field

from entrep.library.service import Change, PatientDetails, PatientList
from entrep.web.app_factory import Body, reply
from entrep.web.clinic.dependencies import EditorDep, LibraryDep

router = APIRouter(tags=["patients and examinations"])


class PatientSearch(Body):
    text: str = Field("", max_length=10_000, description="Any part of an ID")
    start: int = Field(0, ge=0)
    count: int = Field(60, ge=0, le=1000)


class PatientMerge(Body):
    patient: str = Field(description="The ID that goes")
    into: str = Field(description="The ID that stays")


class Reassignment(Body):
    """A field that is left out stays as it is, and an empty one is taken away."""

    frames: list[int]
    patient: str | None = None
    date: str | None = None


@router.post("/patients/search", response_model=PatientList)
def find_patients(body: PatientSearch, library: LibraryDep) -> Response:
    """Diacritics, spaces and hyphens do not matter. A whole ID comes first, and then the last seen."""
    return reply(library.visits.patients(body.text, body.start, body.count))


@router.get("/patients/{number}", response_model=PatientDetails)
def patient_details(number: int, library: LibraryDep) -> Response:
    """Each of the patient's examinations, with its best frame of each region."""
    return reply(library.visits.patient(number))


@router.post("/merges", response_model=Change, status_code=201)
def merge_patients(body: PatientMerge, library: LibraryDep, who: EditorDep) -> Response:
    return reply(library.merge_patients(body.patient, into=body.into, author=who.name), 201)


@router.post("/reassignments", response_model=Change, status_code=201)
def reassign(body: Reassignment, library: LibraryDep, who: EditorDep) -> Response:
    """Correct frames' patient or date, as one change. A video's frames move together."""
    return reply(library.reassign(body.frames, patient=body.patient, date=body.date, author=who.name), 201)
