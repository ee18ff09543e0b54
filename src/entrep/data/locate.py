"""Match the names in a table to the frames on disk."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from heapq import nlargest
from pathlib import Path, PurePosixPath

from entrep.core.errors import EntrepError
from entrep.core.files import is_file, is_frame, list_files
from entrep.core.names import name_key, normalize_text
from entrep.data.formats.in_memory import RECORDS
from entrep.data.formats.label_studio import name_before_upload

Parts = tuple[str, ...]


def _folders_upwards(frame: Path) -> Parts:
    return tuple(name_key(part) for part in reversed(frame.parts[:-1]))


def _by_prefix(frames: Iterable[Path], parts_of: Callable[[Path], Parts]) -> dict[Parts, list[Path]]:
    """List each frame under every prefix of its parts, the empty one included."""
    index = defaultdict(list)
    for frame in frames:
        parts = parts_of(frame)
        for length in range(len(parts) + 1):
            index[parts[:length]].append(frame)
    return dict(index)


class _Namesakes:
    """Frames of one name. An archive may have an `image01.png` for each visit, so they are indexed."""

    def __init__(self, frames: Sequence[Path]) -> None:
        self._below = _by_prefix(frames, lambda frame: frame.parts[:-1])
        self._by_folders: dict[Parts, dict[Parts, list[Path]]] = {}
        self._best: dict[tuple[object, ...], list[Path]] = {}

    def best(self, file_name: str, folders: Parts, table_folder: Path, split: str | None) -> list[Path]:
        """Return the best match, or two that tie. `folders` are those written before the name, upwards.

        Frames below the table come first, and among them those that share most of these folders.
        """
        scope = table_folder.parts if table_folder.parts in self._below else ()
        if scope not in self._by_folders:
            self._by_folders[scope] = _by_prefix(self._below[scope], _folders_upwards)
        while folders not in self._by_folders[scope]:
            folders = folders[:-1]

        def score(frame: Path) -> tuple[bool, ...]:
            in_split = split is not None and split in _folders_upwards(frame)
            return in_split, file_name.endswith(normalize_text(frame.name)), frame.parent == table_folder

        key = scope, scope == table_folder.parts, folders, split, file_name
        if key not in self._best:
            first, *others = nlargest(2, self._by_folders[scope][folders], score)
            self._best[key] = [first, *(other for other in others if score(other) == score(first))]
        return self._best[key]


class FrameIndex:
    """Finds frames whatever the case, Unicode form, slashes or leading folders of their names.

    It looks only among the dataset's files, so a table cannot point at anything outside.
    """

    def __init__(self, frames: Iterable[Path]) -> None:
        self._by_name: dict[str, list[Path]] = defaultdict(list)
        self._by_stem: dict[str, list[Path]] = defaultdict(list)
        self._namesakes: dict[str, _Namesakes] = {}
        for frame in frames:
            self._by_name[name_key(frame.name)].append(frame)
            self._by_stem[name_key(frame.stem)].append(frame)

    def find(self, name: str, table: Path, split: str | None = None) -> Path:
        """Return the frame, or for a missing one the place where it would be."""
        *folders, key = [part for part in PurePosixPath(name_key(name)).parts if part != "/"] or [""]
        candidates = self._by_name.get(key) or (None if is_frame(Path(key)) else self._by_stem.get(key))
        if candidates and len(candidates) == 1:
            return candidates[0]
        if not candidates and (original := name_before_upload(name)):
            return self.find(original, table, split)
        file_name = PurePosixPath(normalize_text(name).replace("\\", "/")).name
        if not candidates:
            return table.parent / (file_name.strip(".") or "?")
        if key not in self._namesakes:
            self._namesakes[key] = _Namesakes(candidates)
        best, *tied = self._namesakes[key].best(file_name, tuple(reversed(folders)), table.parent, split)
        if tied:
            raise EntrepError(f'{table}: "{name}" could be {best} or {tied[0]}. Write its folder as well.')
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
