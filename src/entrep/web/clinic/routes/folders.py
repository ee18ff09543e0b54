"""Routes that look at the server's own folders, for the set-up and for an admin's settings."""

import os
import string
from pathlib import Path

import platformdirs
from fastapi import APIRouter, Request, Response
from pydantic import BaseModel, Field

from entrep.core.archive import is_clutter
from entrep.core.errors import EntrepError, first_line
from entrep.core.names import name_key
from entrep.library.service import CaptureFolder, CapturePreview, existing_folder, preview_capture
from entrep.model.manifest import Manifest, read_manifest
from entrep.web.app_factory import Body, ServerPath, reply
from entrep.web.clinic.base_model import model_folder

router = APIRouter(tags=["managing"])
_MAX_FOLDERS = 500


class FolderName(Body):
    folder: ServerPath | None = Field(None, description="Left out, the usual places")


class FolderListing(BaseModel):
    """`folders` are whole paths. `more` counts those that are left out."""

    folder: str | None
    parent: str | None
    folders: list[str]
    more: int = 0


class ModelSummary(BaseModel):
    """`frames` counts those that it was trained on, and is 0 for a base model."""

    fingerprint: str
    frames: int
    regions: list[str]
    synthetic: bool


def summary_of(manifest: Manifest) -> ModelSummary:
    regions = [*manifest.labels.names] if manifest.frames else []
    return ModelSummary(
        fingerprint=manifest.fingerprint,
        frames=manifest.frames,
        regions=regions,
        synthetic=manifest.synthetic,
    )


def _usual_places() -> list[str]:
    own = (platformdirs.user_desktop_dir(), platformdirs.user_pictures_dir(), platformdirs.user_videos_dir())
    drives = [f"{letter}:\\" for letter in string.ascii_uppercase] if os.name == "nt" else ["/"]
    return [*filter(os.path.isdir, dict.fromkeys([str(Path.home()), *own, *drives]))]


@router.post("/folders", response_model=FolderListing)
def list_folders(body: FolderName) -> Response:
    """List the folders in one.

    A browser cannot tell a page where a folder is, so the server has to show them.
    """
    if body.folder is None:
        return reply({"folder": None, "parent": None, "folders": _usual_places(), "more": 0})
    folder = existing_folder(body.folder)
    try:
        with os.scandir(folder) as entries:
            names = sorted((e.name for e in entries if not is_clutter(e.name) and e.is_dir()), key=name_key)
    except OSError as error:
        raise EntrepError(f"{folder}: {first_line(error)}") from error
    listing = {"folder": folder, "parent": folder.parent if folder.parent != folder else None}
    return reply(
        listing | {"folders": [folder / n for n in names[:_MAX_FOLDERS]], "more": len(names[_MAX_FOLDERS:])}
    )


@router.post("/folders/capture", response_model=CapturePreview)
def preview(body: CaptureFolder) -> Response:
    """Show how patients and dates would be read from a capture folder. Nothing is imported."""
    return reply(preview_capture(body))


@router.post("/folders/model", response_model=ModelSummary)
def describe_model(body: FolderName) -> ModelSummary:
    return summary_of(read_manifest(model_folder(body.folder or "")))


@router.get("/base-model")
def base_model(request: Request) -> Response:
    """`state` is "ready", "buildable" where the `train` extra is installed, or "missing"."""
    return reply({"state": request.app.state.base_model.state})
