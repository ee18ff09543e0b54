from typing import Annotated

from typer import Argument

import entrep
from entrep.cli import options
from entrep.cli.output import Output


@options.with_filters
def run(
    library: options.LibraryFolder,
    words: Annotated[
        list[str], Argument(metavar="WORDS", help="What to look for, in English or Vietnamese.")
    ],
    k: options.Count = 10,
    json: options.Json = False,
    csv: options.Csv = False,
    sheet: options.Sheet = None,
    **filters: str | None,
) -> None:
    """Find frames from words, in English or Vietnamese."""
    output, query = Output(json, csv, sheet), " ".join(words)
    with entrep.Library.open(library) as opened:
        hits = opened.search(query, k, **filters)
    output.hits(query, hits)
