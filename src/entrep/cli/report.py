from pathlib import Path
from typing import Annotated

from typer import Option

import entrep
from entrep.cli import options
from entrep.cli.output import print_result
from entrep.core.atomic import check_page_path
from entrep.core.errors import EntrepError
from entrep.core.progress import note, printable


def run(
    library: options.LibraryFolder,
    patient: Annotated[str, Option("--patient", help="The patient's ID.")],
    out: Annotated[Path, Option("--out", help="The HTML page to write. It prints on one A4 sheet.")],
    date: Annotated[
        str | None, Option("--date", help="The day, as 2024-01-31. Without it, the latest.")
    ] = None,
    language: Annotated[str, Option("--language", help="en or vi.")] = "en",
    previous: Annotated[
        bool | None, Option("--previous/--no-previous", help="Print the last visit beside this one.")
    ] = None,
    conclusion: Annotated[str | None, Option("--conclusion", help="Store this conclusion first.")] = None,
    author: Annotated[str | None, Option("--author", help="The name on it. --sign needs one.")] = None,
    sign: Annotated[bool, Option("--sign", help="Keep the report as a new signed version.")] = False,
    version: Annotated[int | None, Option("--version", min=1, help="Write this signed version.")] = None,
    json: options.Json = False,
) -> None:
    """Write an examination's report. Nothing that the model only suggests is printed."""
    check_page_path(out)
    if language not in ("en", "vi"):
        raise EntrepError(f"--language {language}: is not a language of reports. Choose en or vi.")
    if sign and not (author or "").strip():
        raise EntrepError("--sign needs --author.")
    if version and conclusion is not None:
        raise EntrepError("A signed version stays as it was, so --version does not go with --conclusion.")
    with entrep.Library.open(library) as opened:
        if conclusion is not None:
            opened.conclude(patient, conclusion, date=date, author=author)
        report = opened.report(
            patient,
            date=date,
            language=language,
            previous=previous,
            sign=sign,
            version=version,
            author=author,
        )
    report.save(out)
    for warning in () if json else report.warnings:
        note(warning)
    what = f"signed version {report.signed.version}" if report.signed else "a draft"
    body = {"path": out, "signed": report.signed, "warnings": report.warnings}
    print_result(json, body, f"Wrote {what} to {printable(out)}.")
