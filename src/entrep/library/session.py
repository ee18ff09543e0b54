"""An open library: its database, and the model and the frames as they stand now."""

import secrets
import threading
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

from entrep.core.atomic import atomic_folder
from entrep.core.errors import EntrepError
from entrep.core.progress import track
from entrep.library.query.active_model import ActiveModel
from entrep.library.query.descriptions import (
    DESCRIPTION_FILE,
    save_descriptions,
    stored_descriptions,
    unprepared_descriptions,
)
from entrep.library.query.frame_table import FrameTable
from entrep.library.query.snapshot import LibrarySnapshot
from entrep.library.query.table_file import TABLE_FILE, load_table, save_table
from entrep.library.regions import RegionNames
from entrep.library.storage.index_files import IndexFiles, kinds_of
from entrep.library.storage.layout import MODELS
from entrep.library.storage.lessons import lesson_heads
from entrep.library.storage.store import Epoch, LibraryStore
from entrep.model.engine import Engine
from entrep.model.manifest import MANIFEST, ONTOLOGY
from entrep.retrieval.text_pipeline import TextPipeline

# With fewer, no import needs to load the library.
_MIN_FRAMES_TO_SAVE = 1000


def copy_model(engine: Engine, library: Path) -> None:
    """The library gets its own copy, so that training again cannot strand it."""
    with atomic_folder(library / MODELS / engine.manifest.fingerprint, lambda _: True) as partial:
        for name in engine.manifest.files:
            (partial / name).write_bytes(engine.content(name))
        (partial / MANIFEST).write_text(engine.manifest.model_dump_json(indent=1), encoding="utf-8")


def create(folder: Path, engine: Engine) -> None:
    with atomic_folder(folder) as partial:
        copy_model(engine, partial)
        with closing(LibraryStore(partial)) as store, store.writing():
            store.set("model", engine.manifest.fingerprint)
            store.set("salt", secrets.token_hex(32))
            for counter in ("lesson", "epoch", "revision", "rebuilds"):
                store.set(counter, 0)


class LibrarySession:
    """It follows what other threads and processes do to the library, and is safe to share."""

    def __init__(self, store: LibraryStore, loaded: Engine | None = None) -> None:
        """`loaded` saves loading the library's own copy of that model."""
        self.store = store
        self._trained = loaded and loaded.with_folder(store.folder / MODELS / loaded.manifest.fingerprint)
        self._active: tuple[str, int, ActiveModel | None] = "", 0, None
        self._snapshot: LibrarySnapshot | None = None
        self._indexes = IndexFiles(store)
        self._model_lock, self._snapshot_lock = threading.RLock(), threading.RLock()

    def trained(self) -> Engine:
        """Return the model without what it learnt here."""
        with self._model_lock:
            fingerprint = self.store.settings()["model"]
            if self._trained is None or self._trained.manifest.fingerprint != fingerprint:
                self._trained = Engine(self.store.folder / MODELS / fingerprint)
            return self._trained

    def with_lesson(self, lesson: int) -> Engine:
        return self.trained().with_heads(lesson_heads(self.store, lesson)) if lesson else self.trained()

    def _model(self) -> ActiveModel:
        with self._model_lock, self.store.reading():
            settings, (fingerprint, lesson, model) = self.store.settings(), self._active
            if model is None or fingerprint != settings["model"]:
                engine = self.with_lesson(settings["lesson"])
                text = TextPipeline(engine, self.store.folder / ONTOLOGY)
                model = ActiveModel(engine, text, RegionNames(engine.manifest.labels, text.parser))
            elif lesson != settings["lesson"]:
                engine = self.with_lesson(settings["lesson"])
                model = ActiveModel(engine, model.text_pipeline.with_engine(engine), model.regions)
            self._active = settings["model"], settings["lesson"], model
            return model

    def engine(self) -> Engine:
        return self._model().engine

    def regions(self) -> RegionNames:
        return self._model().regions

    def _updated_table(self, earlier: FrameTable | None) -> FrameTable:
        """After a lesson every frame is read again, but no record is parsed again."""
        model, settings, store = self._model(), self.store.settings(), self.store
        epoch, revision = Epoch.of(settings), settings["revision"]
        if earlier is None or earlier.model.regions is not model.regions:
            earlier = load_table(store, model)
        is_older = earlier and earlier.epoch <= epoch and earlier.revision <= revision
        if earlier and is_older and earlier.epoch.rewrites == epoch.rewrites:
            earlier = earlier if earlier.epoch == epoch else earlier.without_removed(store, epoch)
            count = len(earlier.ids) + store.count(after=earlier.last_frame)
            if earlier.with_embeddings == (count < self._indexes.exact_below):
                return earlier.updated(store, revision, None)
        table = FrameTable(model, epoch, store.count() < self._indexes.exact_below)
        return table.updated(store, revision, earlier)

    def snapshot(self) -> LibrarySnapshot:
        """Only what changed is loaded again, so that searching stays quick during an import."""
        with self._snapshot_lock, self.store.reading():
            settings, previous = self.store.settings(), self._snapshot
            earlier = None if previous is None else previous.table
            if previous is not None:
                outgrown = not previous.large and len(previous) >= self._indexes.exact_below
                if previous.epoch != Epoch.of(settings) or outgrown:
                    previous = None
                elif previous.table.revision == settings["revision"]:
                    return previous
            self._snapshot = None  # If loading fails halfway, the next call starts afresh.
            table = self._updated_table(earlier)
            if previous is not None and previous.large == table.with_embeddings:
                previous = None
            # Whoever removes frames saves the table. A search that did would wait for the whole removal.
            if previous is None and not (earlier and earlier.epoch.removals < table.epoch.removals):
                save_table(self.store, table)
            self._snapshot = LibrarySnapshot(self.store, table, self._indexes, previous)
            return self._snapshot

    @contextmanager
    def reading(self) -> Iterator[LibrarySnapshot]:
        """In the block the database stays as the snapshot has it, whatever is removed meanwhile."""
        with ExitStack() as stack:
            # The transaction begins under the lock, so that it is never older than the cached snapshot.
            with self._snapshot_lock:
                stack.enter_context(self.store.reading())
                snapshot = self.snapshot()
            yield snapshot

    def make_indexes(self) -> None:
        """Call after an import, so that no search has to parse its descriptions or make an index."""
        self._indexes.make(kinds_of(self.engine()))
        if self.store.last_frame() >= _MIN_FRAMES_TO_SAVE:
            with self._snapshot_lock, self.store.reading():
                save_table(self.store, self.snapshot().table)
            self.prepare_descriptions()

    def prepare_descriptions(self) -> None:
        """They are encoded outside any transaction, so that no removal has to wait for it."""
        if not (texts := unprepared_descriptions(snapshot := self.snapshot())):
            return
        for text in track(texts, len(texts), "Encoding descriptions"):
            snapshot.text_pipeline.prepare(text)
        with self.reading() as current:
            save_descriptions(current)

    @contextmanager
    def keeping_caches(self) -> Iterator[None]:
        """A removal deletes the cache files, and parsing a large library's descriptions takes minutes.

        So they are loaded first, and then written again without what was removed.
        """
        if not any((self.store.folder / name).exists() for name in (TABLE_FILE, DESCRIPTION_FILE)):
            yield
            return
        with suppress(EntrepError):  # Nothing may stand in a removal's way.
            stored_descriptions(self.snapshot())
        try:
            yield
        finally:
            with suppress(EntrepError), self.reading() as snapshot:
                save_table(self.store, snapshot.table)
                save_descriptions(snapshot)
