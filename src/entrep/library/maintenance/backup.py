"""Copy a library while it is in use."""

import os
import shutil
from contextlib import closing, suppress
from datetime import datetime
from pathlib import Path

from entrep.core.atomic import atomic_folder
from entrep.core.database import copy_database
from entrep.core.errors import EntrepError
from entrep.library.maintenance.leftovers import copies
from entrep.library.storage.layout import DATABASE, MODELS, UPLOADS
from entrep.library.storage.removals import stored_digests
from entrep.library.storage.store import LibraryStore
from entrep.library.storage.work import writing_copy
from entrep.model.manifest import ONTOLOGY


def unquoted(path: str | Path) -> Path:
    """File managers put quotes around a copied path."""
    text = str(path).strip()
    return Path(text[1:-1] if len(text) > 2 and text[0] == text[-1] in "\"'" else path).expanduser()


def dated_name(at: datetime) -> str:
    return f"entrep-backup-{at:%Y-%m-%d-%H%M%S}"


def _copy_uploads(store: LibraryStore, partial: Path) -> None:
    with closing(LibraryStore(partial)) as copy:
        stored = stored_digests(copy)
    for path, digest in copies(store):
        if digest in stored and path.is_relative_to(store.folder / UPLOADS):
            target = partial / path.relative_to(store.folder)
            target.parent.mkdir(parents=True, exist_ok=True)
            with suppress(FileNotFoundError):  # It was removed meanwhile.
                shutil.copy2(path, target)


def backup(store: LibraryStore, out: Path) -> Path:
    """Return the copy, which is itself a library. The database goes first, and decides which uploads do."""
    out = unquoted(out).absolute()
    if os.path.ismount(out):  # A drive's top folder cannot be replaced, and the system keeps files there.
        out /= dated_name(datetime.now())
    if out.resolve().is_relative_to(store.folder.resolve()):
        raise EntrepError(f"{out}: lies inside the library. Choose a place outside it.")
    with writing_copy(store, out), atomic_folder(out, mode=store.folder.stat().st_mode) as partial:
        for database in {store.folder / DATABASE, *store.folder.glob("*.sqlite")}:
            copy_database(database, partial / database.name)
        shutil.copytree(store.folder / MODELS, partial / MODELS, ignore=shutil.ignore_patterns(".*"))
        _copy_uploads(store, partial)
        if (store.folder / ONTOLOGY).is_file():
            shutil.copy(store.folder / ONTOLOGY, partial)
    return out
