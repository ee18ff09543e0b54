"""Routes that bring files in."""

import secrets
import shutil
from typing import Annotated
from urllib.parse import unquote

from fastapi import APIRouter, Depends, Header, HTTPException, Request, Response
from pydantic import Field
from starlette.concurrency import run_in_threadpool

from entrep.core.errors import EntrepError
from entrep.library.service import Job, Jobs, Order
from entrep.web.access import AccessDep
from entrep.web.app_factory import Body, reply
from entrep.web.clinic.dependencies import ADMIN, EditorDep

# An upload is held twice for a moment, and the database needs room too.
_SPARE_BYTES = 256 * 2**20
router = APIRouter(tags=["importing and exporting"])


def _jobs(request: Request, _: EditorDep) -> Jobs:
    return request.app.state.jobs


JobsDep = Annotated[Jobs, Depends(_jobs)]


class NewImport(Body):
    folder: str | None = Field(None, min_length=1, description="A folder on the server, for an admin only")
    patient: str | None = Field(None, max_length=200, description="The ID for files that name no patient")
    patient_folders: bool = False


@router.get("/imports", response_model=list[Job])
def list_imports(jobs: JobsDep) -> Response:
    return reply(jobs.all())


@router.post("/imports", response_model=Job, status_code=201)
def new_import(body: NewImport, request: Request, jobs: JobsDep, access: AccessDep) -> Response:
    """Open an import, put files into it, and start it. With `folder` it starts at once."""
    if body.folder:
        access.require(request, ADMIN)
    job = jobs.open(Order(**body.model_dump()))
    return reply(jobs.start(job.id) if body.folder else job, 201)


@router.put("/imports/{job}/files", status_code=201)
async def put_file(
    job: str,
    request: Request,
    jobs: JobsDep,
    x_file_name: Annotated[str, Header(description="The file's name and folders, percent-encoded")],
) -> Response:
    """The body is the file itself."""
    # Headers arrive as Latin-1, so this also reads a name that was sent as bare UTF-8.
    target = jobs.place_for(job, unquote(x_file_name.encode("latin-1").decode(errors="replace")))
    if target.exists() or any(parent.is_file() for parent in target.parents):
        raise EntrepError("The import already holds a file of that name.")
    target.parent.mkdir(parents=True, exist_ok=True)
    needed = 2 * int(request.headers.get("content-length", 0)) + _SPARE_BYTES
    if shutil.disk_usage(target.parent).free < needed:
        raise HTTPException(507, "The server's disk is nearly full.")
    partial = target.with_name(f".{secrets.token_hex(4)}")
    try:
        with partial.open("wb") as file:
            async for part in request.stream():
                await run_in_threadpool(file.write, part)
        jobs.place_for(job, target.name)  # It may have been started meanwhile.
        partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)
    return reply({}, 201)


@router.post("/imports/{job}/start", response_model=Job, status_code=202)
def start_import(job: str, jobs: JobsDep) -> Response:
    return reply(jobs.start(job), 202)


@router.get("/imports/{job}", response_model=Job)
def import_progress(job: str, jobs: JobsDep) -> Response:
    return reply(jobs.get(job))


@router.delete("/imports/{job}")
def cancel_import(job: str, jobs: JobsDep) -> Response:
    """Drop an import that has not started."""
    jobs.cancel(job)
    return reply({})
