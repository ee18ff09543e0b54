"""Read zip files in place, within size limits. Nothing is ever unpacked to disk."""

import io
import lzma
import re
import struct
import threading
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from functools import lru_cache
from pathlib import Path
from typing import IO, Any, cast

from entrep.core.errors import UnreadableFile, first_line
from entrep.core.records import Skipped

MAX_UNPACKED_BYTES = 20 * 2**30
MAX_MEMBERS = 500_000

_ZIP_ERRORS = (
    zipfile.BadZipFile,
    zlib.error,
    lzma.LZMAError,
    EOFError,
    OSError,
    NotImplementedError,
    ValueError,
)
_ENCRYPTED, _UTF8_NAME = 0x1, 0x800
_UNICODE_PATH_FIELD, _MADE_ON_DOS = 0x7075, 0
_SNAPSHOTS = frozenset({"#snapshot", "@recently-snapshot", "~snapshot", ".snapshot", ".snapshots", ".zfs"})
_CLUTTER = _SNAPSHOTS | {
    *("$recycle.bin", "recycler", "#recycle", "@recycle", "network trash folder"),
    *("__macosx", "@eadir", "system volume information", "lost+found"),
    *("thumbs.db", "ehthumbs.db", "desktop.ini", "icon\r"),
}
_NO_ENCODING = (
    "the zip does not say how its names are encoded. "
    "Unpack it on the computer that made it, and zip the folder again with 7-Zip."
)


def is_clutter(name: str) -> bool:
    """Is this a file or folder that an operating system, a network drive or Office left behind?"""
    return name.startswith((".", "~$")) or name.lower() in _CLUTTER


def is_snapshot(name: str) -> bool:
    return name.lower() in _SNAPSHOTS


def _unicode_path(extra: bytes, stored_name: bytes) -> bytes | None:
    """Read Info-ZIP's Unicode Path field, which `zipfile` does only from Python 3.12."""
    while len(extra) >= 4:
        kind, size = struct.unpack_from("<HH", extra)
        body, extra = extra[4 : 4 + size], extra[4 + size :]
        if kind == _UNICODE_PATH_FIELD and body[:5] == struct.pack("<BI", 1, zlib.crc32(stored_name)):
            return body[5:]
    return None


def _name_of(info: zipfile.ZipInfo) -> str | None:
    """Return None for a name in a code page, since a zip does not say which one."""
    if info.flag_bits & _UTF8_NAME:
        return info.filename
    stored = info.orig_filename.encode("cp437")
    stated = _unicode_path(info.extra, stored)
    # Windows writes "?" for a letter that its code page lacks.
    if not stated and b"?" in stored and info.create_system == _MADE_ON_DOS:
        return None
    # macOS writes UTF-8 names without setting the flag that says so.
    with suppress(UnicodeError):
        return (stated or stored).decode("utf-8")
    return None


class _FileOnDemand:
    """A file that is open only inside `with`, since Windows lets nobody move or delete an open one."""

    def __init__(self, path: Path) -> None:
        self._path, self._readers, self._lock = path.absolute(), 0, threading.Lock()

    def __enter__(self) -> None:
        with self._lock:
            if not self._readers:
                self._file = self._path.open("rb")
            self._readers += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._readers -= 1
            if not self._readers:
                self._file.close()

    def __getattr__(self, name: str) -> Any:
        return getattr(self._file, name)


class Archive:
    def __init__(
        self, path: Path, max_unpacked: int = MAX_UNPACKED_BYTES, content: bytes | None = None
    ) -> None:
        """With `content`, the zip is read from memory and `path` only names it in errors."""
        self.path = path
        self._opened: AbstractContextManager[None] = _FileOnDemand(path) if content is None else nullcontext()
        file = cast(IO[bytes], self._opened) if content is None else io.BytesIO(content)
        try:
            with self._opened:
                self._zip = zipfile.ZipFile(file)
        except _ZIP_ERRORS as error:
            raise UnreadableFile(path, f"not a readable zip file ({first_line(error)})") from error
        infos = self._zip.infolist()
        if len(infos) > MAX_MEMBERS:
            raise UnreadableFile(path, f"holds {len(infos):,} files; the limit is {MAX_MEMBERS:,}")
        if (size := sum(info.file_size for info in infos)) > max_unpacked:
            cause = f"would unpack to {size // 2**20:,} MiB; the limit is {max_unpacked // 2**20:,} MiB"
            raise UnreadableFile(path, cause)
        self.comment = self._zip.comment
        self.members: dict[str, zipfile.ZipInfo] = {}
        self.clutter = 0
        self.refused: list[Skipped] = []
        for info in infos:
            self._list(info)
        if self.refused and not self.members:
            raise UnreadableFile(path, self.refused[0].cause)

    def _list(self, info: zipfile.ZipInfo) -> None:
        told = _name_of(info)
        name = (told or re.sub("[^ -~]", "?", info.filename)).replace("\\", "/")
        parts = [part for part in name.split("/") if part not in ("", ".")]
        if ".." in parts:
            raise UnreadableFile(self.path, f'"{name}" points outside the zip file')
        if not parts or name.endswith("/"):
            return
        member = "/".join(parts)
        if any(map(is_clutter, parts)):
            self.clutter += 1
        elif told is None:
            self.refused.append(Skipped(self.path / member, _NO_ENCODING))
        else:
            if member in self.members:
                self.refused.append(Skipped(self.path / member, "a later file in the zip has the same name"))
            self.members[member] = info

    @contextmanager
    def open(self, member: str) -> Iterator[IO[bytes]]:
        info, path = self.members[member], self.path / member
        if info.flag_bits & _ENCRYPTED:
            raise UnreadableFile(path, "protected by a password. Unpack the zip file first.")
        if info.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            # zipfile cannot bound the memory that the other methods take.
            raise UnreadableFile(path, "not compressed with Deflate. Unpack the zip file first.")
        try:
            with self._opened, self._zip.open(info) as file:
                yield file
        except _ZIP_ERRORS as error:
            raise UnreadableFile(path, f"damaged in the zip ({first_line(error)})") from error

    def read(self, member: str) -> bytes:
        with self.open(member) as file:
            # Asking for the declared size keeps a member that lies about it from filling memory.
            return file.read(self.members[member].file_size + 1)


def open_archive(path: Path) -> Archive:
    """Return the archive, shared between calls for as long as its file is unchanged."""
    status = path.stat()
    return _open(path, (status.st_ino, status.st_size, status.st_mtime_ns))


def forget_archives() -> None:
    """Drop the listings of zips from memory."""
    _open.cache_clear()


@lru_cache(maxsize=8)
def _open(path: Path, _version: tuple[int, ...]) -> Archive:
    return Archive(path)
