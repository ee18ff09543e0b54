from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from entrep.cli import options
from entrep.cli.output import print_json
from entrep.core.atomic import check_replaceable
from entrep.core.errors import EntrepError
from entrep.core.progress import note

if TYPE_CHECKING:
    from entrep.library.service import Added


def _show(result: "Added", total: int, json: bool) -> None:
    if json:
        print_json(vars(result) | {"frames": total})
        return
    print(f"Added {result.added}, already there {result.known}, skipped {len(result.skipped)}.")
    if result.described:
        print(f"Files in the library that the table described: {result.described}")
    if result.removed:
        print(f"Left out, since they were removed earlier: {result.removed}. --restore takes them back.")
    if result.unlike_training:
        print("These frames are unlike those that the model knows. Reviewing some in the app will help it.")
    print(f"Frames in the library: {total}", flush=True)


def run(
    folders: Annotated[
        list[Path],
        Argument(metavar="FOLDER...", help="Folders, zips, frames, videos, DICOM files or tables."),
    ],
    library: Annotated[Path, Option("--library", help="The library to create or add to.")] = options.LIBRARY,
    model: Annotated[
        Path | None, Option("--model", help="A new library's model. Without it, a zero-shot one.")
    ] = None,
    watch: Annotated[bool, Option("--watch", help="Go on adding what appears, until Ctrl+C.")] = False,
    patient: Annotated[str | None, Option("--patient", help="The ID for files that name no patient.")] = None,
    patient_folders: options.PatientFolders = False,
    restore: Annotated[bool, Option("--restore", help="Also take files that were removed earlier.")] = False,
    ray: options.Ray = None,
    shards: options.Shards = None,
    json: options.Json = False,
) -> None:
    """Add frames, videos and DICOM files to a searchable library."""
    from entrep.distributed import jobs
    from entrep.library.service import LibraryService, check_sources, is_library

    if (watch and (patient or restore or ray)) or (shards and not ray):
        raise EntrepError("--watch does not go with --patient, --restore or --ray, and --shards needs --ray.")
    if ray:
        jobs.require_ray()
    check_replaceable(library, is_library)
    if watch or not is_library(library):
        check_sources(folders, watch)  # First, so that a mistyped folder leaves no empty library behind.
    if model is None and not is_library(library):
        from entrep.training.zero_shot import cached_zero_shot

        model = cached_zero_shot()
    with LibraryService.open(library, model=model) as opened:
        if watch:
            note("Watching. Press Ctrl+C to stop.")
            with suppress(KeyboardInterrupt):
                opened.watch(folders, patient_folders, lambda added: _show(added, len(opened), json))
            return
        importer = opened.importer(folders, patient, patient_folders, restore)
        _show(jobs.index(opened, importer, ray, shards) if ray else importer.run(), len(opened), json)
