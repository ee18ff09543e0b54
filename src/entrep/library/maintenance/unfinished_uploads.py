"""Take a removed patient's files out of the uploads that wait to be resumed."""

import io
import re
import zipfile
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path

from entrep.core.errors import EntrepError, UnreadableFile
from entrep.core.files import file_digest, is_zip, list_files, read_bytes
from entrep.core.names import name_key
from entrep.imaging.formats import is_media, open_media
from entrep.library.maintenance.leftovers import delete
from entrep.library.storage.contents import was_removed
from entrep.library.storage.imports import delete_import, live_upload_folders, stored_imports
from entrep.library.storage.store import LibraryStore

_MAX_TABLE_BYTES = 32 * 2**20


def _table_text(path: Path) -> str:
    """A workbook is a zip of XML. `name_key` drops the zero bytes of UTF-16."""
    content = read_bytes(path, _MAX_TABLE_BYTES)
    if zipfile.is_zipfile(io.BytesIO(content)):
        with zipfile.ZipFile(io.BytesIO(content)) as workbook:
            if sum(part.file_size for part in workbook.infolist()) > _MAX_TABLE_BYTES:
                raise UnreadableFile(path, "is too large to search")
            content = re.sub(rb"<[^>]*>", b" ", b" ".join(map(workbook.read, workbook.namelist())))
    return content.decode(errors="replace")


class _PatientSearch:
    def __init__(self, store: LibraryStore, patients: Collection[str]) -> None:
        self._store, self._patients = store, patients

    def named_in(self, text: str) -> bool:
        text = name_key(text)
        return any(re.search(rf"(?<![^\W_]){re.escape(key)}(?![^\W_])", text) for key in self._patients)

    def found_in(self, path: Path, upload: Path) -> bool:
        if self.named_in(str(path.relative_to(upload))):
            return True
        try:
            if is_zip(path):
                return any(self.found_in(member, upload) for member in list_files(path) or ())
            if not is_media(path):
                return bool(self._patients) and self.named_in(_table_text(path))
            if was_removed(self._store, file_digest(path)):
                return True
        except (EntrepError, zipfile.BadZipFile):
            return True  # Nobody can tell whose it is.
        with suppress(UnreadableFile), open_media(path) as media:
            return name_key(media.tags.get("group", "")) in self._patients
        return False


def _files_to_delete(search: _PatientSearch, upload: Path) -> Iterator[Path]:
    """Yield the upload itself where a table or a zip must go: the rest would be filed wrongly without it."""
    for path in sorted(path for path in upload.rglob("*") if path.is_file()):
        if path.parent == upload and path.suffix == ".partial":
            yield path  # A file that has not arrived in full has no name or digest to tell whose it is.
        elif path.stat().st_size and search.found_in(path, upload):
            yield path if not is_zip(path) and is_media(path) else upload
    yield from (path for path in upload.rglob("*") if path.is_dir() and search.named_in(path.name))


def prune_uploads(store: LibraryStore, patients: Collection[str]) -> tuple[int, list[str]]:
    """Return how many uploads lost files, and why any file stayed. `patients` are keys."""
    search, pruned, causes = _PatientSearch(store, patients), 0, []
    for upload in sorted(live_upload_folders(store)):
        ordered_for = [order.details.get("patient") or "" for order in stored_imports(store, upload.name)]
        theirs = any(name_key(patient) in patients for patient in ordered_for)
        paths = [upload] if theirs else [*_files_to_delete(search, upload)]
        if upload in paths:
            delete_import(store, upload.name)
        pruned += bool(paths)
        causes += delete(paths)
    return pruned, causes
