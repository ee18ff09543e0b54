"""Where a library's files are. It points at the user's own, and keeps a copy only of what was uploaded."""

import json
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from os import fsencode
from pathlib import Path

from PIL import Image

from entrep.core.atomic import atomic_file
from entrep.core.errors import UnreadableFile
from entrep.core.files import file_digest, is_resized, prefix_of, read_parts, version_of
from entrep.core.names import name_key, normalize_text
from entrep.imaging.formats import MAX_VIDEO_BYTES, open_media, read_picture
from entrep.library.storage.layout import UPLOADS
from entrep.library.storage.paths import place_of, stored_path, stored_text
from entrep.library.storage.store import Frame, LibraryStore

_COPY = "copy"
_FILES_AT_ONCE = 512
_UNPORTABLE = re.compile(r"[^.a-z0-9]")

# A file's version, the token of its facts, and its content.
Seen = tuple[str, str, int]


@lru_cache(maxsize=65_536)
def _digest(place: Path, _version: str) -> str:
    """Cached, since each of a long video's frames would read it all again."""
    return file_digest(place)


def _holding_place(store: LibraryStore, path: bytes, version: str, content: int) -> Path | None:
    """Return the file's place if it still holds the content, as one does that was only touched or restored.

    Its new version is then noted, so that the next command need not hash it again.
    """
    if not (place := place_of(store.folder, path)).is_absolute():
        return None
    with suppress(UnreadableFile):
        if version in (current := version_of(place), _COPY):
            return place
        if not is_resized(place, version) and _digest(place, current) == store.digest(content):
            update = "UPDATE files SET version = ? WHERE path = ? AND content = ? AND version = ?"
            store.run_if_free(update, current, path, content, version)
            return place
    return None


def locate_all(store: LibraryStore, contents: Collection[int]) -> dict[int, tuple[Path, bool]]:
    """As `locate` for each content, in one query."""
    query = """SELECT content, files.path, version FROM json_each(?) JOIN files ON content = value
        ORDER BY missing, files.path"""
    places: dict[int, Path | None] = dict.fromkeys(contents)
    last_known: dict[int, bytes] = {}
    for content, path, version in store.rows(query, json.dumps([*contents])):
        last_known.setdefault(content, path)
        places[content] = places[content] or _holding_place(store, path, version, content)
    return {
        content: (place or place_of(store.folder, last_known.get(content, b"")), place is None)
        for content, place in places.items()
    }


def locate(store: LibraryStore, content: int) -> tuple[Path, bool]:
    """Return a place where the content still is, or else where it was, and whether it is missing."""
    return locate_all(store, [content])[content]


def original_picture(store: LibraryStore, frame: Frame) -> Image.Image | None:
    path, missing = locate(store, frame.content)
    with suppress(UnreadableFile):
        return None if missing else read_picture(path, frame.time)
    return None


def seen_before(store: LibraryStore, folder: Path, names: Sequence[str]) -> Iterator[Seen | None]:
    """Give what the library knows of each of these files."""
    start = prefix_of(folder)
    for at in range(0, len(names), _FILES_AT_ONCE):
        paths = [fsencode(start + name) for name in names[at : at + _FILES_AT_ONCE]]
        query = f"SELECT path, version, said, content FROM files WHERE path IN ({','.join('?' * len(paths))})"
        by_path = {row[0]: row[1:] for row in store.rows(f"{query} AND NOT missing", *paths)}
        yield from map(by_path.get, paths)


def is_noted(store: LibraryStore, place: Path, content: int) -> bool:
    query = "SELECT 1 FROM files WHERE path = ? AND content = ?"
    return bool(store.value(query, stored_path(place), content))


def note_file(store: LibraryStore, place: Path, content: int, name: str, version: str, token: str) -> None:
    """What this path held before is now missing there. Places that the content has left are forgotten."""
    path = stored_path(place)
    with store.writing() as db:
        db.execute("UPDATE files SET missing = 1 WHERE path = ?", (path,))
        others = "SELECT path, version FROM files WHERE content = ? AND path != ? ORDER BY rowid LIMIT 8"
        for other, its_version in store.rows(others, content, path):
            if not _holding_place(store, other, its_version, content):
                db.execute("DELETE FROM files WHERE path = ? AND content = ?", (other, content))
        version, title = (version, None) if place.is_absolute() else (_COPY, normalize_text(name))
        row = path, content, name_key(name), version, token, title
        db.execute("INSERT OR REPLACE INTO files VALUES (?, ?, ?, ?, ?, 0, ?)", row)


def readable_name(store: LibraryStore, path: Path, content: int) -> str:
    """An upload lies under its digest, and is shown under the name that it came with."""
    query = "SELECT coalesce(title, name) FROM files WHERE content = ? AND version = ?"
    is_upload = UPLOADS in path.parts[-3:] and path.is_relative_to(store.folder / UPLOADS)
    return (is_upload and store.value(query, content, _COPY)) or path.name


def _paths_under(store: LibraryStore, root: Path) -> Iterator[str]:
    below = fsencode(prefix_of(root))
    query = "SELECT path FROM files WHERE NOT missing AND (path = ? OR path > ? AND path < ?)"
    with store.reading() as db:
        rows = db.execute(query, (fsencode(root), below, below[:-1] + bytes([below[-1] + 1])))
        yield from (stored_text(path) for (path,) in rows)


def mark_missing(store: LibraryStore, roots: Iterable[Path], is_listed: Callable[[str], bool]) -> None:
    """Mark the files that lay under these roots, and are no longer listed there."""
    gone = [(fsencode(path),) for root in roots for path in _paths_under(store, root) if not is_listed(path)]
    if gone:
        with store.writing() as db:
            db.executemany("UPDATE files SET missing = 1 WHERE path = ?", gone)


def file_names(store: LibraryStore, content: int | None = None) -> list[tuple[str, int]]:
    """Return the name and the content of every file, or of one content's."""
    if content is None:
        return store.rows("SELECT name, content FROM files")
    return store.rows("SELECT name, content FROM files WHERE content = ?", content)


def look_for_files(store: LibraryStore) -> None:
    """Mark each file as there or missing, wherever it lies."""
    for rows in store.batches("SELECT rowid, path, version, content, missing FROM files WHERE rowid >"):
        checked = [(not _holding_place(store, *row[1:4]), row) for row in rows]
        if changed := [(missing, row[0]) for missing, row in checked if missing != row[4]]:
            with store.writing() as db:
                db.executemany("UPDATE files SET missing = ? WHERE rowid = ?", changed)


def missing_frames(store: LibraryStore) -> int:
    there = "SELECT 1 FROM files WHERE files.content = frames.content AND NOT missing"
    return int(store.value(f"SELECT count(*) FROM frames WHERE NOT EXISTS ({there})"))


def keep_copy(store: LibraryStore, path: Path, digest: str) -> Path:
    """Copy an upload into the library, and return its place there. A DICOM file loses its tags."""
    with open_media(path) as media:
        suffix = ".dcm" if media.dicom else _UNPORTABLE.sub("", path.suffix.lower()[:8])
        place = Path(UPLOADS, digest[:2], digest + suffix)
        with atomic_file(store.folder / place) as partial, partial.open("wb") as copy:
            if media.dicom:
                media.dicom.write_pictures_only(copy)
            else:
                copy.writelines(read_parts(path, MAX_VIDEO_BYTES))
    return place
