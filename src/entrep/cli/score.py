from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import entrep
from entrep.cli import options
from entrep.cli.output import Output


def run(
    truth: Annotated[
        Path, Argument(metavar="TRUTH", help="A labelled dataset, or one file such as cls.json.")
    ],
    submissions: Annotated[
        list[Path], Argument(metavar="SUBMISSION...", help="Zip, JSON or TREC run files, or their folder.")
    ],
    track: Annotated[
        str | None, Option("--track", help="cls, i2i or t2i, if the file does not tell.")
    ] = None,
    split: options.Split = None,
    labels: options.Labels = None,
    json: options.Json = False,
    csv: options.Csv = False,
) -> None:
    """Score submissions by the challenge's equations."""
    Output(json, csv).scores(entrep.score(truth, submissions, track=track, split=split, labels=labels))
