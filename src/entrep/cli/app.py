from contextvars import Context
from pathlib import Path
from typing import Annotated

from typer import Option


def run(
    data: Annotated[
        Path | None,
        Option("--data", envvar="ENTREP_DATA", help="Keep the library here, not in your data folder."),
    ] = None,
    base_model: Annotated[
        Path | None, Option("--base-model", help="The base model that the set-up offers.")
    ] = None,
    port: Annotated[
        int, Option("--port", min=0, max=65535, help="If it is taken, any free one is used.")
    ] = 8750,
    browser: Annotated[bool, Option("--open/--no-open", help="Open the page in a browser.")] = True,
) -> None:
    """Start the app for this PC, or open the one that runs. The first time, it leads through the set-up."""
    from entrep.web.clinic.desktop import run_desktop_app

    # A file that an import skips belongs in that import's report, not in the exit status.
    Context().run(run_desktop_app, data, base_model, port, browser)
