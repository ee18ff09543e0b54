"""Find and delete the files that no row names. The caller holds off work, whose files look the same."""

import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path

from entrep.core.atomic import is_temporary, temporaries_of
from entrep.core.errors import first_line
from entrep.core.file_in_use import retry_while_in_use
from entrep.core.locks import LOCKS
from entrep.library.storage.imports import live_upload_folders
from entrep.library.storage.layout import (
    INCOMING,
    INDEXES,
    MODELS,
    OUTGOING,
    PREVIEWS,
    SHARDS,
    TARGETS,
    UPLOADS,
)
from entrep.library.storage.paths import stored_text
from entrep.library.storage.removals import stored_digests
from entrep.library.storage.store import LibraryStore
from entrep.model.manifest import ONTOLOGY

_OWN = {INCOMING, INDEXES, LOCKS, MODELS, ONTOLOGY, OUTGOING, PREVIEWS, SHARDS, TARGETS, UPLOADS}
_DATABASE_SUFFIXES = ".sqlite", ".sqlite-wal", ".sqlite-shm"


def copies(store: LibraryStore) -> Iterator[tuple[Path, str]]:
    """Yield each uploaded copy and each preview, with the digest that it is named for."""
    for name in (UPLOADS, PREVIEWS):
        for path in (store.folder / name).rglob("*"):
            if not path.is_dir():
                yield path, path.name.partition(".")[0]


def _interrupted_copies(store: LibraryStore) -> Iterator[Path]:
    """The record of a copy on a drive that is away stays, until the drive is back."""
    for record in (store.folder / TARGETS).glob("*"):
        target = Path(stored_text(record.read_bytes()))
        if not target.name:
            yield record
        elif target.parent.is_dir():
            yield from temporaries_of(target)
            yield record


def find_leftovers(store: LibraryStore) -> list[Path]:
    folder, stored = store.folder, stored_digests(store)
    uploads = [*(folder / INCOMING).glob("*")]
    found = [
        *_interrupted_copies(store),
        *(path for path, digest in copies(store) if digest not in stored),
        *sorted(set(uploads) - live_upload_folders(store)),
        *(folder / OUTGOING).glob("*"),
        *(
            path
            for name in ("", MODELS, INDEXES)
            for path in (folder / name).glob(".*")
            if is_temporary(path)
        ),
    ]
    return [*dict.fromkeys(found)]


def other_files(store: LibraryStore) -> list[str]:
    """Name what someone else put into the library's folder. It is never deleted."""
    names = (path.name for path in store.folder.iterdir() if not is_temporary(path))
    return sorted(name for name in names if name not in _OWN and not name.endswith(_DATABASE_SUFFIXES))


def delete(paths: Iterable[Path]) -> list[str]:
    """Go on past a file that cannot be deleted, and return why it could not.

    A cause names no file, since a file's name may identify a patient.
    """
    causes: list[str] = []
    for path in paths:
        if causes and path.parent.name == TARGETS:
            continue  # It may be all that leads to the copy that stayed.
        try:
            if path.is_dir() and not path.is_symlink():
                shutil.rmtree(path, ignore_errors=True)  # Takes all that can go; the next call says why not.
                retry_while_in_use(shutil.rmtree, path)
            else:
                retry_while_in_use(path.unlink)
        except FileNotFoundError:
            continue
        except OSError as error:
            causes.append(f"A file cannot be deleted: {first_line(error)}.")
    return causes
