"""Answer a dataset's queries. The model and the ranking get a test frame's pixels and nothing else."""

from collections.abc import Callable, Iterable
from pathlib import Path

import numpy as np

from entrep.core.errors import EntrepError
from entrep.core.progress import note
from entrep.core.records import Skipped
from entrep.data.dataset import Dataset, frames_to_classify, image_gallery, text_queries
from entrep.evaluation.truth import frame_names
from entrep.language.queries import check_query
from entrep.runtime.engine import Engine, Prediction
from entrep.search.gallery import Gallery


class Answers:
    """Reads each frame once, and answers by frame name or query text. Unreadable frames get no answer."""

    def __init__(self, engine: Engine, data: Dataset) -> None:
        self._engine, self._data = engine, data
        self._names = frame_names(data)
        self.skipped: list[Skipped] = []
        self._readings = dict(engine.read_files(list(self._names), "Encoding frames", self.skipped))
        if not self._readings:
            raise EntrepError(f"{data.source}: none of its frames can be read")

    def _gallery(self, paths: Iterable[Path], vector: Callable[[np.ndarray], np.ndarray]) -> Gallery[str]:
        readings = {self._names[path]: self._readings[path] for path in paths if path in self._readings}
        vectors = np.array([vector(reading.features) for reading in readings.values()])
        return Gallery(list(readings), [reading.digest for reading in readings.values()], vectors)

    def predictions(self) -> dict[str, Prediction]:
        return {
            record.name: self._engine.guess(record.path, self._readings[record.path])
            for record in frames_to_classify(self._data)
            if record.path in self._readings
        }

    def similar(self, k: int | None) -> dict[str, list[str]]:
        vector = self._engine.heads.image_vector
        paths = [record.path for record in image_gallery(self._data)]
        gallery = self._gallery(paths, vector)
        rankings = {
            self._names[path]: gallery.rank(vector(self._readings[path].features), k, self._names[path])
            for path in self._data.image_pairs or paths
            if path in self._readings
        }
        return {query: [name for name, _ in hits] for query, hits in rankings.items() if hits}

    def search(self, k: int | None) -> dict[str, list[str]]:
        gallery = self._gallery(self._readings, self._engine.text_vector)
        vectors = {}
        for text in text_queries(self._data):
            try:
                check_query(text)
            except EntrepError as error:
                note(f'{self._data.source}: "{text[:40]}" gets no answer. {error}')
            else:
                vectors[text] = self._engine.query_vector(text)
        return {text: [name for name, _ in gallery.rank(vector, k)] for text, vector in vectors.items()}
