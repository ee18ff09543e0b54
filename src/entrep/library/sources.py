"""List what is to be added: the files in folders and zips, each with what is said about it."""

import os
from bisect import bisect_left
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from entrep.core.errors import EntrepError, UnreadableFile
from entrep.core.files import is_zip, list_files
from entrep.core.names import tidy
from entrep.core.progress import report_skipped
from entrep.core.records import Skipped
from entrep.data.annotations import TABLE_SUFFIXES
from entrep.data.locate import FrameIndex
from entrep.imaging.media import KINDS, is_media
from entrep.library.records import Line, folder_facts, join, name_facts, read_lines
from entrep.library.regions import Regions
from entrep.library.store import DATABASE, NAME, TABLE, Facts

_UNREAD = {
    **dict.fromkeys((".xls", ".ods", ".numbers"), "a table that entrep cannot read. Save it as XLSX or CSV."),
    **dict.fromkeys((".rar", ".7z"), "packed in a way that entrep cannot read. Unpack it first."),
    **dict.fromkeys((".heic", ".heif"), "a HEIC picture. Save it as JPEG or PNG."),
}


@dataclass
class Found:
    """The files under one source. `root` is where its folders begin."""

    root: Path
    media: list[Path] = field(default_factory=list)
    tables: list[Path] = field(default_factory=list)
    skipped: list[Skipped] = field(default_factory=list)
    only_named: bool = False


@dataclass
class Listing:
    """`files` maps each file as the user would name it to its absolute place and its facts by source.

    `roots` were listed whole. `loose` lines are for files that the library may hold already.
    """

    files: dict[Path, tuple[Path, dict[str, Facts]]] = field(default_factory=dict)
    roots: list[Path] = field(default_factory=list)
    loose: list[tuple[Path, Line]] = field(default_factory=list)
    skipped: list[Skipped] = field(default_factory=list)


def _sort(files: Iterable[Path], found: Found) -> None:
    for file in files:
        suffix = file.suffix.lower()
        if suffix in TABLE_SUFFIXES:
            found.tables.append(file)
        elif suffix in _UNREAD:
            found.skipped.append(Skipped(file, _UNREAD[suffix]))
        elif suffix == ".zip":
            try:
                if not is_zip(file):
                    raise UnreadableFile(file, "a zip inside a zip. Unpack the outer one first.")
                _sort(list_files(file) or (), found)
            except UnreadableFile as error:
                found.skipped.append(Skipped(file, error.cause))
        elif is_media(file):
            found.media.append(file)


def _without_libraries(files: list[Path]) -> list[Path]:
    """A library that lies in the folder is not itself a source."""
    libraries = tuple(f"{file.parent / '_'}"[:-1] for file in files if file.name == DATABASE)
    return [file for file in files if not str(file).startswith(libraries)]


def find(source: Path) -> Found:
    """A file that is named is taken whatever its suffix. A table brings the files that it names."""
    files = list_files(source)
    if files is None and source.suffix.lower() not in TABLE_SUFFIXES:
        return Found(source.parent, [source])
    found = Found(source if files is not None else source.parent, only_named=files is None)
    _sort(_without_libraries(list_files(found.root) or [] if files is None else files), found)
    if found.only_named:
        found.tables, found.skipped = [source], []
    return found


def check_not_empty(source: Path, found: Found) -> None:
    if not (found.media or found.tables or found.skipped):
        raise EntrepError(f"{source}: holds no {KINDS}")


def _finder(found: Found) -> Callable[[Line, Path], Path | None]:
    """A table speaks of the files below its own folder, or below the nearest one above that has any.

    Otherwise one visit's table could describe another visit's `image01.png`.
    """
    ordered = sorted(found.media, key=str)

    @cache
    def indexes(folder: Path) -> list[FrameIndex]:
        start = str(folder / "_")[:-1]
        end = bisect_left(ordered, start[:-1] + chr(ord(os.sep) + 1), key=str) if start else None
        below = ordered[bisect_left(ordered, start, key=str) : end]
        if not below and folder != found.root:
            return indexes(folder.parent)
        zipped = [f".zip{os.sep}" in str(file)[len(start) :].lower() for file in below]
        return [
            FrameIndex(f for f, z in zip(below, zipped, strict=True) if z == own) for own in (False, True)
        ]

    media = set(ordered)

    def file_of(line: Line, table: Path) -> Path | None:
        files = (index.find(line.name, table, line.split) for index in indexes(table.parent))
        return next((file for file in files if file in media), None)

    return file_of


def table_fault(table: Path, faults: Sequence[str]) -> Skipped:
    more = f" (and {len(faults) - 1} more)" if faults[1:] else ""
    return Skipped(table, faults[0].removeprefix(str(table)).lstrip(",: ") + more)


def _read_tables(found: Found, regions: Regions, listing: Listing) -> dict[Path, Facts]:
    said: dict[Path, Facts] = {}
    file_of = _finder(found)
    for table in found.tables:
        faults: list[str] = []
        try:
            lines = read_lines(table, regions, found.only_named, faults)
        except EntrepError as error:
            lines, faults = [], [str(error)]
        for line in lines:
            try:
                if file := file_of(line, table):
                    join(said.setdefault(file, {}), line, faults)
                elif found.only_named or not found.media:
                    listing.loose.append((table, line))
                else:
                    faults.append(f'{line.where}: there is no file "{line.name}"')
            except EntrepError as error:
                faults.append(str(error))
        if faults:
            listing.skipped.append(table_fault(table, faults))
    return said


def _add(
    found: Found, regions: Regions, patient: str | None, patient_folders: bool, listing: Listing
) -> None:
    said, place, depth = _read_tables(found, regions, listing), found.root.resolve(), len(found.root.parts)
    media = [file for file in found.media if file in said or not found.only_named]
    # Folders that hold everything, as zips and dropped folders have, name no patient.
    levels = zip(*{file.parts[depth:-1] for file in media}, strict=False)
    shared = [*(len(set(level)) == 1 for level in levels), False].index(False)
    if patient_folders and not any(file.parts[depth + shared : -1] for file in media):
        shared = max(shared - 1, 0)

    @cache
    def of_folders(folders: tuple[str, ...]) -> Facts:
        outer = folder_facts([place.name, *folders[:shared]], regions, False)
        outer.pop("group", None)
        return outer | folder_facts(folders[shared:], regions, patient_folders)

    for file in media:
        named = of_folders(file.parts[depth:-1]) | name_facts(file) | ({"group": patient} if patient else {})
        listing.files[file] = place.joinpath(*file.parts[depth:]), {NAME: named, TABLE: said.get(file, {})}


def list_sources(
    sources: Iterable[tuple[Path, Found]], regions: Regions, patient: str | None, patient_folders: bool
) -> Listing:
    """A table or a cell that cannot be read is reported, and its files are still taken."""
    listing = Listing()
    for source, found in sources:
        listing.skipped += found.skipped
        listing.roots.append(found.root.resolve() / source.relative_to(found.root))
        _add(found, regions, patient, patient_folders, listing)
    for skipped in listing.skipped:
        report_skipped(skipped)
    return listing


def listing_of(
    sources: Sequence[Path], regions: Regions, patient: str | None, patient_folders: bool
) -> Listing:
    """A source that is missing or holds nothing is an error."""
    found = [(source, find(source)) for source in sources]
    for source, own in found:
        check_not_empty(source, own)
    return list_sources(found, regions, tidy(patient or ""), patient_folders)
