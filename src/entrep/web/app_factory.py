"""What every app has: guards, JSON replies, errors, templates and static files."""

import json
import mimetypes
import re
from collections.abc import Callable
from typing import Annotated, Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.staticfiles import StaticFiles
from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined
from pydantic import BaseModel, ConfigDict, StringConstraints
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from entrep.core.errors import Conflict, EntrepError, NotFound, OverQuota, Refused, StorageError, first_line
from entrep.core.textfiles import to_jsonable
from entrep.scoring.checking import BadSubmission
from entrep.web.guards import AllowedHosts, Guards, is_navigation

API = "/api/v1"
# Generated clients name their classes after the OpenAPI schemas, so those keep their released names.
_RELEASED_NAMES = {"TextSearch": "Words", "ImageSearch": "Like", "FrameChoice": "Shown"}
_RELEASED_NAMES |= {"SearchReply": "Found", "PageRequest": "Window", "FilterFields": "Filtered"}
_RELEASED_NAMES |= {"ScoredSubmission": "Entry"}
ErrorPage = Callable[[Request, int, str], Response]

# Windows takes these from its registry, where other programs often set them wrong.
mimetypes.add_type("text/javascript", ".js")
mimetypes.add_type("text/css", ".css")


# A path on the server. No system allows a NUL in one.
ServerPath = Annotated[str, StringConstraints(pattern=r"^[^\x00]+$")]


class Body(BaseModel):
    """A misspelt field is refused, not ignored."""

    model_config = ConfigDict(extra="forbid")


class Refusal(BaseModel):
    error: str
    problems: list[str] = []


def reply(body: object, status: int = 200) -> Response:
    """Write JSON as the command line does. A file name that is not valid Unicode becomes an escape."""
    text = json.dumps(body, default=to_jsonable, ensure_ascii=False)
    return Response(text.encode("utf-8", "backslashreplace"), status, media_type="application/json")


def download(content: bytes, name: str, kind: str) -> Response:
    """`name` is entrep's own, never a user's."""
    headers = {"Content-Disposition": f'attachment; filename="{name}"'}
    return Response(content, media_type=kind, headers=headers)


def templates(package: str) -> Environment:
    loader = ChoiceLoader([PackageLoader(package), PackageLoader("entrep.web")])
    return Environment(loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True)


def refusal_of(error: Exception) -> tuple[int, str]:
    if isinstance(error, HTTPException):
        return error.status_code, error.detail
    if isinstance(error, RequestValidationError):
        first = error.errors()[0]
        return 422, f"{'.'.join(map(str, first['loc'][1:] or first['loc']))[:80]}: {first['msg']}"
    if isinstance(error, StorageError | OSError):
        return 507, f"The server could not use its disk: {first_line(error).rpartition(': ')[2]}"
    statuses = {NotFound: 404, Conflict: 409, OverQuota: 429, Refused: 403}
    return next((status for kind, status in statuses.items() if isinstance(error, kind)), 400), str(error)


def new_app(
    title: str,
    package: str,
    allowed_hosts: AllowedHosts,
    limit_of: Callable[[str], int],
    error_page: ErrorPage | None = None,
    **options: Any,
) -> FastAPI:
    """FastAPI's own documentation pages are off, since they load scripts from elsewhere."""
    app = FastAPI(
        title=title,
        version="1",
        openapi_url=f"{API}/openapi.json",
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,
        responses={"4XX": {"model": Refusal}},
        **options,
    )
    app.mount("/static", StaticFiles(packages=[(package, "static"), ("entrep.web", "static")]))

    generate = app.openapi

    def with_released_names() -> dict[str, Any]:
        names = re.compile(rf'(?<=["/])({"|".join(_RELEASED_NAMES)})(?=")')
        return json.loads(names.sub(lambda name: _RELEASED_NAMES[name[0]], json.dumps(generate())))

    app.openapi = with_released_names  # type: ignore[method-assign]

    def refuse(request: Request, error: Exception) -> Response:
        status, message = refusal_of(error)
        if error_page and (is_navigation(request.headers) or not request.url.path.startswith(API)):
            return error_page(request, status, message)
        problems = {"problems": error.problems} if isinstance(error, BadSubmission) else {}
        return reply({"error": message, **problems}, status)

    for kind in (EntrepError, HTTPException, RequestValidationError, OSError, ClientDisconnect):
        app.add_exception_handler(kind, refuse)
    app.add_middleware(Guards, allowed_hosts=allowed_hosts, limit_of=limit_of, refuse=refuse)
    return app
