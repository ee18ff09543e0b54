"""The files of one import. They are held as names by folder, since a path object each would fill memory."""

import json
import os
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date
from functools import cached_property
from pathlib import Path

from entrep.core.dates import read_date
from entrep.core.errors import EntrepError
from entrep.core.files import digest_of, prefix_of
from entrep.core.names import normalize_text
from entrep.core.records import FileReport, Skipped
from entrep.data.inventory import FileNames
from entrep.data.tables import Headings
from entrep.library.ingest.records import Line, name_facts
from entrep.library.storage.store import DEFAULT, NAME, TABLE, Facts, FactsBySource


@dataclass(frozen=True)
class ImportOptions:
    """`patient` and `date` are for files that give none. `columns` maps a table's headings to fields.

    `patient_level` says which folders are patients: 0 is a source itself, and 1 the folders in it.
    With `patient_folders` alone, that level is worked out. With `file_dates`, a file that gives no date has
    that of the day on which it was written.
    """

    patient: str | None = None
    patient_folders: bool = False
    patient_level: int | None = None
    columns: Mapping[str, str] | None = None
    date: str | None = None
    file_dates: bool = False

    def defaults(self) -> Facts:
        facts = {"group": normalize_text(self.patient or ""), "date": self.date and read_date(self.date)}
        return {name: value for name, value in facts.items() if value}

    def __post_init__(self) -> None:
        self.defaults()
        Headings(self.columns)  # A mistyped field must stop the import, and not only cost it its tables.
        if self.patient_level is not None and self.patient_level < 0:
            raise EntrepError(f"patient_level is {self.patient_level}; it must be at least 0.")


@dataclass
class Folder:
    """`place` is absolute. `facts` come from the folders' names. `table_facts` are by file name."""

    place: Path
    facts: Facts
    defaults: Facts
    names: FileNames = field(default_factory=FileNames)
    table_facts: dict[str, Facts] = field(default_factory=dict)
    file_dates: bool = False

    def _written_on(self, name: str) -> Facts:
        with suppress(OSError):  # A file in a zip has none.
            return {"date": date.fromtimestamp((self.place / name).stat().st_mtime).isoformat()}
        return {}

    def facts_of(self, name: str) -> FactsBySource:
        return {
            DEFAULT: (self._written_on(name) if self.file_dates else {}) | self.defaults,
            NAME: self.facts | name_facts(Path(name)),
            TABLE: self.table_facts.get(name, {}),
        }

    def _token(self, table_facts: Facts) -> str:
        given = [
            self.facts,
            self.defaults.get("group", ""),
            table_facts,
            *filter(None, [self.defaults.get("date"), self.file_dates]),
        ]
        return digest_of(json.dumps(given, sort_keys=True).encode())[:16]

    @cached_property
    def _default_token(self) -> str:
        return self._token({})

    def token(self, name: str) -> str:
        """Return a digest that changes when the file's facts do."""
        return self._token(self.table_facts[name]) if name in self.table_facts else self._default_token


@dataclass
class Listing:
    """`folders` are keyed as the user would name them.

    `roots` were listed in full. `loose` lines are for files that the library may hold already.
    `report` accounts for every file but those in `folders`. `levels` are the folders' names by depth.
    """

    folders: dict[Path, Folder] = field(default_factory=dict)
    roots: list[Path] = field(default_factory=list)
    loose: list[tuple[Path, Line]] = field(default_factory=list)
    skipped: list[Skipped] = field(default_factory=list)
    report: FileReport = field(default_factory=FileReport)
    unread_columns: list[str] = field(default_factory=list)
    levels: dict[int, set[str]] = field(default_factory=dict)

    def membership(self) -> Callable[[str], bool]:
        """Return a test of whether an absolute path is listed."""
        by_place: dict[str, list[FileNames]] = {}
        for folder in self.folders.values():
            by_place.setdefault(prefix_of(folder.place)[:-1], []).append(folder.names)

        def is_listed(path: str) -> bool:
            place, _, name = path.rpartition(os.sep)
            return any(name in names for names in by_place.get(place, ()))

        return is_listed
