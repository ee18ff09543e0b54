"""The files of one import. They are held as names by folder, since a path object each would fill memory."""

import json
import os
from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from entrep.core.files import digest_of, prefix_of
from entrep.core.records import Skipped
from entrep.library.ingest.records import Line, name_facts
from entrep.library.storage.store import NAME, TABLE, Facts, FactsBySource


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
class Folder:
    """`place` is absolute. `facts` come from the folders' names. `table_facts` are by file name."""

    place: Path
    facts: Facts
    patient: str | None
    names: FileNames = field(default_factory=FileNames)
    table_facts: dict[str, Facts] = field(default_factory=dict)

    def facts_of(self, name: str) -> FactsBySource:
        from_names = self.facts | name_facts(Path(name)) | ({"group": self.patient} if self.patient else {})
        return {NAME: from_names, TABLE: self.table_facts.get(name, {})}

    def _token(self, table_facts: Facts) -> str:
        return digest_of(json.dumps([self.facts, self.patient, table_facts], sort_keys=True).encode())[:16]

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
    """

    folders: dict[Path, Folder] = field(default_factory=dict)
    roots: list[Path] = field(default_factory=list)
    loose: list[tuple[Path, Line]] = field(default_factory=list)
    skipped: list[Skipped] = field(default_factory=list)

    def membership(self) -> Callable[[str], bool]:
        """Return a test of whether an absolute path is listed."""
        by_place: dict[str, list[FileNames]] = {}
        for folder in self.folders.values():
            by_place.setdefault(prefix_of(folder.place)[:-1], []).append(folder.names)

        def is_listed(path: str) -> bool:
            place, _, name = path.rpartition(os.sep)
            return any(name in names for names in by_place.get(place, ()))

        return is_listed
