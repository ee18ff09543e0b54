from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from entrep.cli import options
from entrep.cli.output import note_report, print_json, print_table
from entrep.core.atomic import check_replaceable
from entrep.core.errors import EntrepError
from entrep.core.progress import note, printable

if TYPE_CHECKING:
    from entrep.library.service import Added, Preview


def _show(result: "Added", total: int, json: bool) -> None:
    if json:
        print_json(vars(result) | {"frames": total})
        return
    note_report(result.report, result.report.notes)
    print(f"Added {result.added}, already there {result.known}, skipped {len(result.skipped)}.")
    if result.described:
        print(f"Files in the library that the table described: {result.described}")
    if result.removed:
        print(f"Left out, since they were removed earlier: {result.removed}. --restore takes them back.")
    if result.unlike_training:
        print("These frames are unlike those that the model knows. Reviewing some in the app will help it.")
    print(f"Frames in the library: {total}", flush=True)


def _show_preview(preview: "Preview", json: bool) -> None:
    if json:
        print_json(preview)
        return
    for line in preview.notes:
        note(f"{line.path}: {line.cause}")
    rows = [vars(patient) | {"new": "yes" if patient.new else "no"} for patient in preview.patients]
    if rows:
        print_table(("patient", "files", "new", "example"), rows)
    print(f"New patients: {sum(patient.new for patient in preview.patients)}")
    print(f"Files that name no patient: {preview.without_patient}")
    for level, names in preview.levels.items():
        print(printable(f"--patient-level {level} takes folders such as: {', '.join(names)}"))
    print("Nothing was imported.")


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
    date: Annotated[str | None, Option("--date", help="The day for files that give none.")] = None,
    patient_folders: options.PatientFolders = False,
    patient_level: options.PatientLevel = None,
    column: options.Columns = None,
    preview: Annotated[
        bool, Option("--preview", help="Show who would be created, and import nothing.")
    ] = False,
    restore: Annotated[bool, Option("--restore", help="Also take files that were removed earlier.")] = False,
    ray: options.Ray = None,
    shards: options.Shards = None,
    json: options.Json = False,
) -> None:
    """Add frames, videos and DICOM files to a searchable library."""
    from entrep.distributed import jobs
    from entrep.library.service import ImportOptions, LibraryService, check_sources, is_library

    if (watch and (patient or date or restore or ray)) or (shards and not ray):
        raise EntrepError(
            "--watch does not go with --patient, --date, --restore or --ray. --shards needs --ray."
        )
    if preview and (watch or ray):
        raise EntrepError("--preview does not go with --watch or --ray.")
    chosen = ImportOptions(patient, patient_folders, patient_level, options.column_mapping(column), date)
    if ray:
        jobs.require_ray()
    check_replaceable(library, is_library)
    if watch or not is_library(library):
        check_sources(folders, watch)  # First, so that a mistyped folder leaves no empty library behind.
    if model is None and not is_library(library):
        from entrep.training.zero_shot import cached_zero_shot

        model = cached_zero_shot()
    if preview:
        with TemporaryDirectory() as scratch:  # A preview creates no library.
            place = library if is_library(library) else Path(scratch)
            with LibraryService.open(place, model=model) as opened:
                _show_preview(opened.preview(folders, chosen), json)
        return
    with LibraryService.open(library, model=model) as opened:
        if watch:
            note("Watching. Press Ctrl+C to stop.")
            with suppress(KeyboardInterrupt):
                opened.watch(folders, chosen, lambda added: _show(added, len(opened), json))
            return
        importer = opened.importer(folders, chosen, restore)
        added = jobs.index(opened, importer, ray, shards) if ray else importer.run()
        opened.keep_report(importer)
        _show(added, len(opened), json)
