"""Run an app on an address."""

import socket
import ssl
import sys
import webbrowser
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import uvicorn
from fastapi import FastAPI
from starlette.types import ASGIApp

from entrep.core.errors import EntrepError, first_line
from entrep.core.network import is_loopback, listen
from entrep.core.progress import note
from entrep.web.guards import AllowedHosts

# A search lets go of the GIL hundreds of times. By default an import may then keep it for 5 ms.
_GIL_SWITCH_SECONDS = 0.0002


@dataclass(frozen=True)
class Address:
    """Port 0 takes any free one. `names` are more host names to answer to, as behind a proxy."""

    host: str = "127.0.0.1"
    port: int = 0
    names: Sequence[str] = ()
    certificate: Path | None = None
    key: Path | None = None

    @property
    def allowed_hosts(self) -> AllowedHosts:
        if is_loopback(self.host):
            return AllowedHosts(bool(self.names), self.names)
        hostname = socket.gethostname()
        return AllowedHosts(True, [*self.names, self.host, hostname, f"{hostname}.local"])


class Server:
    """The port is taken at once, so `url` is right before `run` is called."""

    def __init__(self, app: ASGIApp, address: Address) -> None:
        host, certificate, key = address.host, address.certificate, address.key
        if key and not certificate:
            raise EntrepError("--key needs --certificate.")
        # Requests are not logged: who looked at which frames is confidential.
        config = uvicorn.Config(
            app,
            log_level="error",
            access_log=False,
            server_header=False,
            ws="none",
            timeout_graceful_shutdown=3,
            ssl_certfile=certificate,
            ssl_keyfile=key and str(key),
        )
        try:
            config.load()
        except (OSError, ssl.SSLError) as error:
            cause = first_line(error)
            raise EntrepError(f"{certificate}: not a PEM certificate with its key ({cause})") from error
        self._socket = listen(host, address.port)
        # Accepted connections inherit this. Without it, each small reply waits 40 ms for an acknowledgement.
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        name = socket.gethostname() if host in ("0.0.0.0", "::", "") else f"[{host}]" if ":" in host else host
        self.url = f"{'https' if certificate else 'http'}://{name}:{self._socket.getsockname()[1]}"
        self._server = uvicorn.Server(config)
        if not is_loopback(host) and not certificate:
            note("Without --certificate, passwords and frames cross the network unencrypted.")

    def run(self) -> None:
        sys.setswitchinterval(_GIL_SWITCH_SECONDS)
        with self._socket, suppress(KeyboardInterrupt):
            self._server.run([self._socket])

    def stop(self) -> None:
        self._server.should_exit = True


def serve_app(app: FastAPI, address: Address, browser: bool = False) -> None:
    server = Server(app, address)
    print(f"Serving at {server.url}/ until Ctrl+C.", flush=True)
    if browser:
        webbrowser.open(server.url)
    server.run()
