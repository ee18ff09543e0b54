from pathlib import Path
from typing import Annotated

from typer import Option

import entrep
from entrep.cli import options
from entrep.cli.output import print_result
from entrep.core.progress import printable


def run(
    model: options.ModelFolder,
    data: options.Data,
    out: Annotated[Path, Option("--out", help="The folder for the zip files.")] = Path("submission"),
    top: Annotated[int, Option("--top", min=1, help="Above 1, write ranked lists of this length.")] = 1,
    trec: Annotated[bool, Option("--trec", help="Also write i2i.run and t2i.run in TREC's format.")] = False,
    split: options.Split = None,
    labels: options.Labels = None,
    json: options.Json = False,
) -> None:
    """Write the challenge's three submission files."""
    written = entrep.submit(model, data, out=out, top=top, trec=trec, split=split, labels=labels)
    print_result(json, {"files": written, "skipped": written.skipped}, "\n".join(map(printable, written)))
