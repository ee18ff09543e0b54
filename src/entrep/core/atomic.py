"""Write files and folders so that a reader sees the old one or the new one, never a part."""

import os
import re
import secrets
import shutil
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from entrep.core.errors import EntrepError, first_line
from entrep.core.file_in_use import retry_while_in_use


def _temporary_sibling(path: Path, kind: str) -> Path:
    return path.with_name(f".{path.name[:100]}.{secrets.token_hex(4)}.{kind}")


def is_temporary(path: Path) -> bool:
    """Scratch folders that are named after a temporary file count too."""
    return bool(re.fullmatch(r"\..*\.[0-9a-f]{8}\.(partial|old)\w*", path.name, re.DOTALL))


def temporaries_of(path: Path) -> list[Path]:
    """Return what killed attempts to write `path` left beside it."""
    own = re.compile(rf"\.{re.escape(path.name[:100])}\.[0-9a-f]{{8}}\.partial\w*")
    return [other for other in path.parent.glob(".*") if own.fullmatch(other.name)]


def _fsync(path: Path) -> None:
    with path.open("rb+") as file:
        os.fsync(file.fileno())


def _cannot_write(path: Path, error: OSError) -> EntrepError:
    return EntrepError(f"{path}: cannot write: {first_line(error)}")


@contextmanager
def atomic_file(path: Path) -> Iterator[Path]:
    """Yield a temporary path, which replaces `path` if the block ends without an error."""
    target = path.resolve()
    if target.is_dir():
        raise EntrepError(f"{path}: is a folder. Give a file name.")
    partial = _temporary_sibling(target, "partial")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield partial
            _fsync(partial)
            retry_while_in_use(partial.replace, target)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise _cannot_write(path, error) from error


def write_atomically(path: Path, content: bytes) -> None:
    with atomic_file(path) as partial:
        partial.write_bytes(content)


def check_replaceable(path: Path, replaceable: Callable[[Path], bool] | None = None) -> None:
    """Refuse a target that cannot be written, or holds anything that the caller may not replace."""
    existing = next(place for place in (path, *path.absolute().parents) if place.exists())
    if not existing.is_dir():
        raise EntrepError(f"{existing}: is a file, not a folder. Choose another place to write to.")
    if not os.access(existing, os.W_OK):
        raise EntrepError(f"{path}: cannot write: permission denied")
    if path.exists() and any(path.iterdir()) and not (replaceable and replaceable(path)):
        raise EntrepError(f"{path}: already holds other files. Choose a new or empty folder.")


@contextmanager
def atomic_folder(
    path: Path, replaceable: Callable[[Path], bool] | None = None, mode: int = 0o777
) -> Iterator[Path]:
    """Yield a temporary folder, which becomes `path` if the block ends without an error."""
    check_replaceable(path, replaceable)
    target = path.resolve()
    partial, old = _temporary_sibling(target, "partial"), _temporary_sibling(target, "old")
    try:
        partial.mkdir(mode & 0o777, parents=True)
        yield partial
        for file in partial.rglob("*"):
            if file.is_file():
                _fsync(file)
        check_replaceable(path, replaceable)
        if target.exists():
            retry_while_in_use(target.rename, old)
        try:
            retry_while_in_use(partial.rename, target)
        except BaseException:
            if old.exists():
                old.rename(target)
            raise
        shutil.rmtree(old, ignore_errors=True)
    except OSError as error:
        raise _cannot_write(path, error) from error
    finally:
        shutil.rmtree(partial, ignore_errors=True)


def private_mode() -> int:
    """Return the mode for a new folder that other users cannot open.

    Windows has no such mode, and `chmod` does nothing there. Only `mkdir` turns it into an access list.
    """
    version = sys.version_info[:3]
    if sys.platform == "win32" and (version < (3, 11, 10) or (3, 12, 0) <= version < (3, 12, 4)):
        raise EntrepError("This Python cannot make a private folder on Windows. Use Python 3.12.4 or later.")
    return 0o700


def check_page_path(path: Path) -> None:
    if path.suffix.lower() not in (".html", ".htm"):
        raise EntrepError(f"{path}: a report's name ends in .html")
    check_replaceable(path.parent, lambda _: True)
