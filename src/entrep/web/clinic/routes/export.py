"""Routes that take frames out."""

import shutil
import tempfile
from pathlib import Path
from typing import Literal

from fastapi import APIRouter, Response
from fastapi.responses import FileResponse
from starlette.background import BackgroundTask

from entrep.library.service import OUTGOING
from entrep.web.app_factory import Body
from entrep.web.clinic.dependencies import EditorDep, LibraryDep

_MEDIA_TYPES = {
    "zip": "application/zip",
    "csv": "text/csv; charset=utf-8",
    "xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
}


router = APIRouter(tags=["importing and exporting"])


class Selection(Body):
    frames: list[int]
    format: Literal["zip", "csv", "xlsx"]


@router.post("/export", response_class=Response)
def export_frames(body: Selection, library: LibraryDep, _: EditorDep) -> Response:
    """An ENTRep dataset in a zip, or a table. `X-Left-Out` counts the frames whose originals are missing."""
    (library.folder / OUTGOING).mkdir(exist_ok=True)
    scratch = Path(tempfile.mkdtemp(dir=library.folder / OUTGOING))
    try:
        exported = library.export(body.frames, scratch / f"frames.{body.format}")
    except BaseException:
        shutil.rmtree(scratch, ignore_errors=True)
        raise
    return FileResponse(
        exported.path,
        media_type=_MEDIA_TYPES[body.format],
        filename=f"entrep-export.{body.format}",
        headers={"X-Left-Out": str(len(exported.skipped))},
        background=BackgroundTask(shutil.rmtree, scratch, ignore_errors=True),
    )
