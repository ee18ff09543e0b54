"""Routes for an admin: accounts, maintenance and removal."""

from fastapi import APIRouter, Depends, Request, Response
from pydantic import Field

from entrep.core.errors import EntrepError
from entrep.library.service import Checked, Rebuilt, RemovalPreview, UnfinishedRemoval, unquoted
from entrep.web.access import AccessDep, Credentials, require_role
from entrep.web.accounts import Account
from entrep.web.app_factory import Body, ServerPath, reply
from entrep.web.clinic.dependencies import ADMIN, AdminDep, DroppedDep, LibraryDep

router = APIRouter(tags=["managing"], dependencies=[Depends(require_role(ADMIN))])


class NewAccount(Credentials):
    role: str


class AccountChange(Body):
    role: str | None = None
    password: str | None = None


class Removal(Body):
    patient: str | None = None
    frames: list[int] | None = None

    def check(self) -> None:
        if (self.patient is None) == (not self.frames):
            raise EntrepError('Give either "patient" or "frames".')


class Backup(Body):
    # As `ServerPath`, in the form that the released schema has.
    folder: str = Field(min_length=1, pattern=r"^[^\x00]*$", description="A new folder on the server")


class Rebuild(Body):
    model: ServerPath | None = Field(None, description="A model folder on the server")


@router.get("/accounts", response_model=list[Account])
def list_accounts(access: AccessDep) -> Response:
    return reply(access.accounts.all())


@router.post("/accounts", response_model=Account, status_code=201)
def add_account(body: NewAccount, request: Request, access: AccessDep, who: AdminDep) -> Response:
    """The first account must be an admin. From then on everyone signs in, and its maker is signed in."""
    account = access.accounts.add(body.name, body.role, body.password)
    return reply(account, 201) if who.id else access.start_session(request, reply(account, 201), account)


@router.patch("/accounts/{account}", response_model=Account)
def change_account(account: int, body: AccountChange, access: AccessDep) -> Response:
    accounts = access.accounts
    with accounts.writing():
        if body.role is not None:
            accounts.set_role(accounts.numbered(account), body.role)
        if body.password is not None:
            accounts.set_password(accounts.numbered(account), body.password)
    return reply(accounts.numbered(account))


@router.delete("/accounts/{account}")
def remove_account(account: int, access: AccessDep) -> Response:
    access.accounts.remove(access.accounts.numbered(account))
    return reply({})


@router.post("/library/remove/preview", response_model=RemovalPreview)
def preview_removal(body: Removal, library: LibraryDep) -> Response:
    """Show what a removal would take. Nothing changes."""
    body.check()
    return reply(library.preview_removal(body.frames or (), body.patient))


@router.post("/library/remove")
def remove(body: Removal, library: LibraryDep, dropped: DroppedDep, who: AdminDep) -> Response:
    """Remove a patient or frames for good, with their vectors, thumbnails, labels and uploaded copies.

    The status is 202 while some of their data is still on the disk, and `unfinished` then says why.
    `notes` holds anything else that the user should know.
    """
    body.check()
    dropped.clear()  # Nobody can tell whose those are.
    try:
        if body.patient is None:
            return reply(library.remove(body.frames or (), author=who.name).body())
        return reply(library.remove_patient(body.patient, who.name).body())
    except UnfinishedRemoval as error:
        return reply(error.body(), 202)


@router.post("/library/check", response_model=Checked)
def check(library: LibraryDep) -> Response:
    return reply(library.check())


@router.post("/library/clean", response_model=Checked)
def clean(library: LibraryDep) -> Response:
    """Delete the files that nothing refers to, rewrite the database, and check the library."""
    return reply(library.check(clean=True))


@router.post("/library/backup")
def backup(body: Backup, library: LibraryDep) -> Response:
    """`folder` in the answer is where the copy is."""
    return reply({"folder": library.backup(body.folder)})


@router.post("/library/rebuild", response_model=Rebuilt)
def rebuild_library(body: Rebuild, library: LibraryDep) -> Response:
    """It answers when it is done, which takes as long as indexing did."""
    return reply(library.rebuild(unquoted(body.model) if body.model else None))
