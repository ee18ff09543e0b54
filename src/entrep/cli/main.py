"""The `entrep` command. A command imports what it needs when it runs, so starting is quick."""

import io
import signal
import sys
from importlib import import_module
from typing import Annotated

import typer

import entrep
from entrep.core.errors import EntrepError, first_line
from entrep.core.progress import collecting_skipped, note

FAILED, SKIPPED_SOME = 1, 3
# Each is a module of this package. `--help` lists them in this order.
_MODEL_COMMANDS = "inspect", "split", "train", "adapt", "distill", "base_model", "zero_shot"
_DAILY_COMMANDS = "app", "classify", "explain", "index", "similar", "search", "describe", "report", "serve"
_OTHER_COMMANDS = "embed", "submit", "score", "evaluate", "cross_validate", "compare", "phantoms"
_COMMAND_GROUPS = "library", "account", "federate", "challenge"

app = typer.Typer(
    add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None
)
for _name in (*_DAILY_COMMANDS, *_MODEL_COMMANDS, *_OTHER_COMMANDS):
    app.command(_name.replace("_", "-"))(import_module(f"entrep.cli.{_name}").run)
for _name in _COMMAND_GROUPS:
    app.add_typer(import_module(f"entrep.cli.{_name}").app, name=_name)


def _show_version(requested: bool) -> None:
    if requested:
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
