from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import entrep
from entrep.cli import options
from entrep.cli.output import Output


@options.with_filters
def run(
    library: options.LibraryFolder,
    file: Annotated[Path, Argument(metavar="FILE", help="The frame to look for.")],
    k: options.Count = 10,
    other_patients: Annotated[
        bool, Option("--other-patients", help="Like cases, one a patient, instead of the same view.")
    ] = False,
    json: options.Json = False,
    csv: options.Csv = False,
    sheet: options.Sheet = None,
    **filters: str | None,
) -> None:
    """Find the frames most like one frame."""
    output = Output(json, csv, sheet)
    with entrep.Library.open(library) as opened:
        hits = opened.similar(file, k, other_patients=other_patients, **filters)
    output.hits(f"Frames like {file.name}", hits, file)
