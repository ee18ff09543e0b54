"""Paths as a library stores them, so that it opens on another system than the one that wrote it."""

from os import fsdecode, fsencode
from pathlib import Path, PureWindowsPath


def stored_path(path: Path) -> bytes:
    """A relative path has forward slashes, which every system reads."""
    return fsencode(path if path.is_absolute() else path.as_posix())


def stored_text(stored: bytes) -> str:
    try:
        return fsdecode(stored)
    except UnicodeDecodeError:  # Linux allows names that are not Unicode, and Windows cannot hold them.
        return stored.decode(errors="replace")


def place_of(library: Path, stored: bytes) -> Path:
    """Another system's absolute path is not absolute here, and is returned only to be shown."""
    path = Path(text := stored_text(stored))
    if path.is_absolute():
        return path
    foreign = PureWindowsPath(text)
    return Path(foreign.as_posix()) if foreign.anchor else library / path
