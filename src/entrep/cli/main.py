"""The `entrep` command. A command imports what it needs when it runs, so starting is quick."""

import io
import signal
import sys
from typing import Annotated

import typer

import entrep
from entrep.cli import (
    account,
    adapt,
    challenge,
    classify,
    describe,
    distill,
    embed,
    evaluate,
    explain,
    federate,
    index,
    inspect,
    library,
    phantoms,
    score,
    search,
    serve,
    similar,
    split,
    submit,
    train,
    zero_shot,
)
from entrep.core.errors import EntrepError, first_line
from entrep.core.progress import collecting_skipped, note

FAILED, SKIPPED_SOME = 1, 3

app = typer.Typer(
    add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None
)
for _module in (
    inspect,
    split,
    train,
    adapt,
    distill,
    zero_shot,
    classify,
    explain,
    index,
    similar,
    search,
    describe,
    serve,
    embed,
    submit,
    score,
    evaluate,
    phantoms,
):
    app.command(_module.__name__.rpartition(".")[2].replace("_", "-"))(_module.run)
app.add_typer(library.app, name="library")
app.add_typer(account.app, name="account")
app.add_typer(federate.app, name="federate")
app.add_typer(challenge.app, name="challenge")


def _show_version(asked: bool) -> None:
    if asked:
        print(f"entrep {entrep.__version__}")
        raise typer.Exit


@app.callback()
def _entrep(
    _version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Classify and search ENT endoscopy frames. For research and case review; it does not diagnose."""


def run(arguments: list[str] | None = None) -> int:
    """Run one command and return its exit status."""
    with collecting_skipped() as skipped:
        try:
            app(arguments, prog_name="entrep")
        except SystemExit as stop:
            if stop.code:
                return int(stop.code)
        except EntrepError as error:
            note(f"error: {error}")
            return FAILED
        except OSError as error:
            note(f"error: {f'{error.filename}: ' if error.filename else ''}{first_line(error)}")
            return FAILED
    if skipped:
        note(f"Done, but {len(skipped)} {'file was' if len(skipped) == 1 else 'files were'} skipped.")
    return SKIPPED_SOME if skipped else 0


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # A pipe on Windows would not take Vietnamese otherwise.
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    # A service manager stops a process with SIGTERM, which should end it as cleanly as Ctrl+C does.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    sys.exit(run())
