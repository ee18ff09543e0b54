"""Match the names in a table to the frames on disk."""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path, PurePosixPath

from entrep.core.errors import EntrepError
from entrep.core.files import is_frame
from entrep.core.names import name_key, normalize_text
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
