"""Routes for a picture that is searched with, but is not in the library."""

from fastapi import APIRouter, Request, Response
from pydantic import BaseModel, Field
from starlette.concurrency import run_in_threadpool

from entrep.library.service import Job, Order, details, picture_of_file
from entrep.web.app_factory import Body, reply
from entrep.web.clinic.dependencies import DroppedDep, LibraryDep
from entrep.web.clinic.routes.imports import FileNameDep, JobsDep

router = APIRouter(prefix="/dropped", tags=["finding"])


class DroppedKey(BaseModel):
    key: str


class DroppedImport(Body):
    patient: str = Field(min_length=1, max_length=200)
    date: str | None = None


@router.post("", response_model=DroppedKey, status_code=201)
async def hold(request: Request, name: FileNameDep, dropped: DroppedDep) -> Response:
    """The body is the file. It is held in memory for 12 hours, or until a removal or a restart."""
    await run_in_threadpool(picture_of_file, content := await request.body())
    return reply({"key": dropped.hold(name, content)}, 201)


@router.get("/{key}", response_model=details.PictureDetails)
def picture_details(key: str, library: LibraryDep, dropped: DroppedDep) -> Response:
    return reply(library.picture_details(dropped.get(key).content))


@router.get("/{key}/picture", response_class=Response)
def dropped_picture(key: str, dropped: DroppedDep) -> Response:
    return Response(picture_of_file(dropped.get(key).content), media_type="image/jpeg")


@router.post("/{key}/import", response_model=Job, status_code=202)
def import_dropped(key: str, body: DroppedImport, jobs: JobsDep, dropped: DroppedDep) -> Response:
    """Add it to the library, as a patient's."""
    frame, job = dropped.get(key), jobs.open(Order(patient=body.patient, date=body.date, files=1))
    place = jobs.place_for(job.id, frame.name)
    place.parent.mkdir(parents=True, exist_ok=True)
    place.write_bytes(frame.content)
    return reply(jobs.start(job.id), 202)
