"""Open a library, add to it and query it."""

from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from entrep.core.atomic import atomic_folder
from entrep.core.errors import EntrepError, UnreadableFile, check_count
from entrep.core.files import PathLike, read_bytes, version_of
from entrep.core.names import name_key
from entrep.data.layout import group_in_name
from entrep.language.parser import Term
from entrep.library.ingest import Added, ingest
from entrep.library.records import frames_with_facts
from entrep.library.shelf import Filter, Shelf, wordings_in
from entrep.library.store import DATABASE, Store
from entrep.runtime.by_image import same_view, similar_cases
from entrep.runtime.by_words import search, vouched_for
from entrep.runtime.engine import Engine, Reading
from entrep.runtime.gallery import Ranked
from entrep.runtime.manifest import MANIFEST, ONTOLOGY
from entrep.runtime.model import Files, Model, engine_of
from entrep.runtime.wording import Description, Wording

_MODEL = "model"


@dataclass(frozen=True)
class Hit:
    """`score` orders hits and is not a confidence. `region` is the model's answer, None for a flagged frame.

    `fits` says whether the frame shows all that the words ask for, and is None where nobody can tell.
    """

    path: Path
    score: float
    region: str | None
    why: tuple[str, ...] = ()
    fits: bool | None = None
    description: str | None = None


class Hits(list[Hit]):
    """The best hit first. `reading` is how the words were read, and `warnings` what to tell the user."""

    def __init__(
        self, hits: Iterable[Hit] = (), reading: Iterable[Term] = (), warnings: Iterable[str] = ()
    ) -> None:
        super().__init__(hits)
        self.reading, self.warnings = list(reading), list(warnings)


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

    def __init__(self, store: Store, engine: Engine, wording: Wording) -> None:
        self._store, self._engine, self._wording = store, engine, wording
        self._loaded: Shelf | None = None

    @classmethod
    def open(cls, folder: PathLike, *, model: Model | PathLike | None = None) -> "Library":
        """Open a library, or with a model create one. An existing library accepts only its own model."""
        folder = Path(folder)
        given = None if model is None else engine_of(model)
        if not (folder / DATABASE).is_file():
            if given is None:
                raise EntrepError(f"{folder}: no library here. Make one with `entrep index`.")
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
        return cls(store, engine, Wording(engine, folder / ONTOLOGY))

    def close(self) -> None:
        self._store.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __len__(self) -> int:
        return self._store.count()

    def add(self, files: Files) -> Added:
        """Add files, and the frames in folders and zips with their labels. Equal content is stored once."""
        return ingest(self._store, self._engine, frames_with_facts(files, self._engine.manifest.labels))

    def similar(
        self,
        file: PathLike,
        k: int = 10,
        *,
        other_patients: bool = False,
        region: str | None = None,
        type: str | None = None,
        finding: str | None = None,
        device: str | None = None,
    ) -> Hits:
        """Return other views of this frame's site, or with `other_patients` like cases, one a patient."""
        check_count("k", k)
        engine, shelf, path = self._engine, self._shelf(), Path(file)
        allowed = shelf.matching(Filter(region, type, finding, device))
        reading = engine.read(read_bytes(path), file)
        query, group = engine.vectors(reading.features), group_in_name(path)
        if (key := self._store.frame_id(reading.digest)) in shelf.ids:
            allowed[shelf.ids.index(key)] = False
            group = shelf.facts[shelf.ids.index(key)].get("group", group)
        if not allowed.any():
            ranked = []
        elif other_patients:
            ranked = similar_cases(engine.heads, shelf.images, query, group and name_key(group), k, allowed)
        else:
            ranked = same_view(engine.heads, shelf.images, query, reading.patches, k, allowed)
        warnings = [f"The frame is flagged as {reading.flag}, so its matches may mean nothing."]
        return Hits(self._hits(shelf, ranked), (), warnings if reading.flag else ())

    def search(
        self,
        words: str,
        k: int = 10,
        *,
        region: str | None = None,
        type: str | None = None,
        finding: str | None = None,
        device: str | None = None,
    ) -> Hits:
        """Return the frames that best fit the words, in English or Vietnamese.

        Words that the model is blind to find only frames whose records say them, unless a filter is set.
        """
        check_count("k", k)
        query, shelf, wanted = (
            self._wording.query(words),
            self._shelf(),
            Filter(region, type, finding, device),
        )
        vector, allowed, warnings = self._wording.vector(query), shelf.matching(wanted), [*query.warnings()]
        if query.blind and wanted == Filter() and allowed.any():
            allowed = vouched_for(shelf.described, query)
            warnings.append(
                "Only frames whose stored description says so are shown."
                if allowed.any()
                else "No stored description says so."
            )
        ranked = (
            search(self._engine.heads, shelf.described, query, vector, k, allowed) if allowed.any() else []
        )
        if ranked and all(hit.fits is False for hit in ranked):
            warnings.append("Nothing in the library fits. These are only the nearest frames.")
        return Hits(self._hits(shelf, ranked), query.statement.terms, warnings)

    def describe(self, file: PathLike, k: int = 5) -> Description:
        """Rank descriptions and findings for a frame. The library's descriptions are candidates too."""
        stored = sorted({own for facts in self._shelf().facts if (own := wordings_in(facts))})
        return self._wording.describe(Path(file), k, stored)

    def _shelf(self) -> Shelf:
        if self._loaded is None or self._loaded.revision != self._store.revision():
            self._loaded = Shelf(self._store, self._engine, self._wording)
        return self._loaded

    def _hits(self, shelf: Shelf, ranked: Iterable[Ranked]) -> Iterator[Hit]:
        for hit in ranked:
            files, features, flag = self._store.frame(shelf.ids[hit.row])
            path = _current_path(files)
            region = self._engine.predict(path, Reading("", features, flag)).region
            description = next(iter(wordings_in(shelf.facts[hit.row])), None)
            why = (f"flagged as {flag}", *hit.why) if flag else hit.why
            yield Hit(path, hit.score, region, why, hit.fits, description)
