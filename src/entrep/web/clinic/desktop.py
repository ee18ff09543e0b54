"""`entrep app`: one server for this user, with no terminal. It shows the set-up until there is a library."""

import sys
import threading
import time
import webbrowser
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager, closing, suppress
from pathlib import Path

from fastapi import FastAPI
from starlette.concurrency import run_in_threadpool
from starlette.routing import Router
from starlette.types import ASGIApp, Receive, Scope, Send

from entrep.core.atomic import write_atomically
from entrep.core.errors import EntrepError, first_line
from entrep.core.locks import exclusive_lock
from entrep.library.library import Library
from entrep.library.service import is_library
from entrep.web.app_factory import templates
from entrep.web.clinic.app import clinic_app
from entrep.web.clinic.base_model import BASE_MODEL, BaseModelSource, data_folder
from entrep.web.clinic.setup import setup_app
from entrep.web.guards import AllowedHosts
from entrep.web.serving import Address, Server

_LIBRARY, _ADDRESS, _LOG, _FAILURE = "library", "address", "app.log", "could-not-start.html"
# It is hidden so that no import opens it: on POSIX, closing a file drops the process's locks on it.
_LOCK = ".lock"
_START_SECONDS = 60


class DesktopApp:
    """An ASGI app that passes each request to the set-up, and once that is done to the clinic's app."""

    def __init__(self, library: Path, base_model: BaseModelSource) -> None:
        self._folder, self._base_model, self._running = library, base_model, AsyncExitStack()
        self._lifespan = Router(lifespan=self._run)
        self.on_quit: Callable[[], None] = lambda: None
        self._clinic = self._load_library() if is_library(library) else None
        self._current: ASGIApp = self._clinic or setup_app(
            library, base_model, self._open_library, lambda: self.on_quit()
        )

    def _load_library(self) -> FastAPI:
        library = self._running.enter_context(Library.open(self._folder))
        return clinic_app(
            library, AllowedHosts(), base_model=self._base_model, quit_app=lambda: self.on_quit()
        )

    async def _start(self, clinic: FastAPI) -> None:
        await self._running.enter_async_context(clinic.router.lifespan_context(clinic))
        self._current = clinic

    async def _open_library(self) -> None:
        await self._start(await run_in_threadpool(self._load_library))

    @asynccontextmanager
    async def _run(self, _: object) -> AsyncIterator[None]:
        async with self._running:
            if self._clinic:
                await self._start(self._clinic)
            yield

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await (self._lifespan if scope["type"] == "lifespan" else self._current)(scope, receive, send)


def _serve(data: Path, base_model: Path, port: int, show: Callable[[str], None]) -> None:
    (data / _ADDRESS).unlink(missing_ok=True)  # A crash left it.
    app = DesktopApp(data / _LIBRARY, BaseModelSource(base_model))
    try:
        server = Server(app, Address(port=port))
    except EntrepError:  # Another program, or another user's entrep, has the port.
        server = Server(app, Address())
    app.on_quit = server.stop
    write_atomically(data / _ADDRESS, server.url.encode())
    try:
        print(
            f"Serving at {server.url}/ until Ctrl+C, or Quit in Settings. The data is in {data}.", flush=True
        )
        show(server.url)
        server.run()
    finally:
        (data / _ADDRESS).unlink(missing_ok=True)


def _serve_or_join(data: Path, base_model: Path, port: int, show: Callable[[str], None]) -> None:
    """The one that runs may still be starting, as after two double-clicks, or be about to end."""
    deadline = time.monotonic() + _START_SECONDS
    while (lock := exclusive_lock(data / _LOCK, timeout=0.5)) is None:
        with suppress(OSError):
            url = (data / _ADDRESS).read_text("utf-8")
            print(f"entrep is already running at {url}/.")
            return show(url)
        if time.monotonic() > deadline:
            raise EntrepError(
                f"{data}: another entrep has it open, and does not answer. Restart the computer."
            )
    with closing(lock):
        return _serve(data, base_model, port, show)


def run_desktop_app(data: Path | None, base_model: Path | None, port: int, browser: bool) -> None:
    data = (data or data_folder()).absolute()
    data.mkdir(mode=0o700, parents=True, exist_ok=True)
    if has_no_terminal := sys.stderr is None:  # As under pythonw.
        sys.stdout = sys.stderr = (data / _LOG).open(
            "a", encoding="utf-8", errors="backslashreplace", buffering=1
        )

    def show(url: str) -> None:
        if browser:
            # With some browsers the call waits for the page, which this thread is about to serve.
            threading.Thread(target=webbrowser.open, args=(url,)).start()

    try:
        _serve_or_join(data, base_model or data / BASE_MODEL, port, show)
    except Exception as error:
        if has_no_terminal and browser:
            page = (
                templates(__package__).get_template("failure.html").render(cause=first_line(error), data=data)
            )
            write_atomically(data / _FAILURE, page.encode(errors="replace"))
            webbrowser.open((data / _FAILURE).as_uri())
        raise
