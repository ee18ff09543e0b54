"""Read zip files in place, within size limits. Nothing is ever unpacked to disk."""

import io
import lzma
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path
from typing import IO

from entrep.core.errors import UnreadableFile, first_line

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


def is_clutter(name: str) -> bool:
    """Is this a file or folder that an operating system or Office left behind?"""
    return name.startswith((".", "~$")) or name in ("__MACOSX", "$RECYCLE.BIN", "@eaDir")


def _name_of(info: zipfile.ZipInfo) -> str:
    name = info.filename
    if not info.flag_bits & _UTF8_NAME:
        # macOS writes UTF-8 names without setting the flag that says so.
        with suppress(UnicodeError):
            name = name.encode("cp437").decode("utf-8")
    return name.replace("\\", "/")


class Archive:
    def __init__(
        self, path: Path, max_unpacked: int = MAX_UNPACKED_BYTES, content: bytes | None = None
    ) -> None:
        """With `content`, the zip is read from memory and `path` only names it in errors."""
        self.path = path
        try:
            self._zip = zipfile.ZipFile(path if content is None else io.BytesIO(content))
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
        for info in infos:
            name = _name_of(info)
            parts = [part for part in name.split("/") if part not in ("", ".")]
            if ".." in parts:
                raise UnreadableFile(path, f'"{name}" points outside the zip file')
            if parts and not name.endswith("/") and not any(map(is_clutter, parts)):
                self.members["/".join(parts)] = info

    @contextmanager
    def open(self, member: str) -> Iterator[IO[bytes]]:
        info, path = self.members[member], self.path / member
        if info.flag_bits & _ENCRYPTED:
            raise UnreadableFile(path, "protected by a password. Unpack the zip file first.")
        if info.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            # zipfile cannot bound the memory that the other methods take.
            raise UnreadableFile(path, "not compressed with Deflate. Unpack the zip file first.")
        try:
            with self._zip.open(info) as file:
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
    """Let go of the open zip files, so that deleting one frees its space."""
    _open.cache_clear()


@lru_cache(maxsize=8)
def _open(path: Path, _version: tuple[int, ...]) -> Archive:
    return Archive(path)
