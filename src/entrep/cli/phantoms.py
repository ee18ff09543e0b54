from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from entrep.cli import options
from entrep.core.progress import printable


def run(
    out: Annotated[Path, Argument(metavar="OUT", help="A new folder for the dataset.")],
    per_class: Annotated[
        int, Option("--cases", min=1, max=10_000, help="Cases a class; two frames each.")
    ] = 18,
    seed: options.Seed = 0,
) -> None:
    """Draw a labelled dataset of synthetic frames."""
    from entrep.data.phantoms.dataset import write_phantoms
    from entrep.data.phantoms.frames import cases

    print(f"Drew {write_phantoms(out, cases(per_class, seed))} synthetic frames in {printable(out)}.")
