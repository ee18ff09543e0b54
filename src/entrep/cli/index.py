from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import entrep
from entrep.cli import options
from entrep.cli.output import print_json
from entrep.core.files import find_frames


def run(
    folders: Annotated[list[Path], Argument(metavar="FOLDER...", help="Folders, zips or single frames.")],
    library: Annotated[Path, Option("--library", help="The library to create or add to.")],
    model: Annotated[Path | None, Option("--model", help="The model. Only a new library needs it.")] = None,
    json: options.Json = False,
) -> None:
    """Add frames to a searchable library."""
    frames = find_frames(folders)  # First, so that a mistyped folder leaves no empty library behind.
    with entrep.Library.open(library, model=model) as opened:
        result, total = opened.add(frames), len(opened)
    if json:
        print_json(vars(result) | {"frames": total})
    else:
        print(f"Added {result.added}, already there {result.known}, skipped {len(result.skipped)}.")
        print(f"Frames in the library: {total}")
