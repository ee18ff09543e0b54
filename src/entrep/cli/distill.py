from pathlib import Path
from typing import Annotated

from typer import Option

import entrep
from entrep.cli import options
from entrep.core.progress import printable


def run(
    model: options.ModelFolder,
    data: options.Data,
    out: Annotated[Path, Option("--out", help="The student's model folder.")],
    unlabelled: Annotated[
        list[Path] | None, Option("--unlabelled", help="More frames to learn from.")
    ] = None,
    encoder: options.Encoder = None,
    epochs: Annotated[int, Option("--epochs", min=1, help="Passes over the frames.")] = 20,
    split: options.Split = None,
    seed: options.Seed = 0,
) -> None:
    """Teach a small, quick model from a trained one."""
    entrep.distill(
        model, data, out, unlabelled=unlabelled or (), encoder=encoder, epochs=epochs, split=split, seed=seed
    )
    print(f"Wrote the student to {printable(out)}. Compare it with its teacher by `entrep evaluate`.")
