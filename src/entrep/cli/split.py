from pathlib import Path
from typing import Annotated

from typer import Option

import entrep
from entrep.cli import options
from entrep.cli.output import Output


def run(
    data: options.Data,
    out: Annotated[Path, Option("--out", help="A new folder for train/, public/ and private/.")],
    shares: options.Shares = (50, 25, 25),
    labels: options.Labels = None,
    seed: options.Seed = 0,
    json: options.Json = False,
) -> None:
    """Copy a dataset into stratified, grouped splits."""
    from entrep.data.write import write_splits

    parts = write_splits(entrep.read_dataset(data, labels=labels), out, shares, seed)
    rows = [{"split": name, "frames": len(part), "path": out / name} for name, part in parts.items()]
    Output(json).show({"splits": rows}, ("split", "frames", "path"), rows)
