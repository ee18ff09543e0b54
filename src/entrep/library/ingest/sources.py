"""List what is to be added: the files in folders and zips, each with its facts."""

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
from entrep.imaging.formats import KINDS, is_media
from entrep.library.ingest.listing import FileNames, Folder, Listing
from entrep.library.ingest.records import Line, folder_facts, join, read_lines
from entrep.library.regions import RegionNames
from entrep.library.storage.layout import DATABASE
from entrep.library.storage.store import Facts

_UNSUPPORTED = {
    **dict.fromkeys((".xls", ".ods", ".numbers"), "a table that entrep cannot read. Save it as XLSX or CSV."),
    **dict.fromkeys((".rar", ".7z"), "packed in a way that entrep cannot read. Unpack it first."),
    **dict.fromkeys((".heic", ".heif"), "a HEIC picture. Save it as JPEG or PNG."),
}


@dataclass
class SourceFiles:
    """The files under one source. `root` is where its folders begin."""

    source: Path
    root: Path
    media: dict[Path, FileNames] = field(default_factory=dict)
    tables: list[Path] = field(default_factory=list)
    skipped: list[Skipped] = field(default_factory=list)
    only_named: bool = False

    def files(self, folders: Iterable[Path] | None = None) -> Iterator[Path]:
        for folder in self.media if folders is None else folders:
            yield from (folder / name for name in self.media[folder])


def _collect(file: Path, scan: SourceFiles) -> bool:
    """Note a table, a zip or an unsupported file. Return whether it is instead a video or a DICOM file."""
    suffix = file.suffix.lower()
    if suffix in TABLE_SUFFIXES:
        scan.tables.append(file)
    elif suffix in _UNSUPPORTED:
        scan.skipped.append(Skipped(file, _UNSUPPORTED[suffix]))
    elif suffix == ".zip":
        try:
            if not is_zip(file):
                raise UnreadableFile(file, "a zip inside a zip. Unpack the outer one first.")
            _walk(list_folders(file) or (), scan)
        except UnreadableFile as error:
            scan.skipped.append(Skipped(file, error.cause))
    else:
        return is_media(file)
    return False


def _walk(folders: Iterable[tuple[Path, list[str]]], scan: SourceFiles) -> None:
    """A library that lies in the folder is not itself a source."""
    library, stills = None, tuple(FRAME_SUFFIXES)
    for folder, names in folders:
        if library and folder.is_relative_to(library):
            continue
        if DATABASE in names:
            library = folder
        elif media := [n for n in sorted(names) if n.lower().endswith(stills) or _collect(folder / n, scan)]:
            scan.media[folder] = FileNames(media)


def scan_source(source: Path) -> SourceFiles:
    """A file that is named is taken whatever its suffix. A table brings the files that it names."""
    folders = list_folders(source)
    if folders is None and source.suffix.lower() not in TABLE_SUFFIXES:
        return SourceFiles(source, source.parent, {source.parent: FileNames([source.name])})
    scan = SourceFiles(source, source.parent if folders is None else source, only_named=folders is None)
    _walk(list_folders(scan.root) or () if folders is None else folders, scan)
    if scan.only_named:
        scan.tables, scan.skipped = [source], []
    return scan


def check_not_empty(scan: SourceFiles, name: Path | str) -> None:
    if not (scan.media or scan.tables or scan.skipped):
        raise EntrepError(f"{name}: holds no {KINDS}")


def _finder(scan: SourceFiles) -> Callable[[Line, Path], Path | None]:
    """A table describes the files below its own folder, or below the nearest one above that has any.

    Otherwise one visit's table could describe another visit's `image01.png`.
    """
    ordered = sorted(scan.media)

    @lru_cache(maxsize=8)
    def indexes(folder: Path) -> list[FrameIndex]:
        below = [*takewhile(lambda f: f.is_relative_to(folder), ordered[bisect_left(ordered, folder) :])]
        if not below and folder != scan.root:
            return indexes(folder.parent)
        zipped = {f: any(p.lower().endswith(".zip") for p in f.parts[len(folder.parts) :]) for f in below}
        return [FrameIndex(scan.files(f for f in below if zipped[f] == in_zip)) for in_zip in (False, True)]

    def file_of(line: Line, table: Path) -> Path | None:
        files = (index.find(line.name, table, line.split) for index in indexes(table.parent))
        return next((file for file in files if file.name in scan.media.get(file.parent, ())), None)

    return file_of


def table_fault(table: Path, faults: Sequence[str]) -> Skipped:
    more = f" (and {len(faults) - 1} more)" if faults[1:] else ""
    return Skipped(table, faults[0].removeprefix(str(table)).lstrip(",: ") + more)


def _read_tables(scan: SourceFiles, regions: RegionNames, listing: Listing) -> dict[Path, dict[str, Facts]]:
    """Return what the tables say, by folder and file name."""
    facts: dict[Path, dict[str, Facts]] = {}
    file_of = _finder(scan)
    for table in scan.tables:
        faults: list[str] = []
        try:
            lines = read_lines(table, regions, scan.only_named, faults)
        except EntrepError as error:
            lines, faults = [], [str(error)]
        for line in lines:
            try:
                if file := file_of(line, table):
                    join(facts.setdefault(file.parent, {}).setdefault(file.name, {}), line, faults)
                elif scan.only_named or not scan.media:
                    listing.loose.append((table, line))
                else:
                    faults.append(f'{line.where}: there is no file "{line.name}"')
            except EntrepError as error:
                faults.append(str(error))
        if faults:
            listing.skipped.append(table_fault(table, faults))
    return facts


def _add(
    scan: SourceFiles, regions: RegionNames, patient: str | None, patient_folders: bool, listing: Listing
) -> None:
    place, depth = scan.root.resolve(), len(scan.root.parts)
    listing.skipped += scan.skipped
    listing.roots.append(place / scan.source.relative_to(scan.root))
    facts = _read_tables(scan, regions, listing)
    media = {folder: FileNames(names) for folder, names in facts.items()} if scan.only_named else scan.media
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
        folder.table_facts |= facts.get(path, {})


def list_sources(
    scans: Iterable[SourceFiles], regions: RegionNames, patient: str | None, patient_folders: bool
) -> Listing:
    """A table or a cell that cannot be read is reported, and its files are still taken."""
    listing = Listing()
    for scan in scans:
        _add(scan, regions, patient, patient_folders, listing)
    for skipped in listing.skipped:
        report_skipped(skipped)
    return listing


def listing_of(
    sources: Sequence[Path], regions: RegionNames, patient: str | None, patient_folders: bool
) -> Listing:
    """A source that is missing or holds nothing is an error."""
    scans = [*map(scan_source, sources)]
    for scan in scans:
        check_not_empty(scan, scan.source)
    return list_sources(scans, regions, normalize_text(patient or ""), patient_folders)


def check_sources(sources: Iterable[Path], may_be_empty: bool) -> None:
    for scan in map(scan_source, sources):
        if not may_be_empty:
            check_not_empty(scan, scan.source)
