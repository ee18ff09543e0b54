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
    detailed: Annotated[
        bool, Option("--detailed", help="Up to three graded findings a frame, with varied descriptions.")
    ] = False,
) -> None:
    """Draw a labelled dataset of synthetic frames."""
    from entrep.data.phantoms.dataset import write_phantoms
    from entrep.data.phantoms.detailed import detailed_cases
    from entrep.data.phantoms.frames import cases

    chosen = detailed_cases(per_class, seed) if detailed else cases(per_class, seed)
    print(f"Drew {write_phantoms(out, chosen)} synthetic frames in {printable(out)}.")
