"""Refuse foreign Host headers, cross-site requests and oversized bodies, before any route sees them."""

import traceback
from collections.abc import Callable, Collection
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

from starlette.concurrency import run_in_threadpool
from starlette.datastructures import Headers, MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, PlainTextResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from entrep.core.network import ip_address, is_loopback
from entrep.core.progress import note, silently

_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' blob:; object-src 'none'; "
    "base-uri 'none'; form-action 'self'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    # A removed patient must not live on in a browser's cache.
    "Cache-Control": "no-store",
}


@dataclass(frozen=True)
class AllowedHosts:
    """Who can reach the server. `names` are the host names that it answers to besides this machine's own."""

    public: bool = False
    names: Collection[str] = ()

    def allows(self, header: str) -> bool:
        """Stop DNS rebinding: a site can point its name at this server, but cannot pose as an IP address."""
        try:
            host = (urlsplit(f"//{header}").hostname or "").rstrip(".")
        except ValueError:
            return False
        named = host in [name.lower() for name in self.names]
        return "@" not in header and (is_loopback(host) or named or bool(self.public and ip_address(host)))


def _is_cross_site(method: str, path: str, headers: Headers) -> bool:
    """Another site may link to a page, and do nothing else. Scripts send neither header."""
    if method == "GET" and headers.get("sec-fetch-dest") == "document" and not path.startswith("/api/"):
        return False
    if site := headers.get("sec-fetch-site"):
        return site not in ("same-origin", "none")
    origin = headers.get("origin")
    return origin is not None and origin.partition("://")[2].lower() != headers["host"].lower()


def is_navigation(headers: Headers) -> bool:
    """Return whether a person will see the reply. Over plain HTTP, browsers send only the second header."""
    return headers.get("sec-fetch-dest") == "document" or "upgrade-insecure-requests" in headers


def _too_large(limit: int) -> HTTPException:
    return HTTPException(413, f"The upload is larger than {limit / 2**20:,.4g} MiB, the limit.")


def _report(error: Exception) -> None:
    """The message is left out, since it may quote a file's name or a query."""
    frames = traceback.extract_tb(error.__traceback__)[-6:]
    places = (f"{Path(frame.filename).name}:{frame.lineno}" for frame in frames)
    note(f"error: {type(error).__name__} at {' > '.join(places)}")


class Guards:
    """`limit_of` gives the most bytes that a request to a path may carry. `refuse` writes an error reply."""

    def __init__(
        self,
        app: ASGIApp,
        allowed_hosts: AllowedHosts,
        limit_of: Callable[[str], int],
        refuse: Callable[[Request, Exception], Response],
    ) -> None:
        self._app, self._allowed_hosts, self._limit_of, self._refuse = app, allowed_hosts, limit_of, refuse

    def _refusal(self, scope: Scope, limit: int) -> HTTPException | None:
        headers = Headers(scope=scope)
        if not self._allowed_hosts.allows(headers.get("host", "")):
            # Raised past the app's error page, which a foreign site must not get to read.
            raise HTTPException(400, "This server does not answer to that host name. See --allow-host.")
        if _is_cross_site(scope["method"], scope["path"], headers):
            return HTTPException(403, "Requests from other sites are refused.")
        return _too_large(limit) if int(headers.get("content-length", 0)) > limit else None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        limit, received, started = self._limit_of(scope["path"]), 0, False

        async def counted() -> Message:
            nonlocal received
            message = await receive()
            if (received := received + len(message.get("body", b""))) > limit:
                raise _too_large(limit)
            return message

        async def guarded(message: Message) -> None:
            nonlocal started
            if message["type"] == "http.response.start":
                started = True
                headers = MutableHeaders(scope=message)
                for name, value in _HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        try:
            refusal = self._refusal(scope, limit)
            with silently():
                app = await run_in_threadpool(self._refuse, Request(scope), refusal) if refusal else self._app
                await app(scope, counted, guarded)
        except Exception as error:
            if isinstance(error, HTTPException):
                status, message = error.status_code, error.detail
            else:
                _report(error)
                status, message = 500, "Something went wrong."
            if started:
                return
            if is_navigation(Headers(scope=scope)):
                await PlainTextResponse(message, status)(scope, receive, guarded)
            else:
                await JSONResponse({"error": message}, status)(scope, receive, guarded)
