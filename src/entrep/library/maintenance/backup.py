"""Copy a library while it is in use."""

import shutil
from pathlib import Path

from entrep.core.atomic import atomic_folder
from entrep.core.database import copy_database
from entrep.core.errors import EntrepError
from entrep.library.storage.layout import DATABASE, MODELS, UPLOADS
from entrep.library.storage.store import LibraryStore
from entrep.model.manifest import ONTOLOGY


def backup(store: LibraryStore, out: Path) -> None:
    """The copy is itself a library. The database goes first, so that it names no file that the copy lacks."""
    if out.resolve().is_relative_to(store.folder.resolve()):
        raise EntrepError(f"{out}: lies inside the library. Choose a place outside it.")
    with atomic_folder(out) as partial:
        for database in {store.folder / DATABASE, *store.folder.glob("*.sqlite")}:
            copy_database(database, partial / database.name)
        for name in (MODELS, UPLOADS):
            if (store.folder / name).is_dir():
                shutil.copytree(store.folder / name, partial / name, ignore=shutil.ignore_patterns(".*"))
        if (store.folder / ONTOLOGY).is_file():
            shutil.copy(store.folder / ONTOLOGY, partial)
