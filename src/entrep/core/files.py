"""List and read files. A path may lead through a zip file, as in `data.zip/imgs/a.png`, or to memory."""

import hashlib
import io
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, TYPE_CHECKING, Self

from entrep.core.archive import Archive, is_clutter, is_snapshot, open_archive
from entrep.core.errors import EntrepError, UnreadableFile, first_line
from entrep.core.progress import report_skipped
from entrep.core.records import Skipped

PathLike = str | os.PathLike[str]

LIBRARY_DATABASE = "library.sqlite"
MAX_FILE_BYTES = 256 * 2**20
FRAME_SUFFIXES = frozenset(
    {".png", ".jpg", ".jpeg", ".jpe", ".jfif", ".bmp", ".tif", ".tiff", ".webp"}
    | {".heic", ".heif", ".avif", ".gif"}
)
FRAME_FORMATS = "PNG, JPEG, BMP, TIFF, WebP, HEIC, AVIF or GIF"


if TYPE_CHECKING:
    _NativePath = Path
else:
    _NativePath = type(Path())  # Before Python 3.12, Path itself cannot be subclassed.


class MemoryFile(_NativePath):
    """A path that carries its file, or the reason why that cannot be read. `Path(file)` is only its name.

    `from_pixels` says that entrep encoded the content, so that no file of the user's has these bytes.
    """

    content: bytes | UnreadableFile | None = None
    from_pixels = False

    @classmethod
    def of(cls, name: Path, content: bytes | UnreadableFile, from_pixels: bool = False) -> Self:
        file = cls(name)
        file.content, file.from_pixels = content, from_pixels
        return file


def _in_memory(path: Path) -> bytes | UnreadableFile | None:
    return path.content if isinstance(path, MemoryFile) else None


def is_frame(path: Path) -> bool:
    return path.suffix.lower() in FRAME_SUFFIXES


def is_zip(path: Path) -> bool:
    return path.suffix.lower() == ".zip" and path.is_file()


def _inside_zip(path: Path) -> tuple[Archive, str] | None:
    if ".zip" in str(path).lower():
        for parent in path.parents:
            if is_zip(parent):
                return open_archive(parent), path.relative_to(parent).as_posix()
    return None


def is_file(path: Path) -> bool:
    """Like `Path.is_file`, also through a zip."""
    try:
        inside = _inside_zip(path)
        return inside[1] in inside[0].members if inside else path.is_file()
    except (OSError, UnreadableFile):
        return False


def _check_limit(path: Path, size: int, limit: int) -> None:
    if size > limit:
        raise UnreadableFile(path, f"is {size // 2**20:,} MiB; the limit is {limit // 2**20:,} MiB")


@contextmanager
def _opened(path: Path, limit: int) -> Iterator[tuple[IO[bytes], int]]:
    if isinstance(content := _in_memory(path), UnreadableFile):
        raise content
    if content is not None:
        _check_limit(path, len(content), limit)
        yield io.BytesIO(content), len(content)
        return
    try:
        inside = _inside_zip(path)
        if inside and inside[1] not in inside[0].members:
            raise UnreadableFile(path, "no such file in the zip")
        size = inside[0].members[inside[1]].file_size if inside else path.stat().st_size
        _check_limit(path, size, limit)
        if not inside and not path.is_file():
            raise UnreadableFile(path, "is a folder, not a file" if path.is_dir() else "is not a plain file")
        with inside[0].open(inside[1]) if inside else path.open("rb") as file:
            yield file, size
    except (OSError, ValueError) as error:
        raise UnreadableFile(path, first_line(error)) from error


@contextmanager
def open_bytes(path: Path, limit: int) -> Iterator[IO[bytes]]:
    """For files too large to hold in memory. Read them in parts."""
    with _opened(path, limit) as (file, _):
        yield file


def read_parts(path: Path, limit: int) -> Iterator[bytes]:
    with open_bytes(path, limit) as file:
        while part := file.read(2**20):
            yield part


def read_bytes(path: Path, limit: int = MAX_FILE_BYTES) -> bytes:
    with _opened(path, limit) as (file, size):
        # Asking for the declared size keeps a zip's member that lies about it from filling memory.
        return file.read(size + 1)


def _version(path: PathLike) -> str:
    status = os.stat(path)  # noqa: PTH116
    return f"{status.st_size}:{status.st_mtime_ns}"


def version_of(path: Path) -> str:
    """Return a token that changes when the file does, without reading it."""
    try:
        inside = _inside_zip(path)
        return _version(inside[0].path if inside else path)
    except OSError as error:
        raise UnreadableFile(path, first_line(error)) from error


def is_resized(path: Path, version: str) -> bool:
    """Has the file another size than at that version? A zip's member has the zip's, which says nothing."""
    return not _inside_zip(path) and version_of(path).partition(":")[0] != version.partition(":")[0]


def versions_in(folder: Path, names: Iterable[str]) -> Iterator[str | None]:
    """Like `version_of`, with None for a fault. Making a path object for each file would cost more."""
    prefix = prefix_of(folder)
    zipped = ".zip" in prefix.lower() and not folder.is_dir()
    for name in names:
        try:
            yield version_of(folder / name) if zipped else _version(prefix + name)
        except (OSError, UnreadableFile):
            yield None


def prefix_of(folder: Path) -> str:
    """Return the text that the paths of a folder's files begin with."""
    return str(folder / "_")[:-1]


def digest_of(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def file_digest(path: Path, limit: int = 2**63) -> str:
    digest = hashlib.sha256()
    for part in read_parts(path, limit):
        digest.update(part)
    return digest.hexdigest()


def as_paths(sources: PathLike | Iterable[PathLike]) -> list[Path]:
    many = isinstance(sources, Iterable) and not isinstance(sources, str | os.PathLike | bytes)
    paths = []
    for source in sources if many else [sources]:  # type: ignore[union-attr]
        if not isinstance(source, str | os.PathLike):
            raise EntrepError(f"This call takes paths, not {type(source).__name__}. Save it as a file first.")
        paths.append(source if isinstance(source, MemoryFile) else Path(source))
    return paths


@dataclass
class PassedOver:
    """What a listing left out. `clutter` counts files by the file, folder or zip that they are or lie in."""

    clutter: dict[Path, int] = field(default_factory=dict)
    unreadable: list[Skipped] = field(default_factory=list)


def _count_files(folder: Path) -> int:
    """A snapshot folder counts as one, since it shows the whole drive many times over."""
    return 1 if is_snapshot(folder.name) else sum(len(names) for _, _, names in os.walk(folder))


def _walk(root: Path, passed: PassedOver) -> Iterator[tuple[Path, list[str]]]:
    def unreadable(error: OSError) -> None:
        passed.unreadable.append(Skipped(Path(error.filename), first_line(error)))

    visited: set[str] = set()
    for place, folders, names in os.walk(root, onerror=unreadable, followlinks=True):
        if (real := os.path.realpath(place)) in visited:
            folders.clear()
            continue
        visited.add(real)
        folder = Path(place)
        passed.clutter |= {folder / name: _count_files(folder / name) for name in filter(is_clutter, folders)}
        passed.clutter |= {folder / name: 1 for name in filter(is_clutter, names)}
        folders[:] = sorted(name for name in folders if not is_clutter(name))
        yield folder, [name for name in names if not is_clutter(name)]


def _by_folder(archive: Path, members: Iterable[str]) -> list[tuple[Path, list[str]]]:
    folders: dict[str, list[str]] = {}
    for folder, _, name in (member.rpartition("/") for member in members):
        folders.setdefault(folder, []).append(name)
    return sorted((archive / folder, names) for folder, names in folders.items())


def list_folders(path: Path, passed: PassedOver) -> Iterable[tuple[Path, list[str]]] | None:
    """Give each folder under a folder or in a zip with its files' names, or None for a single file.

    A folder comes before those inside it. Every file that is not given goes into `passed`.
    """
    if _in_memory(path) is not None:
        return None
    if path.is_dir():
        return _walk(path, passed)
    if is_zip(path):
        archive = open_archive(path)
        passed.clutter[path] = archive.clutter
        passed.unreadable += archive.refused
        return _by_folder(path, archive.members)
    if inside := _inside_zip(path):
        archive, name = inside
        if name in archive.members:
            return None
        if below := [member for member in archive.members if member.startswith(name + "/")]:
            passed.unreadable += [file for file in archive.refused if file.path.is_relative_to(path)]
            return _by_folder(archive.path, below)
    elif path.exists():
        return None
    raise EntrepError(f"{path}: no such file or folder")


def list_files(path: Path) -> list[Path] | None:
    """Return every file under a folder or in a zip, sorted, or None if `path` is a single file."""
    if (folders := list_folders(path, passed := PassedOver())) is None:
        return None
    files = sorted(folder / name for folder, names in folders for name in names)
    for file in passed.unreadable:
        report_skipped(file)
    return files


def find_frames(sources: PathLike | Iterable[PathLike]) -> list[Path]:
    """Expand folders and zips to the frames in them. A file that is named is taken whatever its suffix."""
    frames: list[Path] = []
    for path in as_paths(sources):
        files = list_files(path)
        source_frames = [path] if files is None else [file for file in files if is_frame(file)]
        if not source_frames:
            raise EntrepError(f"{path}: holds no {FRAME_FORMATS} frames")
        frames += source_frames
    return frames
