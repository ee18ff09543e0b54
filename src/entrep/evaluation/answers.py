"""Answer a dataset's queries. The model and the ranking get a test frame's pixels and nothing else."""

from collections.abc import Container, Iterable, Iterator, Sequence
from functools import cached_property
from pathlib import Path

import numpy as np

from entrep.core.errors import EntrepError
from entrep.core.progress import note
from entrep.core.records import Skipped
from entrep.data.dataset import Dataset, frames_to_classify, image_gallery, text_queries
from entrep.data.truth import frame_names
from entrep.model.engine import Engine, Prediction
from entrep.retrieval.by_image import same_view, similar_cases
from entrep.retrieval.by_text import search
from entrep.retrieval.gallery import Gallery
from entrep.retrieval.text_pipeline import TextPipeline

_CASES = 10


class Answers:
    """Reads each frame once, and answers by frame name or query text. Unreadable frames get no answer."""

    def __init__(self, engine: Engine, data: Dataset) -> None:
        self._engine, self._data = engine, data
        self._names, self.text_pipeline = frame_names(data), TextPipeline(engine)
        self.skipped: list[Skipped] = []
        self._encodings = dict(engine.encode_files(list(self._names), "Encoding frames", self.skipped))
        if not self._encodings:
            raise EntrepError(f"{data.source}: none of its frames can be read")

    def _gallery(self, paths: Iterable[Path]) -> tuple[list[Path], Gallery]:
        """Return the paths in row order, and a gallery without records or groups."""
        rows = sorted(paths, key=lambda path: self._encodings[path].digest)
        encodings = [self._encodings[path] for path in rows]
        vectors = self._engine.vectors(np.array([encoding.features for encoding in encodings]))
        flagged = np.array([bool(encoding.flag) for encoding in encodings])
        return rows, Gallery(vectors, flagged, lambda row: np.asarray(encodings[row].patches))

    def features(self) -> dict[str, np.ndarray]:
        return {self._names[path]: encoding.features for path, encoding in self._encodings.items()}

    def predictions(self) -> dict[str, Prediction]:
        return self._predictions

    @cached_property
    def _predictions(self) -> dict[str, Prediction]:
        readable = (record for record in frames_to_classify(self._data) if record.path in self._encodings)
        return {r.name: self._engine.predict_unchecked(r.path, self._encodings[r.path]) for r in readable}

    def similar(self, k: int | None) -> dict[str, list[str]]:
        readable = [record.path for record in image_gallery(self._data) if record.path in self._encodings]
        if len(readable) < 2:
            return {}
        paths, gallery = self._gallery(readable)
        rankings = {}
        for row, path in enumerate(paths):
            if path in (self._data.image_pairs or self._encodings):
                query, patches = gallery.vectors.row(row), self._encodings[path].patches
                others = np.arange(len(paths)) != row
                hits = same_view(self._engine.heads, gallery, query, patches, k, others)
                rankings[path] = [self._names[paths[hit.row]] for hit in hits]
        return {name: rankings[path] for path, name in self._names.items() if path in rankings}

    def cases(self, names: Container[str]) -> Iterator[tuple[str, list[str]]]:
        paths, gallery = self._gallery(self._encodings)
        for row, path in enumerate(paths):
            if self._names[path] not in names:
                continue
            others = np.arange(len(paths)) != row
            hits = similar_cases(self._engine.heads, gallery, gallery.vectors.row(row), 0, _CASES, others)
            yield self._names[path], [self._names[paths[hit.row]] for hit in hits]

    def search(self, k: int | None, texts: Iterable[str] | None = None) -> dict[str, list[str]]:
        """Answer `texts`, or else the dataset's own queries."""
        paths, gallery = self._gallery(self._encodings)
        rankings = {}
        for text in text_queries(self._data) if texts is None else texts:
            try:
                query = self.text_pipeline.query(text)
            except EntrepError as error:
                note(f'{self._data.source}: "{text[:40]}" gets no answer. {error}')
            else:
                vector, every = self.text_pipeline.vector(query), np.ones(len(paths), bool)
                hits = search(self._engine.heads, gallery, query, vector, k, every)
                rankings[text] = [self._names[paths[hit.row]] for hit in hits]
        return rankings

    def describe(self, candidates: Sequence[str]) -> dict[str, str]:
        """Choose each frame's description from one list that serves them all."""
        paths, gallery = self._gallery(self._encodings)
        ranked = self.text_pipeline.rank(candidates, gallery.vectors, 1)
        return {self._names[path]: candidates[top[0][0]] for path, top in zip(paths, ranked, strict=True)}
