"""Put the clinic app together."""

import shutil
import threading
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from urllib.parse import unquote

from fastapi import FastAPI, Request
from fastapi.responses import HTMLResponse

from entrep.core.errors import EntrepError
from entrep.core.progress import silently
from entrep.library.changes import signed
from entrep.library.state import State
from entrep.web import access
from entrep.web.accounts import Account, Accounts
from entrep.web.clinic import finding, managing, moving, teaching
from entrep.web.clinic.context import ADMIN, ROLES
from entrep.web.clinic.jobs import Jobs
from entrep.web.furniture import API, new_app, templates
from entrep.web.guards import Reach

MAX_UPLOAD_MIB = 4096
_PICTURE_BYTES, _OTHER_BYTES = 64 * 2**20, 8 * 2**20
_PAGES = ("", "frames/{a}", "videos/{a}", "compare/{a}/{b}", "review", "history", "import", "settings")


def _guest(request: Request) -> Account:
    """On a PC without accounts, whoever sits at it may do everything, under the name that they give."""
    return Account(0, signed(unquote(request.headers.get("x-author", ""))), ADMIN)


def _warm(state: State) -> None:
    """Load what the first search would otherwise wait for. That search will report any fault."""
    with suppress(EntrepError), silently():
        shelf = state.shelf()
        shelf.prepare()
        _ = shelf.described, shelf.engine.image_encoder, shelf.engine.encode_texts(["ear", "nose"])


def clinic_app(
    state: State,
    reach: Reach,
    max_upload_mib: int = MAX_UPLOAD_MIB,
    watched: Sequence[Path] = (),
    patient_folders: bool = False,
) -> FastAPI:
    accounts, jobs = Accounts(state.store.folder, ROLES), Jobs(state)
    if reach.public and not accounts.exist():
        accounts.close()
        raise EntrepError(
            "Other computers may connect only once there are accounts. "
            "Make one with `entrep account add LIBRARY NAME --role admin`."
        )
    state.engine()

    @asynccontextmanager
    async def running(_: FastAPI) -> AsyncIterator[None]:
        shutil.rmtree(state.store.folder / moving.OUTGOING, ignore_errors=True)
        warming = threading.Thread(target=_warm, args=(state,))
        warming.start()
        jobs.resume()
        if watched:
            jobs.watch(watched, patient_folders)
        yield
        jobs.stop()
        warming.join()
        accounts.close()

    def limit_of(path: str) -> int:
        if path.startswith(f"{API}/imports/") and path.endswith("/files"):
            return max_upload_mib * 2**20
        return _PICTURE_BYTES if path in (f"{API}/similar", f"{API}/describe") else _OTHER_BYTES

    app = new_app("entrep library", __package__, reach, limit_of, lifespan=running)
    app.state.library, app.state.jobs = state, jobs
    app.state.access = access.Access(accounts, None if reach.public else _guest)
    for module in (finding, teaching, moving, managing, access):
        app.include_router(module.router, prefix=API)
    shell = templates(__package__).get_template("clinic.html").render(max_upload=max_upload_mib * 2**20)
    for page in _PAGES:
        app.add_api_route(f"/{page}", lambda: HTMLResponse(shell), include_in_schema=False)
    return app
