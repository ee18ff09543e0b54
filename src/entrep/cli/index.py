from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import entrep
from entrep.cli import options
from entrep.cli.output import print_json
from entrep.core.atomic import check_replaceable
from entrep.core.files import find_frames


def run(
    folders: Annotated[list[Path], Argument(metavar="FOLDER...", help="Folders, zips or single frames.")],
    library: Annotated[Path, Option("--library", help="The library to create or add to.")] = options.LIBRARY,
    model: Annotated[
        Path | None, Option("--model", help="A new library's model. Without it, a zero-shot one.")
    ] = None,
    json: options.Json = False,
) -> None:
    """Add frames to a searchable library."""
    from entrep.library.store import DATABASE

    check_replaceable(library, lambda folder: (folder / DATABASE).is_file())
    if not (library / DATABASE).is_file():
        find_frames(folders)  # First, so that a mistyped folder leaves no empty library behind.
        if model is None:
            from entrep.training.zero_shot import cached_zero_shot

            model = cached_zero_shot()
    with entrep.Library.open(library, model=model) as opened:
        result, total = opened.add(folders), len(opened)
    if json:
        print_json(vars(result) | {"frames": total})
    else:
        print(f"Added {result.added}, already there {result.known}, skipped {len(result.skipped)}.")
        print(f"Frames in the library: {total}")
