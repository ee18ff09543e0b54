"""Add frames from memory. With no file to point at, the library keeps copies, as it does of uploads."""

import shutil
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from entrep.core.errors import EntrepError, StorageError, UnreadableFile, first_line
from entrep.core.files import MemoryFile, read_bytes
from entrep.core.records import Skipped
from entrep.data.inventory import Inventory, take_inventory
from entrep.imaging.decode import read_frame
from entrep.imaging.write import png_bytes
from entrep.library.ingest.importer import Added, Importer
from entrep.library.ingest.listing import ImportOptions
from entrep.library.ingest.reports import keep_report, new_import_id
from entrep.library.ingest.sources import list_sources
from entrep.library.session import LibrarySession
from entrep.library.storage.layout import OUTGOING
from entrep.library.storage.work import working


def _stage(frame: MemoryFile, path: Path) -> Inventory:
    try:
        content = png_bytes(read_frame(frame)) if frame.from_pixels else read_bytes(frame)
    except UnreadableFile as error:
        return Inventory(path, path.parent, skipped=[Skipped(path, error.cause)])
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
    except OSError as error:
        raise StorageError(f"{path.parent}: {first_line(error)}") from error
    return take_inventory(path)


def add_from_memory(
    session: LibrarySession, paths: Sequence[Path], options: ImportOptions, restore: bool
) -> Added:
    frames = [path for path in paths if isinstance(path, MemoryFile)]
    if len(frames) < len(paths):
        raise EntrepError(
            "A library copies frames in memory, and only points at files. Add them in two calls."
        )
    store, key = session.store, new_import_id()
    # What a kill leaves in this folder is swept up. A server that starts would empty one in `incoming`.
    folder = store.folder / OUTGOING / key
    staged = {folder / f"image{n}{'.png' * frame.from_pixels}": frame for n, frame in enumerate(frames)}
    with working(store):
        try:
            inventories = [_stage(frame, path) for path, frame in staged.items()]
            listing = list_sources(inventories, session.regions(), options, uploaded=True)
            added = (importer := Importer(session, listing, copy=True, restore=restore)).run()
        finally:
            shutil.rmtree(folder, ignore_errors=True)
    keep_report(store, key, importer, root=folder)
    for lines in (added.skipped, added.report.unread, added.report.notes):
        lines[:] = [replace(line, path=Path(staged[line.path])) for line in lines]
    return added
