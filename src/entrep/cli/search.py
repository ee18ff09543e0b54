from typing import Annotated

from typer import Argument

import entrep
from entrep.cli import options
from entrep.cli.output import Output


def run(
    library: options.LibraryFolder,
    words: Annotated[
        list[str], Argument(metavar="WORDS", help="What to look for, in English or Vietnamese.")
    ],
    k: options.Count = 10,
    region: options.Region = None,
    type: options.Type = None,
    finding: options.Finding = None,
    device: options.Device = None,
    patient: options.Patient = None,
    since: options.Since = None,
    until: options.Until = None,
    json: options.Json = False,
    csv: options.Csv = False,
    sheet: options.Sheet = None,
) -> None:
    """Find frames from words, in English or Vietnamese."""
    output, query = Output(json, csv, sheet), " ".join(words)
    with entrep.Library.open(library) as opened:
        hits = opened.search(
            query,
            k,
            region=region,
            type=type,
            finding=finding,
            device=device,
            patient=patient,
            since=since,
            until=until,
        )
    output.hits(query, hits)
