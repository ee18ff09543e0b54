import threading
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

import entrep
from entrep.cli import options
from entrep.cli.output import print_json
from entrep.core.atomic import check_replaceable
from entrep.core.errors import EntrepError
from entrep.core.progress import note

if TYPE_CHECKING:
    from entrep.library.ingest import Added


def _open_or_create(library: Path, model: Path | None) -> "entrep.Library":
    from entrep.library.store import DATABASE

    if model is None and not (library / DATABASE).is_file():
        from entrep.training.zero_shot import cached_zero_shot

        check_replaceable(library)
        model = cached_zero_shot()
    return entrep.Library.open(library, model=model)


def _show(result: "Added", total: int, json: bool) -> None:
    if json:
        print_json(vars(result) | {"frames": total})
        return
    print(f"Added {result.added}, already there {result.known}, skipped {len(result.skipped)}.")
    if result.described:
        print(f"Files in the library that the table described: {result.described}")
    if result.removed:
        print(f"Left out, since they were removed earlier: {result.removed}. --restore takes them back.")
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
    from entrep.cluster import jobs
    from entrep.library.library import state_of
    from entrep.library.sources import check_not_empty, find, listing_of
    from entrep.library.store import DATABASE
    from entrep.library.watch import Watch

    if (watch and (patient or restore or ray)) or (shards and not ray):
        raise EntrepError("--watch does not go with --patient, --restore or --ray, and --shards needs --ray.")
    if ray:
        jobs.check_ray_is_there()
    check_replaceable(library, lambda folder: (folder / DATABASE).is_file())
    if watch or not (library / DATABASE).is_file():
        for folder in folders:  # First, so that a mistyped folder leaves no empty library behind.
            found = find(folder)
            if not watch:
                check_not_empty(folder, found)
    with _open_or_create(library, model) as opened:
        if ray:
            listing = listing_of(folders, state_of(opened).regions(), patient, patient_folders)
            _show(jobs.index(state_of(opened), listing, ray, shards, restore), len(opened), json)
            return
        if not watch:
            added = opened.add(folders, patient=patient, patient_folders=patient_folders, restore=restore)
            _show(added, len(opened), json)
            return
        note("Watching. Press Ctrl+C to stop.")
        with suppress(KeyboardInterrupt):
            watcher = Watch(state_of(opened), folders, patient_folders)
            watcher.follow(threading.Event(), lambda added: _show(added, len(opened), json))
