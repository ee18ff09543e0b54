"""List what is to be added: the files in folders and zips, each with what is said about it."""

from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import takewhile
from pathlib import Path

from entrep.core.errors import EntrepError, UnreadableFile
from entrep.core.files import FRAME_SUFFIXES, is_zip, list_folders
from entrep.core.names import normalize_text
from entrep.core.progress import report_skipped
from entrep.core.records import Skipped
from entrep.data.annotations import TABLE_SUFFIXES
from entrep.data.locate import FrameIndex
from entrep.imaging.media import KINDS, is_media
from entrep.library.ingest.listing import FileNames, Folder, Listing
from entrep.library.ingest.records import Line, folder_facts, join, read_lines
from entrep.library.regions import RegionNames
from entrep.library.storage.layout import DATABASE
from entrep.library.storage.store import Facts

_UNREAD = {
    **dict.fromkeys((".xls", ".ods", ".numbers"), "a table that entrep cannot read. Save it as XLSX or CSV."),
    **dict.fromkeys((".rar", ".7z"), "packed in a way that entrep cannot read. Unpack it first."),
    **dict.fromkeys((".heic", ".heif"), "a HEIC picture. Save it as JPEG or PNG."),
}


@dataclass
class SourceFiles:
    """The files under one source. `root` is where its folders begin."""

    root: Path
    media: dict[Path, FileNames] = field(default_factory=dict)
    tables: list[Path] = field(default_factory=list)
    skipped: list[Skipped] = field(default_factory=list)
    only_named: bool = False

    def files(self, folders: Iterable[Path] | None = None) -> Iterator[Path]:
        for folder in self.media if folders is None else folders:
            yield from (folder / name for name in self.media[folder])


def _sort_other(file: Path, source_files: SourceFiles) -> bool:
    """Return whether it is a video or a DICOM file."""
    suffix = file.suffix.lower()
    if suffix in TABLE_SUFFIXES:
        source_files.tables.append(file)
    elif suffix in _UNREAD:
        source_files.skipped.append(Skipped(file, _UNREAD[suffix]))
    elif suffix == ".zip":
        try:
            if not is_zip(file):
                raise UnreadableFile(file, "a zip inside a zip. Unpack the outer one first.")
            _sort(list_folders(file) or (), source_files)
        except UnreadableFile as error:
            source_files.skipped.append(Skipped(file, error.cause))
    else:
        return is_media(file)
    return False


def _sort(folders: Iterable[tuple[Path, list[str]]], source_files: SourceFiles) -> None:
    """A library that lies in the folder is not itself a source."""
    library, frame_suffixes = None, tuple(FRAME_SUFFIXES)
    for folder, names in folders:
        if library and folder.is_relative_to(library):
            continue
        if DATABASE in names:
            library = folder
        elif media := [
            name
            for name in sorted(names)
            if name.lower().endswith(frame_suffixes) or _sort_other(folder / name, source_files)
        ]:
            source_files.media[folder] = FileNames(media)


def scan_source(source: Path) -> SourceFiles:
    """A file that is named is taken whatever its suffix. A table brings the files that it names."""
    folders = list_folders(source)
    if folders is None and source.suffix.lower() not in TABLE_SUFFIXES:
        return SourceFiles(source.parent, {source.parent: FileNames([source.name])})
    source_files = SourceFiles(source if folders is not None else source.parent, only_named=folders is None)
    _sort(list_folders(source_files.root) or () if folders is None else folders, source_files)
    if source_files.only_named:
        source_files.tables, source_files.skipped = [source], []
    return source_files


def check_not_empty(source: Path, source_files: SourceFiles) -> None:
    if not (source_files.media or source_files.tables or source_files.skipped):
        raise EntrepError(f"{source}: holds no {KINDS}")


def _finder(source_files: SourceFiles) -> Callable[[Line, Path], Path | None]:
    """A table speaks of the files below its own folder, or below the nearest one above that has any.

    Otherwise one visit's table could describe another visit's `image01.png`.
    """
    ordered = sorted(source_files.media)

    @lru_cache(maxsize=8)
    def indexes(folder: Path) -> list[FrameIndex]:
        below = [*takewhile(lambda own: own.is_relative_to(folder), ordered[bisect_left(ordered, folder) :])]
        if not below and folder != source_files.root:
            return indexes(folder.parent)
        zipped = [any(p.lower().endswith(".zip") for p in own.parts[len(folder.parts) :]) for own in below]
        return [
            FrameIndex(source_files.files(f for f, z in zip(below, zipped, strict=True) if z == own))
            for own in (False, True)
        ]

    def file_of(line: Line, table: Path) -> Path | None:
        files = (index.find(line.name, table, line.split) for index in indexes(table.parent))
        return next((file for file in files if file.name in source_files.media.get(file.parent, ())), None)

    return file_of


def table_fault(table: Path, faults: Sequence[str]) -> Skipped:
    more = f" (and {len(faults) - 1} more)" if faults[1:] else ""
    return Skipped(table, faults[0].removeprefix(str(table)).lstrip(",: ") + more)


def _read_tables(
    source_files: SourceFiles, regions: RegionNames, listing: Listing
) -> dict[Path, dict[str, Facts]]:
    """Return what the tables say, by folder and file name."""
    said: dict[Path, dict[str, Facts]] = {}
    file_of = _finder(source_files)
    for table in source_files.tables:
        faults: list[str] = []
        try:
            lines = read_lines(table, regions, source_files.only_named, faults)
        except EntrepError as error:
            lines, faults = [], [str(error)]
        for line in lines:
            try:
                if file := file_of(line, table):
                    join(said.setdefault(file.parent, {}).setdefault(file.name, {}), line, faults)
                elif source_files.only_named or not source_files.media:
                    listing.loose.append((table, line))
                else:
                    faults.append(f'{line.where}: there is no file "{line.name}"')
            except EntrepError as error:
                faults.append(str(error))
        if faults:
            listing.skipped.append(table_fault(table, faults))
    return said


def _add(
    source_files: SourceFiles,
    regions: RegionNames,
    patient: str | None,
    patient_folders: bool,
    listing: Listing,
) -> None:
    said, place, depth = (
        _read_tables(source_files, regions, listing),
        source_files.root.resolve(),
        len(source_files.root.parts),
    )
    media = (
        {folder: FileNames(own) for folder, own in said.items()}
        if source_files.only_named
        else source_files.media
    )
    # Folders that hold everything, as zips and dropped folders have, name no patient.
    levels = zip(*(folder.parts[depth:] for folder in media), strict=False)
    shared = [*(len(set(level)) == 1 for level in levels), False].index(False)
    if patient_folders and not any(folder.parts[depth + shared :] for folder in media):
        shared = max(shared - 1, 0)
    for path in sorted(media):
        parts = path.parts[depth:]
        outer = folder_facts([place.name, *parts[:shared]], regions, False)
        outer.pop("group", None)
        folder = listing.folders.setdefault(path, Folder(place.joinpath(*parts), {}, patient))
        folder.facts |= outer | folder_facts(parts[shared:], regions, patient_folders)
        folder.names.add(media[path])
        folder.tabled |= said.get(path, {})


def list_sources(
    sources: Iterable[tuple[Path, SourceFiles]],
    regions: RegionNames,
    patient: str | None,
    patient_folders: bool,
) -> Listing:
    """A table or a cell that cannot be read is reported, and its files are still taken."""
    listing = Listing()
    for source, source_files in sources:
        listing.skipped += source_files.skipped
        listing.roots.append(source_files.root.resolve() / source.relative_to(source_files.root))
        _add(source_files, regions, patient, patient_folders, listing)
    for skipped in listing.skipped:
        report_skipped(skipped)
    return listing


def listing_of(
    sources: Sequence[Path], regions: RegionNames, patient: str | None, patient_folders: bool
) -> Listing:
    """A source that is missing or holds nothing is an error."""
    source_files = [(source, scan_source(source)) for source in sources]
    for source, own in source_files:
        check_not_empty(source, own)
    return list_sources(source_files, regions, normalize_text(patient or ""), patient_folders)


def check_sources(sources: Iterable[Path], may_be_empty: bool) -> None:
    for source in sources:
        source_files = scan_source(source)
        if not may_be_empty:
            check_not_empty(source, source_files)
