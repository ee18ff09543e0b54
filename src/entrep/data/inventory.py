"""Sort every file of a source into one kind. Each command's report starts here, so that they all agree."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from entrep.core.errors import UnreadableFile
from entrep.core.files import FRAME_SUFFIXES, LIBRARY_DATABASE, PassedOver, is_zip, list_folders
from entrep.core.records import FileReport, Skipped
from entrep.data.annotations import TABLE_SUFFIXES, Annotations
from entrep.imaging.formats import is_media

_NOT_A_TABLE = 'names no frames. A table needs a heading "Path" over its file names.'
_OTHER_KIND = "not a frame, a video, a DICOM file or a table"
_UNSUPPORTED = {
    **dict.fromkeys((".xls", ".ods", ".numbers"), "a table that entrep cannot read. Save it as XLSX or CSV."),
    **dict.fromkeys((".rar", ".7z"), "packed in a way that entrep cannot read. Unpack it first."),
}


class FileNames:
    """A set of one folder's file names, in order."""

    def __init__(self, names: Iterable[str] = ()) -> None:
        self._names, self._in_order = [*names], False

    def add(self, names: Iterable[str]) -> None:
        self._names += names
        self._in_order = False

    def ordered(self) -> list[str]:
        if not self._in_order:
            self._names, self._in_order = sorted(set(self._names)), True
        return self._names

    def __contains__(self, name: object) -> bool:
        at = bisect_left(names := self.ordered(), str(name))
        return names[at : at + 1] == [name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.ordered())


@dataclass
class Inventory:
    """The files under one source. `root` is where its folders begin.

    `skipped` files may hold frames or labels that the user wants, while `others` are of another kind.
    With `only_named` the source is a table, and `media` are the files that it could name.
    """

    source: Path
    root: Path
    media: dict[Path, FileNames] = field(default_factory=dict)
    tables: list[Path] = field(default_factory=list)
    skipped: list[Skipped] = field(default_factory=list)
    others: list[Path] = field(default_factory=list)
    clutter: dict[Path, int] = field(default_factory=dict)
    only_named: bool = False

    def files(self, folders: Iterable[Path] | None = None) -> Iterator[Path]:
        for folder in self.media if folders is None else folders:
            yield from (folder / name for name in self.media[folder])


def _collect(file: Path, inventory: Inventory) -> bool:
    """Return whether this is a video or a DICOM file. Any other goes into the inventory."""
    suffix = file.suffix.lower()
    if suffix in TABLE_SUFFIXES:
        inventory.tables.append(file)
    elif suffix in _UNSUPPORTED:
        inventory.skipped.append(Skipped(file, _UNSUPPORTED[suffix]))
    elif suffix == ".zip":
        try:
            if not is_zip(file):
                raise UnreadableFile(file, "a zip inside a zip. Unpack the outer one first.")
            _walk(file, inventory)
        except UnreadableFile as error:
            inventory.skipped.append(Skipped(file, error.cause))
    elif is_media(file):
        return True
    else:
        inventory.others.append(file)
    return False


def _walk(root: Path, inventory: Inventory) -> bool:
    """Return False for a single file. A library that lies in the folder is clutter."""
    library, stills = None, tuple(FRAME_SUFFIXES)
    folders = list_folders(root, passed := PassedOver(inventory.clutter, inventory.skipped))
    for folder, names in folders or ():
        if LIBRARY_DATABASE in names and not (library and folder.is_relative_to(library)):
            library = folder
        if library and folder.is_relative_to(library):
            passed.clutter[folder] = passed.clutter.get(folder, 0) + len(names)
        elif media := [
            name
            for name in sorted(names)
            if name.lower().endswith(stills) or _collect(folder / name, inventory)
        ]:
            inventory.media[folder] = FileNames(media)
    return folders is not None


def take_inventory(source: Path) -> Inventory:
    """A file that is named is taken whatever its suffix. A zip stands for the files in it."""
    if _walk(source, inventory := Inventory(source, source)):
        return inventory
    if source.suffix.lower() not in TABLE_SUFFIXES:
        return Inventory(source, source.parent, {source.parent: FileNames([source.name])})
    _walk(source.parent, inventory)
    return Inventory(source, source.parent, inventory.media, [source], only_named=True)


def cause_in(file: Path, message: str) -> str:
    """Return a message about a file without the path that it starts with."""
    return message.removeprefix(str(file)).lstrip(",: ")


def unread_table(table: Path, annotations: Annotations | None) -> Skipped | None:
    """Name a text or a table that says nothing about any frame."""
    if annotations is None:
        return Skipped(table, _NOT_A_TABLE)
    if annotations.rows or annotations.image_pairs or annotations.text_pairs or annotations.to_classify:
        return None
    return Skipped(table, " ".join(cause_in(table, text) for text in annotations.notes) or "has no rows")


def tables_of(inventories: Sequence[Inventory]) -> list[Path]:
    return [*dict.fromkeys(table for inventory in inventories for table in inventory.tables)]


def start_report(inventories: Sequence[Inventory], media: int) -> FileReport:
    """Count every file. The caller accounts for the tables and for the `media` files that it takes."""
    report, clutter, earlier = FileReport(), dict[Path, int](), set[Skipped]()
    for inventory in inventories:
        clutter |= inventory.clutter
        others = (Skipped(file, _OTHER_KIND) for file in inventory.others)
        report.name(new := [file for file in (*inventory.skipped, *others) if file not in earlier])
        earlier.update(new)
    report.clutter = sum(clutter.values())
    report.files = media + len(tables_of(inventories)) + report.clutter + report.named
    return report
