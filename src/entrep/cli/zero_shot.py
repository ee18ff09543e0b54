from typing import Annotated

from typer import Option

import entrep
from entrep.cli import options
from entrep.cli.output import print_result
from entrep.core.progress import printable


def run(
    out: options.ModelOut,
    encoder: Annotated[
        str | None, Option("--encoder", help="SigLIP 2 weights: a hub name or a folder.")
    ] = None,
    labels: options.Labels = None,
    json: options.Json = False,
) -> None:
    """Build a model from SigLIP 2 and a label set's prompts, with no frames."""
    model = entrep.zero_shot(out, encoder=encoder, labels=labels)
    print_result(json, {"model": out, "fingerprint": model.fingerprint}, f"Built {printable(out)}.")
