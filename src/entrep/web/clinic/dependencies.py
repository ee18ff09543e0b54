"""What the clinic's routes are given: the library, and who is asking."""

from typing import Annotated, Any

from fastapi import Depends, Request
from pydantic import Field

from entrep.library.service import BackgroundWork, LibraryService
from entrep.web.access import require_role
from entrep.web.accounts import Account
from entrep.web.app_factory import Body
from entrep.web.clinic.dropped_frames import DroppedFrames

ROLES = VIEWER, EDITOR, ADMIN = "viewer", "editor", "admin"
ViewerDep = Annotated[Account, Depends(require_role(VIEWER))]


def _library(request: Request, _: ViewerDep) -> LibraryService:
    return request.app.state.library


def _background(request: Request, _: ViewerDep) -> BackgroundWork:
    return request.app.state.background


def _dropped(request: Request, _: ViewerDep) -> DroppedFrames:
    return request.app.state.dropped


LibraryDep = Annotated[LibraryService, Depends(_library)]
BackgroundDep = Annotated[BackgroundWork, Depends(_background)]
DroppedDep = Annotated[DroppedFrames, Depends(_dropped)]
EditorDep = Annotated[Account, Depends(require_role(EDITOR))]
AdminDep = Annotated[Account, Depends(require_role(ADMIN))]


class FilterFields(Body):
    """Searches are posted, so that neither words nor a patient's ID ever stand in an address."""

    region: str | None = None
    type: str | None = None
    finding: str | None = None
    device: str | None = None
    patient: str | None = Field(None, description="A patient's ID, or the key that stands for it")
    since: str | None = Field(None, description="The first day, as 2024-01-31")
    until: str | None = Field(None, description="The last day")

    @property
    def filters(self) -> dict[str, Any]:
        return self.model_dump(include=set(FilterFields.model_fields))
