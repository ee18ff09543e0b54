from pathlib import Path
from typing import Annotated

from typer import Argument

import entrep
from entrep.cli import options
from entrep.cli.output import Output


def run(
    library: options.LibraryFolder,
    file: Annotated[Path, Argument(metavar="FILE", help="The frame to look for.")],
    k: options.Count = 10,
    json: options.Json = False,
    csv: options.Csv = False,
    sheet: options.Sheet = None,
) -> None:
    """Find the frames most like one frame."""
    output = Output(json, csv, sheet)
    with entrep.Library.open(library) as opened:
        output.hits(f"Frames like {file.name}", opened.similar(file, k), file)
