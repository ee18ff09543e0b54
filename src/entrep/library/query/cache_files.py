"""Arrays with a JSON header, kept in a library's folder so that the next process need not make them again.

They are only caches. One that is lost, damaged, or made by another parser or model is made again.
"""

import json
import zipfile
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from entrep.core.atomic import atomic_file
from entrep.core.errors import EntrepError
from entrep.core.growing_arrays import with_room
from entrep.library.query.active_model import ActiveModel
from entrep.library.storage.store import LibraryStore
from entrep.library.storage.work import working

_FORMAT = 1
_DAMAGE = OSError, EOFError, KeyError, ValueError, NotImplementedError, RuntimeError, zipfile.BadZipFile

Header = dict[str, Any]
Arrays = dict[str, Any]


def _made_by(store: LibraryStore, model: ActiveModel) -> str:
    """Stand for this library, its model, and all that decides how a text is parsed."""
    ontology = model.text_pipeline.parser.ontology
    return store.pseudonym(
        f"{_FORMAT} {version('entrep')} {model.engine.manifest.fingerprint} {ontology.fingerprint}"
    )


def write_cache(store: LibraryStore, model: ActiveModel, name: str, header: Header, arrays: Arrays) -> None:
    """Call in the transaction that the content was read in, which a removal waits for."""
    content = json.dumps(header | {"made_by": _made_by(store, model)}).encode()
    with (
        suppress(EntrepError),  # A full disk must not stop searching.
        working(store),
        atomic_file(store.folder / name) as partial,
        partial.open("wb") as file,
    ):
        np.savez(file, header=np.frombuffer(content, np.uint8), epoch=store.settings()["epoch"], **arrays)


def read_cache(store: LibraryStore, model: ActiveModel, name: str) -> tuple[Header, Arrays] | None:
    """The zip's checksums show damage. With room to grow, the next import does not hold an array twice."""
    with suppress(*_DAMAGE), (store.folder / name).open("rb") as file, np.load(file) as stored:
        if (header := json.loads(stored["header"].tobytes()))["made_by"] == _made_by(store, model):
            return header, {key: with_room(stored[key]) for key in stored if key not in ("header", "epoch")}
    return None


def is_current(store: LibraryStore, path: Path) -> bool:
    """Was this cache written since the last removal? It then holds nothing of what was removed."""
    with suppress(*_DAMAGE), path.open("rb") as file, np.lib.npyio.NpzFile(file) as stored:
        return bool(stored["epoch"] == store.settings()["epoch"])
    return False
