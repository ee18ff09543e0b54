"""Routes that bring files in."""

import shutil
from typing import Annotated
from urllib.parse import unquote

from fastapi import APIRouter, Depends, Header, HTTPException, Request, Response
from pydantic import Field
from starlette.concurrency import run_in_threadpool

from entrep.core.errors import EntrepError
from entrep.core.progress import printable
from entrep.core.spreadsheets import csv_bytes
from entrep.library.service import Job, Jobs, Order, Preview
from entrep.web.access import AccessDep
from entrep.web.app_factory import Body, download, reply
from entrep.web.clinic.dependencies import ADMIN, EditorDep

# An upload is held twice for a moment, and the database needs room too.
_SPARE_BYTES = 256 * 2**20
router = APIRouter(tags=["importing and exporting"])


def _jobs(request: Request, _: EditorDep) -> Jobs:
    return request.app.state.background.jobs


def _file_name(
    x_file_name: Annotated[str, Header(description="The file's name and folders, percent-encoded")],
) -> str:
    # Headers arrive as Latin-1, so this also reads a name that was sent as bare UTF-8.
    return unquote(x_file_name.encode("latin-1").decode(errors="replace"))


JobsDep = Annotated[Jobs, Depends(_jobs)]
FileNameDep = Annotated[str, Depends(_file_name)]


class ImportChoices(Body):
    patient: str | None = Field(None, max_length=200, description="The ID for files that name no patient")
    date: str | None = Field(None, description="The day for files that give none")
    patient_folders: bool = False
    patient_level: int | None = Field(
        None, ge=0, description="Which folders are patients: 1 is the outermost"
    )
    columns: dict[str, str] | None = Field(None, description="Fields by the tables' own headings")
    unsent: dict[str, str] | None = Field(None, description="Causes, by the files that could not be sent")


class NewImport(ImportChoices):
    folder: str | None = Field(None, min_length=1, description="A folder on the server, for an admin only")
    files: int | None = Field(None, ge=1, description="How many files will come. It cannot start with fewer")
    hold: bool = Field(False, description="With `folder`: wait to be started, as after a preview")


class UploadNames(Body):
    names: list[str]


@router.get("/imports", response_model=list[Job])
def list_imports(jobs: JobsDep) -> Response:
    """Each report's lists are cut short here. A single import has them in full."""
    return reply(jobs.all())


@router.post("/imports", response_model=Job, status_code=201)
def new_import(body: NewImport, request: Request, jobs: JobsDep, access: AccessDep) -> Response:
    """Open an import, put files into it, and start it. With `folder` it starts at once, unless held."""
    if body.folder:
        access.require(request, ADMIN)
    job = jobs.open(Order(**body.model_dump(exclude={"hold"})))
    return reply(jobs.start(job.id) if body.folder and not body.hold else job, 201)


@router.put("/imports/{job}/files", status_code=201)
async def put_file(job: str, request: Request, jobs: JobsDep, name: FileNameDep) -> Response:
    """The body is the file itself."""
    target = await run_in_threadpool(jobs.place_for, job, name)
    if target.exists() or any(parent.is_file() for parent in target.parents):
        raise EntrepError("The import already holds a file of that name.")
    target.parent.mkdir(parents=True, exist_ok=True)
    needed = 2 * int(request.headers.get("content-length", 0)) + _SPARE_BYTES
    if shutil.disk_usage(target.parent).free < needed:
        raise HTTPException(507, "The server's disk is nearly full.")
    partial = jobs.place_for_part(job)
    try:
        with partial.open("wb") as file:
            async for part in request.stream():
                await run_in_threadpool(file.write, part)
        await run_in_threadpool(jobs.place_for, job, name)  # It may have been started meanwhile.
        partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)
    return reply({}, 201)


@router.post("/imports/{job}/missing", response_model=list[str])
def missing_files(job: str, body: UploadNames, jobs: JobsDep) -> Response:
    """To resume an upload, give the names of all its files. The answer lists those still to be sent."""
    return reply(jobs.missing(job, body.names))


@router.patch("/imports/{job}", response_model=Job)
def amend_import(job: str, body: ImportChoices, jobs: JobsDep) -> Response:
    """Change the given choices of an import that has not started."""
    return reply(jobs.amend(job, body.model_dump(exclude_unset=True)))


@router.get("/imports/{job}/preview", response_model=Preview)
def preview_import(job: str, jobs: JobsDep) -> Response:
    """Show who an import would create, and which columns it would not read."""
    return reply(jobs.preview(job))


@router.get("/imports/{job}/report")
def import_report(job: str, jobs: JobsDep) -> Response:
    """Every line of a finished import's report, as CSV."""
    if (result := jobs.get(job).result) is None:
        raise EntrepError("That import has no report.")
    lines = {"not read": result.report.unread, "note": result.report.notes}
    rows = [
        {"outcome": outcome, "file": printable(line.path), "cause": printable(line.cause)}
        for outcome in lines
        for line in lines[outcome]
    ]
    return download(csv_bytes(("outcome", "file", "cause"), rows), "import-report.csv", "text/csv")


@router.post("/imports/{job}/start", response_model=Job, status_code=202)
def start_import(job: str, jobs: JobsDep) -> Response:
    return reply(jobs.start(job), 202)


@router.get("/imports/{job}", response_model=Job)
def import_progress(job: str, jobs: JobsDep) -> Response:
    return reply(jobs.get(job))


@router.delete("/imports/{job}")
def cancel_import(job: str, jobs: JobsDep) -> Response:
    """Drop an import that has not started, or was interrupted."""
    jobs.cancel(job)
    return reply({})
