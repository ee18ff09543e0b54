from pathlib import Path
from typing import Annotated

from typer import Option

import entrep
from entrep.cli import options
from entrep.cli.output import Output


def run(
    model: options.ModelFolder,
    data: options.Data,
    split: options.Split = None,
    labels: options.Labels = None,
    report: options.Report = None,
    outcomes: Annotated[
        Path | None,
        Option("--outcomes", help="Also write each frame's answer and each query's rank, as CSV."),
    ] = None,
    json: options.Json = False,
    csv: options.Csv = False,
) -> None:
    """Score a model's full rankings on labelled frames."""
    output = Output(json, csv)
    output.scores(entrep.evaluate(model, data, split=split, labels=labels, report=report, outcomes=outcomes))
