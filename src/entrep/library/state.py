"""An open library: its database, and the model and the frames as they stand now."""

import secrets
import threading
from contextlib import closing
from pathlib import Path

from entrep.core.atomic import atomic_folder
from entrep.heads.bundle import Heads
from entrep.library.indexes import Indexes, kinds_of
from entrep.library.regions import Regions
from entrep.library.shelf import Shelf
from entrep.library.store import Store
from entrep.runtime.engine import Engine
from entrep.runtime.manifest import MANIFEST, ONTOLOGY
from entrep.runtime.wording import Wording

MODELS = "models"


def copy_model(engine: Engine, library: Path) -> None:
    """The library gets its own copy, so that training again cannot strand it."""
    with atomic_folder(library / MODELS / engine.manifest.fingerprint, lambda _: True) as partial:
        for name in engine.manifest.files:
            (partial / name).write_bytes(engine.content(name))
        (partial / MANIFEST).write_text(engine.manifest.model_dump_json(indent=1), encoding="utf-8")


def create(folder: Path, engine: Engine) -> None:
    with atomic_folder(folder) as partial:
        copy_model(engine, partial)
        with closing(Store(partial)) as store, store.writing():
            store.set("model", engine.manifest.fingerprint)
            store.set("salt", secrets.token_hex(32))
            for counter in ("lesson", "epoch", "revision", "rebuilds"):
                store.set(counter, 0)


class State:
    """It follows what other threads and processes do to the library, and is safe to share."""

    def __init__(self, store: Store, known: Engine | None = None) -> None:
        """`known` saves loading the library's own copy of that model."""
        self.store, self._trained = store, known
        self._current: tuple[tuple[str, int], Engine, Wording, Regions] | None = None
        self._shelf: Shelf | None = None
        self._indexes = Indexes(store)
        self._model_lock, self._shelf_lock = threading.RLock(), threading.Lock()

    def trained(self) -> Engine:
        """Return the model without what it learnt here."""
        with self._model_lock:
            fingerprint = self.store.settings()["model"]
            if self._trained is None or self._trained.manifest.fingerprint != fingerprint:
                self._trained = Engine(self.store.folder / MODELS / fingerprint)
            return self._trained

    def taught(self, lesson: int) -> Engine:
        heads = self.store.value("SELECT heads FROM lessons WHERE id = ?", lesson)
        return self.trained().with_heads(Heads.from_bytes(heads)) if lesson else self.trained()

    def _model(self) -> tuple[Engine, Wording, Regions]:
        with self._model_lock, self.store.reading():
            settings, old = self.store.settings(), self._current
            key = settings["model"], settings["lesson"]
            if old is None or old[0] != key:
                engine = self.taught(key[1])
                if old and old[0][0] == key[0]:
                    old = key, engine, old[2].with_engine(engine), old[3]
                else:
                    wording = Wording(engine, self.store.folder / ONTOLOGY)
                    old = key, engine, wording, Regions(engine.manifest.labels, wording.parser)
                self._current = old
            return old[1:]

    def engine(self) -> Engine:
        return self._model()[0]

    def regions(self) -> Regions:
        return self._model()[2]

    def shelf(self) -> Shelf:
        """Only what changed is loaded again, so that searching stays quick during an import."""
        with self._shelf_lock, self.store.reading():
            settings, shelf = self.store.settings(), self._shelf
            outgrown = shelf is not None and not shelf.large and len(shelf) >= self._indexes.exact_below
            if shelf is None or shelf.epoch != settings["epoch"] or outgrown:
                shelf = Shelf(self.store, *self._model(), self._indexes)
            self._shelf = None  # If loading fails halfway, the next call starts afresh.
            self._shelf = shelf.at(settings["revision"])
            return self._shelf

    def make_indexes(self) -> None:
        """Do it when a library grows large, so that no search has to. Searches add later frames."""
        self._indexes.make(kinds_of(self.engine()))
