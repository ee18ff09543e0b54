"""What the clinic's routes are given: the library, and who is asking."""

from typing import Annotated

from fastapi import Depends, Request
from pydantic import Field

from entrep.library.filters import Filter
from entrep.library.shelf import Shelf
from entrep.library.state import State
from entrep.web.access import having
from entrep.web.accounts import Account
from entrep.web.furniture import Body

ROLES = VIEWER, EDITOR, ADMIN = "viewer", "editor", "admin"


def _state(request: Request, _: Annotated[Account, Depends(having(VIEWER))]) -> State:
    return request.app.state.library


Open = Annotated[State, Depends(_state)]


def _shelf(state: Open) -> Shelf:
    return state.shelf()


Frames = Annotated[Shelf, Depends(_shelf)]
Editor = Annotated[Account, Depends(having(EDITOR))]
Admin = Annotated[Account, Depends(having(ADMIN))]


class Filtered(Body):
    """Searches are posted, so that neither words nor a patient's ID ever stand in an address."""

    region: str | None = None
    type: str | None = None
    finding: str | None = None
    device: str | None = None
    patient: str | None = Field(None, description="A patient's ID, or the key that stands for it")
    since: str | None = Field(None, description="The first day, as 2024-01-31")
    until: str | None = Field(None, description="The last day")

    @property
    def wanted(self) -> Filter:
        return Filter(**self.model_dump(include=set(Filtered.model_fields)))
