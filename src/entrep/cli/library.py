"""`entrep library`: look after a library."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

import entrep
from entrep.cli import options
from entrep.cli.output import SYNTHETIC, print_json, print_result, print_table
from entrep.core.errors import EntrepError
from entrep.core.progress import note, printable

app = typer.Typer(no_args_is_help=True, help="Check, back up, rebuild, teach, export or prune a library.")


@app.command()
def check(
    library: options.LibraryFolder,
    clean: Annotated[bool, Option("--clean", help="Delete leftovers, and rewrite the database.")] = False,
    json: options.Json = False,
) -> None:
    """Check the database, the model, every vector and every file, and mark the originals that are missing."""
    with entrep.Library.open(library) as opened:
        checked = opened.check(clean=clean)
    if json:
        print_json(checked)
    else:
        print(f"Frames: {checked.frames}. With a missing original: {checked.missing}.")
        print(*map(printable, [*checked.notes, *(checked.problems or ["The library is sound."])]), sep="\n")
    if checked.damaged:
        raise EntrepError(f"{library}: is damaged. Run `entrep library rebuild`, or restore a backup.")
    if checked.leftovers and not clean:
        raise EntrepError(f"{library}: holds leftovers. Run `entrep library check --clean`.")
    if checked.problems:
        raise EntrepError(f"{library}: {checked.problems[0]}")


@app.command()
def backup(
    library: options.LibraryFolder,
    out: Annotated[Path | None, Argument(metavar="OUT", help="A new folder for the copy.")] = None,
    out_option: Annotated[Path | None, Option("--out", help="The same as OUT.")] = None,
) -> None:
    """Copy a library, also while it is in use. The copy is itself a library."""
    if not (target := out or out_option) or (out and out_option):
        raise EntrepError("Name one new folder for the copy.")
    with entrep.Library.open(library) as opened:
        copy = opened.backup(target)
    print(f"Copied to {printable(copy)}. Originals outside the library are not part of the copy.")


@app.command()
def rebuild(
    library: options.LibraryFolder,
    model: Annotated[Path | None, Option("--model", help="Change to this model.")] = None,
    json: options.Json = False,
) -> None:
    """Encode every frame again. Every label stays."""
    with entrep.Library.open(library) as opened:
        rebuilt = opened.rebuild(model)
    if count := rebuilt.from_thumbnails:
        note(f"Frames read from their thumbnails, since the originals are missing: {count}.")
        note("When the originals are back, `entrep library check` encodes them again.")
    if rebuilt.lesson_lost:
        note("The new model has not learnt from the library's labels yet. Run `entrep library learn`.")
    print_result(json, rebuilt, f"Frames rebuilt: {rebuilt.frames}")


@app.command()
def remove(
    library: options.LibraryFolder,
    patient: Annotated[str | None, Option("--patient", help="Remove their frames and reports.")] = None,
    frames: Annotated[list[int] | None, Option("--frame", help="Remove this frame, by its number.")] = None,
    json: options.Json = False,
) -> None:
    """Remove a patient or frames for good, with their vectors and thumbnails. Your own files stay."""
    from entrep.library.service import LibraryService, UnfinishedRemoval

    if (patient is None) == (not frames):
        raise EntrepError("Give either --patient or --frame.")
    with LibraryService.open(library) as opened:
        try:
            removed = opened.remove(frames or ()) if patient is None else opened.remove_patient(patient)
        except UnfinishedRemoval as error:
            if json:
                print_json(error.body())
            raise
    print_result(json, removed.body(), f"Frames removed: {removed}")


@app.command()
def heading(
    library: options.LibraryFolder,
    lines: Annotated[
        list[str] | None, Argument(metavar="[LINE]...", help="The clinic's name, and more.")
    ] = None,
) -> None:
    """Set the lines at the top of each report, or without any show them."""
    with entrep.Library.open(library) as opened:
        if lines:
            opened.heading = "\n".join(lines)
        print(opened.heading or "No heading is set.")


@app.command()
def learn(
    library: options.LibraryFolder,
    accept: Annotated[bool, Option("--accept", help="Also switch to the new heads.")] = False,
    json: options.Json = False,
) -> None:
    """Refit the heads on the library's labels, and show before and after on held-out groups."""
    with entrep.Library.open(library) as opened:
        lesson = opened.learn()
        if accept:
            opened.accept(lesson.id)
    if json:
        print_json(lesson)
        return
    print(f"Learnt from {lesson.frames} frames in {lesson.groups} groups.", *[SYNTHETIC] * lesson.synthetic)
    if lesson.comparisons:
        print_table(("task", "frames", "before", "after"), [*map(vars, lesson.comparisons)])
    print("Before and after count right answers." if lesson.comparisons else "Too few to hold any out.")
    print("The library now uses the new heads." if accept else "Nothing has changed. --accept switches.")


@app.command()
def save_model(library: options.LibraryFolder, out: options.ModelOut) -> None:
    """Write its model, with what that has learnt here, as a model folder for another PC."""
    with entrep.Library.open(library) as opened:
        print(f"Wrote the model to {printable(opened.save_model(out))}.")


@app.command()
@options.with_filters
def export(
    library: options.LibraryFolder,
    out: Annotated[Path, Option("--out", help="A .zip for an ENTRep dataset, or a .csv or .xlsx table.")],
    frames: Annotated[list[int] | None, Option("--frame", help="Only this frame, by its number.")] = None,
    only_cropped: Annotated[
        bool, Option("--only-cropped", help="Leave out frames with no field of view, which may hold text.")
    ] = False,
    json: options.Json = False,
    **filters: str | None,
) -> None:
    """Export frames without what identifies their patients."""
    if out.exists():
        raise EntrepError(f"{out}: exists. Choose another name.")
    with entrep.Library.open(library) as opened:
        matching = opened.frames(**filters)
        exported = opened.export(set(frames or matching) & set(matching), out, only_cropped=only_cropped)
    note(exported.notice)
    for uncropped in exported.may_hold_text:
        note(f"Frame {uncropped.frame} ({uncropped.name}) may hold text: no field of view was found.")
    if exported.may_hold_text:
        note("Look at these frames, or leave them out with --only-cropped.")
    print_result(json, exported, f"Frames exported: {exported.frames}")
