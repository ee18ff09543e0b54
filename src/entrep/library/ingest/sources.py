"""List what is to be added: the files in folders and zips, each with its facts."""

from bisect import bisect_left
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import lru_cache
from itertools import takewhile
from pathlib import Path

from entrep.core.errors import EntrepError
from entrep.core.names import normalize_text
from entrep.core.progress import report_skipped
from entrep.core.records import Skipped
from entrep.data.annotations import UnknownHeadings, read_annotations
from entrep.data.inventory import (
    FileNames,
    Inventory,
    cause_in,
    start_report,
    tables_of,
    take_inventory,
    unread_table,
)
from entrep.data.locate import FrameIndex
from entrep.imaging.formats import KINDS
from entrep.library.ingest.listing import Folder, ImportOptions, Listing
from entrep.library.ingest.records import Line, folder_facts, join, names_a_visit, read_lines
from entrep.library.regions import RegionNames
from entrep.library.storage.store import Facts


def check_not_empty(inventory: Inventory, name: Path | str) -> None:
    if not (inventory.media or inventory.tables or inventory.skipped):
        raise EntrepError(f"{name}: holds no {KINDS}")


def _finder(inventory: Inventory) -> Callable[[Line, Path], Path | None]:
    """A table describes the files below its own folder, or below the nearest one above that has any.

    Otherwise one visit's table could describe another visit's `image01.png`.
    """
    ordered = sorted(inventory.media)

    @lru_cache(maxsize=8)
    def indexes(folder: Path) -> list[FrameIndex]:
        following = (ordered[at] for at in range(bisect_left(ordered, folder), len(ordered)))
        below = [*takewhile(lambda f: f.is_relative_to(folder), following)]
        if not below and folder != inventory.root:
            return indexes(folder.parent)
        zipped = {f: any(p.lower().endswith(".zip") for p in f.parts[len(folder.parts) :]) for f in below}
        return [
            FrameIndex(inventory.files(f for f in below if zipped[f] == in_zip)) for in_zip in (False, True)
        ]

    def file_of(line: Line, table: Path) -> Path | None:
        files = (index.find(line.name, table, line.split) for index in indexes(table.parent))
        return next((file for file in files if file.name in inventory.media.get(file.parent, ())), None)

    return file_of


def table_fault(table: Path, faults: Sequence[str]) -> Skipped:
    more = f" (and {len(faults) - 1} more)" if faults[1:] else ""
    return Skipped(table, cause_in(table, faults[0]) + more)


def _read_tables(
    inventory: Inventory, regions: RegionNames, columns: Mapping[str, str] | None, listing: Listing
) -> dict[Path, dict[str, Facts]]:
    """Return what the tables say, by folder and file name."""
    facts: dict[Path, dict[str, Facts]] = {}
    file_of, report = _finder(inventory), listing.report
    for table in inventory.tables:
        try:
            annotations = read_annotations(table, inventory.only_named, columns)
        except EntrepError as error:
            listing.unread_columns += error.unread_columns if isinstance(error, UnknownHeadings) else []
            listing.skipped.append(table_fault(table, [str(error)]))
            report.name(listing.skipped[-1:])
            continue
        listing.unread_columns += annotations.unread_columns if annotations else []
        if unread := unread_table(table, annotations):
            report.name([unread])
            continue
        assert annotations
        faults, notes = list[str](), [*annotations.notes]
        if annotations.image_pairs or annotations.text_pairs or annotations.to_classify:
            notes.append("lists a challenge's queries, which a library does not keep")
        for line in read_lines(annotations, regions, faults, notes):
            try:
                if file := file_of(line, table):
                    join(facts.setdefault(file.parent, {}).setdefault(file.name, {}), line, faults)
                elif inventory.only_named or not inventory.media:
                    listing.loose.append((table, line))
                else:
                    faults.append(f'{line.where}: there is no file "{line.name}"')
            except EntrepError as error:
                faults.append(str(error))
        report.notes += [Skipped(table, cause_in(table, text)) for text in (*notes, *faults)]
        if faults:
            listing.skipped.append(table_fault(table, faults))
    return facts


def _first_inner_level(chains: Collection[Sequence[str]], regions: RegionNames, patient_folders: bool) -> int:
    """Return the level below the folders that hold everything, as zips and dropped folders have.

    Those name no patient, unless all that they hold is files or visits.
    """
    level = [*(len(set(names)) == 1 for names in zip(*chains, strict=False)), False].index(False)
    if patient_folders:
        if not any(chain[level:] for chain in chains):
            level = max(level - 1, 1)
        while level:
            names = {folder_facts(chain[level:], regions, True).get("group") for chain in chains} - {None}
            if not names or not all(name and names_a_visit(name) for name in names):
                break
            level -= 1
    return level


def _add(
    inventory: Inventory, regions: RegionNames, options: ImportOptions, listing: Listing, own_name: bool
) -> None:
    place, depth = inventory.root.resolve(), len(inventory.root.parts)
    listing.skipped += inventory.skipped
    listing.roots.append(place / inventory.source.relative_to(inventory.root))
    facts = _read_tables(inventory, regions, options.columns, listing)
    media = (
        {path: FileNames(names) for path, names in facts.items()} if inventory.only_named else inventory.media
    )
    chains = {path: (place.name * own_name, *path.parts[depth:]) for path in sorted(media)}
    inner = max(_first_inner_level(chains.values(), regions, options.patient_folders), not own_name)
    defaults, level = options.defaults(), options.patient_level
    for path, chain in chains.items():
        outer = folder_facts(chain[:inner], regions, False)
        outer.pop("group", None)
        named = outer | folder_facts(chain[inner:], regions, options.patient_folders)
        if level is not None:
            named.pop("group", None)
            if level < len(chain) and chain[level]:
                named["group"] = normalize_text(chain[level])
        folder = listing.folders.setdefault(path, Folder(place.joinpath(*chain[1:]), {}, defaults))
        folder.facts, folder.file_dates = folder.facts | named, options.file_dates
        folder.names.add(media[path])
        folder.table_facts |= facts.get(path, {})
        for number, name in enumerate(chain):
            if name:
                listing.levels.setdefault(number, set()).add(name)


def list_sources(
    inventories: Sequence[Inventory], regions: RegionNames, options: ImportOptions, uploaded: bool = False
) -> Listing:
    """A table or a cell that cannot be read is reported, and its files are still taken.

    The folder that holds an upload is the library's own, so its name says nothing.
    """
    listing = Listing()
    for inventory in inventories:
        _add(inventory, regions, options, listing, not uploaded)
    of_tables, media = listing.report, sum(len(folder.names.ordered()) for folder in listing.folders.values())
    listing.report = start_report(inventories, media)
    # Sources may overlap, so that a table is read twice.
    unread_tables = {file.path: file for file in of_tables.unread}
    listing.report.name(unread_tables.values())
    listing.report.read = len(tables_of(inventories)) - len(unread_tables)
    listing.report.notes = [*dict.fromkeys(of_tables.notes)]
    for skipped in listing.skipped:
        report_skipped(skipped)
    return listing


def listing_of(sources: Sequence[Path], regions: RegionNames, options: ImportOptions) -> Listing:
    """A source that is missing or holds nothing is an error."""
    inventories = [*map(take_inventory, sources)]
    for inventory in inventories:
        check_not_empty(inventory, inventory.source)
    return list_sources(inventories, regions, options)


def check_sources(sources: Iterable[Path], may_be_empty: bool) -> None:
    for inventory in map(take_inventory, sources):
        if not may_be_empty:
            check_not_empty(inventory, inventory.source)
