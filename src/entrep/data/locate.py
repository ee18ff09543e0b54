"""Match the names in a table to the frames on disk."""

import os
from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path, PurePosixPath

from entrep.core.errors import EntrepError
from entrep.core.files import is_file, is_frame, list_files
from entrep.core.names import name_key, normalize_text
from entrep.data.formats.in_memory import RECORDS
from entrep.data.formats.label_studio import name_before_upload


class FrameIndex:
    """Finds frames whatever the case, Unicode form, slashes or leading folders of their names.

    It looks only among the dataset's files, so a table cannot point at anything outside.
    """

    def __init__(self, frames: Iterable[Path]) -> None:
        self._by_name: dict[str, list[Path]] = defaultdict(list)
        self._by_stem: dict[str, list[Path]] = defaultdict(list)
        for frame in frames:
            self._by_name[name_key(frame.name)].append(frame)
            self._by_stem[name_key(frame.stem)].append(frame)

    def find(self, name: str, table: Path, split: str | None = None) -> Path:
        """Return the frame, or for a missing one the place where it would be."""
        parts = [part for part in PurePosixPath(name_key(name)).parts if part != "/"] or [""]
        same_stem = [] if is_frame(Path(parts[-1])) else self._by_stem.get(parts[-1], [])
        candidates = self._by_name.get(parts[-1]) or same_stem
        if not candidates and (original := name_before_upload(name)):
            return self.find(original, table, split)
        if not candidates:
            file_name = PurePosixPath(normalize_text(name).replace("\\", "/")).name
            return table.parent / (file_name.strip(".") or "?")
        if len(candidates) == 1:
            return candidates[0]

        def match_score(frame: Path) -> tuple[object, ...]:
            folders = [name_key(part) for part in reversed(frame.parent.parts)]
            same = [a == b for a, b in zip(folders, reversed(parts[:-1]), strict=False)]
            return (
                frame.is_relative_to(table.parent),
                [*same, False].index(False),
                split is not None and split in folders,
                normalize_text(name).endswith(normalize_text(frame.name)),
                frame.parent == table.parent,
            )

        best, second = sorted(candidates, key=match_score, reverse=True)[:2]
        if match_score(best) == match_score(second):
            raise EntrepError(f'{table}: "{name}" could be {best} or {second}. Write its folder as well.')
        return best


class RecordPaths:
    """Finds the frames of records that the caller made. Unlike a table's, their paths may lead anywhere.

    A name that is not a file's path is looked for under `root`, as a table's is. The working folder, which
    may be huge, is not searched unless it is given as the root.
    """

    def __init__(self, root: Path | None, spellings: Iterable[str]) -> None:
        self._root = root
        # The table reader tidies spaces and Unicode forms, which a file system tells apart.
        self._spellings = {normalize_text(text): text for text in spellings}

    @cached_property
    def _index(self) -> FrameIndex:
        return FrameIndex(filter(is_frame, (self._root and list_files(self._root)) or ()))

    def find(self, name: str, split: str | None) -> Path:
        """Return the frame, or for a missing one the place where it would be."""
        path = Path(self._root or "", os.path.expanduser(self._spellings.get(name, name)))  # noqa: PTH111
        if self._root is None or is_file(path):
            return path
        found = self._index.find(name, self._root / RECORDS, split)
        return found if is_file(found) else path
