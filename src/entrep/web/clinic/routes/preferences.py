"""Routes for what a clinic has chosen: its capture folder, its model, its backups."""

from datetime import datetime

from fastapi import APIRouter, Depends, Request, Response
from pydantic import BaseModel, Field

from entrep.core.errors import EntrepError
from entrep.library.service import HousekeepingStatus, Preferences, existing_folder
from entrep.web.access import require_role
from entrep.web.app_factory import Body, ServerPath, reply
from entrep.web.clinic.dependencies import ADMIN, BackgroundDep, LibraryDep
from entrep.web.clinic.routes.folders import ModelSummary, summary_of

router = APIRouter(tags=["managing"], dependencies=[Depends(require_role(ADMIN))])


class LibrarySettings(BaseModel):
    """`can_quit` says that the server is `entrep app`."""

    folder: str
    preferences: Preferences
    model: ModelSummary
    can_quit: bool


class ModelChoice(Body):
    model: ServerPath | None = Field(description="A model folder, or null for the base model")


class ModelCopy(Body):
    folder: ServerPath = Field(description="The model gets a new folder inside this one")


@router.get("/settings", response_model=LibrarySettings)
def settings(request: Request, library: LibraryDep, background: BackgroundDep) -> Response:
    model, preferences = summary_of(library.trained_model().manifest), background.preferences()
    body = {"folder": library.folder, "preferences": preferences.model_dump(), "model": model.model_dump()}
    return reply(body | {"can_quit": request.app.state.quit is not None})


@router.patch("/settings/preferences")
def change_preferences(body: Preferences, background: BackgroundDep) -> Response:
    """What is left out stays as it is, and null turns a thing off."""
    background.change_preferences({name: getattr(body, name) for name in body.model_fields_set})
    return reply({})


@router.post("/settings/model", response_model=HousekeepingStatus, status_code=202)
def switch_model(body: ModelChoice, request: Request, background: BackgroundDep) -> Response:
    """Rebuild in the background. The library answers as before until that is done, and every label stays."""
    background.housekeeper.switch_model(request.app.state.base_model.load(body.model))
    return reply(background.housekeeper.status(), 202)


@router.post("/settings/model/save")
def save_model(body: ModelCopy, library: LibraryDep) -> Response:
    """`folder` in the answer is where the taught model is."""
    out = existing_folder(body.folder) / f"entrep-model-{datetime.now():%Y-%m-%d-%H%M%S}"
    return reply({"folder": library.save_model(out)})


@router.post("/quit")
def quit_app(request: Request) -> Response:
    if request.app.state.quit is None:
        raise EntrepError("This server was started from a terminal. Stop it there.")
    request.app.state.quit()
    return reply({})
