"""Put the clinic app together."""

import threading
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager
from pathlib import Path
from urllib.parse import unquote

from fastapi import Depends, FastAPI, Request
from fastapi.responses import HTMLResponse

from entrep.core.errors import EntrepError
from entrep.imaging.containers import VIDEO_SUFFIXES
from entrep.library.library import Library
from entrep.library.service import ImportOptions, LibraryService, signed
from entrep.web import access
from entrep.web.accounts import Account, Accounts
from entrep.web.app_factory import API, new_app, templates
from entrep.web.clinic.base_model import BASE_MODEL, BaseModelSource, data_folder
from entrep.web.clinic.dependencies import ADMIN, ROLES
from entrep.web.clinic.dropped_frames import DroppedFrames
from entrep.web.clinic.review_claims import ReviewClaims
from entrep.web.clinic.routes import (
    admin,
    dropped,
    examinations,
    export,
    folders,
    imports,
    patients,
    preferences,
    review,
    search,
    teaching,
)
from entrep.web.guards import AllowedHosts

MAX_UPLOAD_MIB = 4096
_MAX_PICTURE_BYTES, _MAX_BODY_BYTES = 64 * 2**20, 8 * 2**20
_PAGES: tuple[str, ...] = (
    "",
    "frames/{a}",
    "videos/{a}",
    "compare/{a}/{b}",
    "review",
    "history",
    "import",
    "settings",
)
_PAGES += ("patients", "patients/{a}", "examinations/{a}", "examinations/{a}/report", "teach")


def _guest(request: Request) -> Account:
    """On a PC without accounts, whoever sits at it may do everything, under the name that they give."""
    return Account(0, signed(unquote(request.headers.get("x-author", ""))), ADMIN)


def clinic_app(
    opened: Library,
    allowed_hosts: AllowedHosts,
    max_upload_mib: int = MAX_UPLOAD_MIB,
    watched: Sequence[Path] = (),
    patient_folders: bool = False,
    base_model: BaseModelSource | None = None,
    quit_app: Callable[[], None] | None = None,
) -> FastAPI:
    """`quit_app` is given where no terminal could stop the server."""
    library = LibraryService.of(opened)
    accounts, background = Accounts(library.folder, ROLES), library.background_work()
    if allowed_hosts.public and not accounts.exist():
        accounts.close()
        raise EntrepError(
            "Other computers may connect only once there are accounts. "
            "Make one with `entrep account add LIBRARY NAME --role admin`."
        )
    library.trained_model()  # A damaged model stops the start.

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        warming = threading.Thread(target=library.warm_up, args=[stop := threading.Event()])
        warming.start()
        background.start(watched, ImportOptions(patient_folders=patient_folders))
        yield
        stop.set()
        background.stop()
        warming.join()
        accounts.close()

    def limit_of(path: str) -> int:
        if path.startswith(f"{API}/imports/") and path.endswith("/files"):
            return max_upload_mib * 2**20
        takes_picture = path.removeprefix(API) in ("/similar", "/describe", "/dropped")
        return _MAX_PICTURE_BYTES if takes_picture else _MAX_BODY_BYTES

    app = new_app("entrep library", __package__, allowed_hosts, limit_of, lifespan=lifespan)
    app.state.library, app.state.background, app.state.quit = library, background, quit_app
    app.state.base_model = base_model or BaseModelSource(data_folder() / BASE_MODEL)
    app.state.dropped, app.state.claims = DroppedFrames(), ReviewClaims(library)
    app.state.access = access.Access(accounts, None if allowed_hosts.public else _guest)
    for module in (
        search,
        dropped,
        patients,
        examinations,
        review,
        teaching,
        imports,
        export,
        admin,
        preferences,
        access,
    ):
        app.include_router(module.router, prefix=API)
    app.include_router(folders.router, prefix=API, dependencies=[Depends(access.require_role(ADMIN))])
    shell = templates(__package__).get_template("clinic.html")

    def page() -> HTMLResponse:
        values = {"max_upload": max_upload_mib * 2**20, "video_suffixes": VIDEO_SUFFIXES}
        return HTMLResponse(shell.render(values, script="app.js", language=background.preferences().language))

    for address in _PAGES:
        app.add_api_route(f"/{address}", page, include_in_schema=False)
    return app
