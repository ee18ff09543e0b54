from pathlib import Path
from typing import Annotated

from typer import Option

import entrep
from entrep.cli import options
from entrep.cli.output import print_json
from entrep.core.progress import printable


def run(
    out: Annotated[Path, Option("--out", help="The model folder to write.")],
    encoder: Annotated[
        str | None, Option("--encoder", help="SigLIP 2 weights: a hub name or a folder.")
    ] = None,
    labels: options.Labels = None,
    json: options.Json = False,
) -> None:
    """Build a model from SigLIP 2 and a label set's prompts, with no frames."""
    model = entrep.zero_shot(out, encoder=encoder, labels=labels)
    if json:
        print_json({"model": out, "fingerprint": model.fingerprint})
    else:
        print(f"Built {printable(out)}.")
