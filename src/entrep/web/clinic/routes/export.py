"""Routes that take frames out."""

import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO, Literal

from fastapi import APIRouter, Response
from fastapi.responses import StreamingResponse
from pydantic import BaseModel

from entrep.library.service import OUTGOING
from entrep.web.app_factory import Body
from entrep.web.clinic.dependencies import EditorDep, LibraryDep

_PART_BYTES = 1 << 20
_MEDIA_TYPES = {
    "zip": "application/zip",
    "csv": "text/csv; charset=utf-8",
    "xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
}


router = APIRouter(tags=["importing and exporting"])


class Selection(Body):
    frames: list[int]
    format: Literal["zip", "csv", "xlsx"]


class FramesToCheck(Body):
    frames: list[int]


class ExportCheck(BaseModel):
    may_hold_text: list[int]


def _read_and_delete(file: BinaryIO, scratch: Path) -> Iterator[bytes]:
    """The folder goes before the last part is sent, so nothing is left once the download has ended."""
    try:
        with file:
            part = file.read(_PART_BYTES)
            while following := file.read(_PART_BYTES):
                yield part
                part = following
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
    yield part


@router.post("/export/check")
def check_export(body: FramesToCheck, library: LibraryDep, _: EditorDep) -> ExportCheck:
    """The frames in which no field of view is found. A dataset would keep any text that they show."""
    return ExportCheck(may_hold_text=library.may_hold_text(body.frames))


@router.post("/export", response_class=Response)
def export_frames(body: Selection, library: LibraryDep, _: EditorDep) -> Response:
    """An ENTRep dataset in a zip, or a table. `X-Left-Out` counts the frames whose originals are missing.

    `X-May-Hold-Text` counts those in which no field of view was found. `/export/check` names them.
    """
    with library.working():
        (library.folder / OUTGOING).mkdir(exist_ok=True)
        scratch = Path(tempfile.mkdtemp(dir=library.folder / OUTGOING))
        try:
            exported = library.export(body.frames, scratch / f"frames.{body.format}")
        except BaseException:
            shutil.rmtree(scratch, ignore_errors=True)
            raise
        headers = {
            "Content-Disposition": f'attachment; filename="entrep-export.{body.format}"',
            "Content-Length": str(exported.path.stat().st_size),
            "X-Left-Out": str(len(exported.skipped)),
            "X-May-Hold-Text": str(len(exported.may_hold_text)),
        }
        # An open file outlasts a sweep, so a slow download need not hold up a removal.
        parts = _read_and_delete(exported.path.open("rb"), scratch)
    return StreamingResponse(parts, headers=headers, media_type=_MEDIA_TYPES[body.format])
