"""Routes for an admin: accounts, upkeep and removal."""

from pathlib import Path

from fastapi import APIRouter, Depends, Request, Response
from pydantic import Field

from entrep.core.errors import EntrepError, NotFound
from entrep.library import upkeep
from entrep.library.filters import Filter, matching
from entrep.library.rebuild import Rebuilt, rebuild
from entrep.runtime.engine import Engine
from entrep.web.access import Credentials, Door, having
from entrep.web.accounts import Account
from entrep.web.clinic.context import ADMIN, Admin, Frames, Open
from entrep.web.furniture import Body, reply

router = APIRouter(tags=["managing"], dependencies=[Depends(having(ADMIN))])


class NewAccount(Credentials):
    role: str


class AccountChange(Body):
    role: str | None = None
    password: str | None = None


class Removal(Body):
    patient: str | None = None
    frames: list[int] | None = None


class Backup(Body):
    folder: str = Field(min_length=1, pattern=r"^[^\x00]*$", description="A new folder on the server")


class Rebuild(Body):
    model: str | None = Field(None, pattern=r"^[^\x00]+$", description="A model folder on the server")


@router.get("/accounts", response_model=list[Account])
def list_accounts(access: Door) -> Response:
    return reply(access.accounts.all())


@router.post("/accounts", response_model=Account, status_code=201)
def add_account(body: NewAccount, request: Request, access: Door, who: Admin) -> Response:
    """The first account must be an admin. From then on everyone signs in, and its maker is signed in."""
    account = access.accounts.add(body.name, body.role, body.password)
    return reply(account, 201) if who.id else access.start_session(request, reply(account, 201), account)


@router.patch("/accounts/{account}", response_model=Account)
def change_account(account: int, body: AccountChange, access: Door) -> Response:
    accounts = access.accounts
    with accounts.writing():
        if body.role is not None:
            accounts.set_role(accounts.numbered(account), body.role)
        if body.password is not None:
            accounts.set_password(accounts.numbered(account), body.password)
    return reply(accounts.numbered(account))


@router.delete("/accounts/{account}")
def remove_account(account: int, access: Door) -> Response:
    access.accounts.remove(access.accounts.numbered(account))
    return reply({})


@router.post("/library/remove")
def remove(body: Removal, shelf: Frames, who: Admin) -> Response:
    """Remove a patient or frames for good, with their vectors, thumbnails, labels and uploaded copies."""
    if (body.patient is None) == (not body.frames):
        raise EntrepError('Give either "patient" or "frames".')
    if not (frames := body.frames or shelf.ids[matching(shelf, Filter(patient=body.patient))].tolist()):
        raise NotFound("The library has no frames of that patient.")
    return reply({"removed": upkeep.remove(shelf.store, frames, who.name)})


@router.post("/library/check", response_model=upkeep.Checked)
def check(state: Open) -> Response:
    return reply(upkeep.check(state))


@router.post("/library/backup")
def backup(body: Backup, state: Open) -> Response:
    upkeep.backup(state.store, Path(body.folder).expanduser())
    return reply({})


@router.post("/library/rebuild", response_model=Rebuilt)
def rebuild_library(body: Rebuild, state: Open) -> Response:
    """It answers when it is done, which takes as long as indexing did."""
    return reply(rebuild(state, Engine(Path(body.model).expanduser()) if body.model else None))
