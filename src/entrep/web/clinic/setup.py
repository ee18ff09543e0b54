"""The app that leads through the set-up. It runs only on loopback, and only until there is a library."""

import asyncio
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Literal

from fastapi import FastAPI, Response
from fastapi.responses import HTMLResponse
from pydantic import Field
from starlette.concurrency import run_in_threadpool

from entrep.core.atomic import atomic_folder
from entrep.inference import Model
from entrep.library.service import CaptureFolder, LibraryService, is_library
from entrep.web.app_factory import API, Body, ServerPath, new_app, reply, templates
from entrep.web.clinic.base_model import BaseModelSource
from entrep.web.clinic.routes import folders
from entrep.web.guards import AllowedHosts

_MAX_BODY_BYTES = 2**20


class SetupChoices(Body):
    language: Literal["en", "vi"]
    heading: str = ""
    capture: CaptureFolder | None = None
    model: ServerPath | None = Field(None, description="A model folder, or null for the base model")


def _create_library(folder: Path, choices: SetupChoices, base_model: BaseModelSource) -> None:
    """It appears whole or not at all, so a choice that is refused can be made again."""
    model = Model(base_model.load(choices.model))
    with atomic_folder(folder) as partial, LibraryService.open(partial, model=model) as library:
        library.heading = choices.heading
        library.change_preferences(
            {"language": choices.language, "capture": choices.capture, "learns_by_itself": True}
        )


def setup_app(
    library: Path,
    base_model: BaseModelSource,
    open_library: Callable[[], Awaitable[None]],
    quit_app: Callable[[], None],
) -> FastAPI:
    app, creating = (
        new_app("entrep set-up", __package__, AllowedHosts(), lambda _: _MAX_BODY_BYTES),
        asyncio.Lock(),
    )
    app.state.base_model = base_model
    app.include_router(folders.router, prefix=API)
    shell = (
        templates(__package__)
        .get_template("clinic.html")
        .render(script="setup.js", language=None, max_upload=0, video_suffixes=())
    )

    @app.post(f"{API}/setup", status_code=201)
    async def finish(choices: SetupChoices) -> Response:
        async with creating:
            if not is_library(library):
                await run_in_threadpool(_create_library, library, choices, base_model)
                await open_library()
        return reply({}, 201)

    @app.post(f"{API}/quit")
    def stop() -> Response:
        quit_app()
        return reply({})

    for address in ("/", "/{page}"):
        app.add_api_route(address, lambda: HTMLResponse(shell), include_in_schema=False)
    return app
