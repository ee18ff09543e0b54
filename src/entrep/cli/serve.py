from contextvars import Context
from pathlib import Path
from typing import Annotated

from typer import Option

import entrep
from entrep.cli import options

PORT = 8750


def run(
    library: options.LibraryFolder = options.LIBRARY,
    model: Annotated[
        Path | None, Option("--model", help="Create the library with this model, if it is new.")
    ] = None,
    watch: Annotated[list[Path] | None, Option("--watch", help="Also follow this capture folder.")] = None,
    patient_folders: options.PatientFolders = False,
    host: options.Host = "127.0.0.1",
    port: options.Port = PORT,
    allow_host: options.AllowHost = None,
    certificate: options.Certificate = None,
    key: options.Key = None,
    max_upload: Annotated[int, Option("--max-upload", min=1, help="The largest file, in MiB.")] = 4096,
    browser: Annotated[bool, Option("--open", help="Open the page in a browser.")] = False,
) -> None:
    """Serve a library to a browser: search, review, import and export."""
    from entrep.library.service import check_sources
    from entrep.web.clinic.app import clinic_app
    from entrep.web.serving import Address, serve_app

    address = Address(host, port, allow_host or (), certificate, key)
    check_sources(watch or (), may_be_empty=True)
    with entrep.Library.open(library, model=model) as opened:
        app = clinic_app(opened, address.allowed_hosts, max_upload, watch or (), patient_folders)
        # A file that an upload skips belongs in that upload's report, not in the server's exit status.
        Context().run(serve_app, app, address, browser)
