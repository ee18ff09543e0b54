from pathlib import Path
from typing import Annotated

from typer import Option

import entrep
from entrep.cli import options
from entrep.core.progress import printable


def run(
    files: options.Files,
    out: Annotated[Path, Option("--out", help="A new folder for the adapted weights.")],
    encoder: options.Encoder = None,
    epochs: Annotated[int, Option("--epochs", min=1, help="Passes over the frames.")] = 10,
    seed: options.Seed = 0,
) -> None:
    """Adapt an encoder to unlabelled frames."""
    entrep.adapt(files, out, encoder=encoder, epochs=epochs, seed=seed)
    print(f"Wrote {printable(out)}. Give it to `entrep train` as --encoder.")
