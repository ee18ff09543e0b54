"""Open a library, add to it and query it."""

from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from entrep.core.atomic import atomic_folder
from entrep.core.errors import EntrepError, UnreadableFile
from entrep.core.files import PathLike, find_frames, read_bytes, version_of
from entrep.library.ingest import Added, ingest
from entrep.library.store import DATABASE, Store
from entrep.runtime.engine import Engine, Reading
from entrep.runtime.manifest import MANIFEST
from entrep.runtime.model import Files, Model, engine_of
from entrep.search.gallery import Gallery

_MODEL = "model"


@dataclass(frozen=True)
class Hit:
    """`score` is a cosine, not a confidence. `region` is the model's answer, None for a flagged frame."""

    path: Path
    score: float
    region: str | None


def _create(folder: Path, engine: Engine) -> None:
    """The library gets its own copy of the model, so that training again cannot strand it."""
    with atomic_folder(folder) as partial:
        (partial / _MODEL).mkdir()
        for name in engine.manifest.files:
            (partial / _MODEL / name).write_bytes(engine.content(name))
        (partial / _MODEL / MANIFEST).write_text(engine.manifest.model_dump_json(indent=1), encoding="utf-8")
        with closing(Store(partial)) as store:
            store.set("model", engine.manifest.fingerprint)


def _current_path(files: list[tuple[Path, str]]) -> Path:
    """Of the places where a frame was seen, prefer one where it still is."""
    for path, version in files:
        with suppress(UnreadableFile):
            if version_of(path) == version:
                return path
    return files[0][0]


class Library:
    """A searchable archive. It points at the user's files and never changes them."""

    def __init__(self, store: Store, engine: Engine) -> None:
        self._store, self._engine = store, engine
        self._galleries: dict[str, tuple[object, Gallery[int]]] = {}

    @classmethod
    def open(cls, folder: PathLike, *, model: Model | PathLike | None = None) -> "Library":
        """Open a library, or with a model create one. An existing library accepts only its own model."""
        folder = Path(folder)
        given = None if model is None else engine_of(model)
        if not (folder / DATABASE).is_file():
            if given is None:
                raise EntrepError(f"{folder}: no library here. Make one with `entrep index` and a --model.")
            _create(folder, given)
        store = Store(folder)
        try:
            engine = given or Engine(folder / _MODEL)
            if (own := store.setting("model")) != engine.manifest.fingerprint:
                raise EntrepError(
                    f"{folder}: was built by another model ({own}, not {engine.manifest.fingerprint}). "
                    "To rebuild it with this one, index the frames into a new library folder."
                )
        except BaseException:
            store.close()
            raise
        return cls(store, engine)

    def close(self) -> None:
        self._store.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __len__(self) -> int:
        return self._store.count()

    def add(self, files: Files) -> Added:
        """Add files, and the frames in folders and zips. The same content is stored once."""
        return ingest(self._store, self._engine, find_frames(files))

    def similar(self, file: PathLike, k: int = 10) -> list[Hit]:
        """Return the frames most like this one. The frame itself is never among them."""
        reading = self._engine.read(read_bytes(Path(file)), file)
        vector = self._engine.heads.image_vector(reading.features)
        return self._hits("image", vector, k, self._store.frame_id(reading.digest))

    def search(self, words: str, k: int = 10) -> list[Hit]:
        """Return the frames that best fit the words, in English or Vietnamese."""
        return self._hits("text", self._engine.query_vector(words), k)

    def _gallery(self, space: str) -> Gallery[int]:
        revision = self._store.revision()
        if space not in self._galleries or self._galleries[space][0] != revision:
            self._galleries[space] = revision, Gallery(*self._store.vectors(space))
        return self._galleries[space][1]

    def _hits(self, space: str, query: np.ndarray, k: int, exclude: int | None = None) -> list[Hit]:
        if k < 1:
            raise EntrepError(f"k is {k}; it must be at least 1.")
        hits = []
        for key, score in self._gallery(space).rank(query, k, exclude):
            files, features, flag = self._store.frame(key)
            path = _current_path(files)
            region = self._engine.predict(path, Reading("", features, flag)).region
            hits.append(Hit(path, score, region))
        return hits
