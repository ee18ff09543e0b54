"""A list of predictions as a table, and as pictures in Jupyter."""

from collections.abc import Iterable, Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any

from entrep.core.errors import UnreadableFile
from entrep.core.files import MemoryFile
from entrep.core.notebook import MAX_PICTURES, dataframe, html_pictures
from entrep.core.records import Results, Skipped
from entrep.imaging.formats import read_picture
from entrep.imaging.write import thumbnail
from entrep.model.engine import Engine, Prediction

_COLUMNS = [field.name for field in fields(Prediction) if field.name != "probabilities"]


def _answer(name: str | None, probability: float | None) -> str | None:
    return name if probability is None else f"{name} {probability:.0%}"


def _caption(prediction: Prediction) -> list[str | None]:
    return [
        _answer(prediction.region, prediction.probability),
        _answer(prediction.type, prediction.type_probability),
        prediction.flag and f"flagged as {prediction.flag}",
        prediction.path.name,
    ]


class Predictions(Results[Prediction]):
    """Of the `frames` in memory it keeps only the thumbnails that it would show."""

    def __init__(
        self, items: Iterable[Prediction], skipped: Iterable[Skipped], engine: Engine, frames: Sequence[Path]
    ) -> None:
        super().__init__(items, skipped)
        head = engine.heads.region
        self._classes = head.classes if head and head.temperature is not None else ()
        self._preprocess = engine.manifest.image_encoders[0].preprocess
        self._synthetic = engine.manifest.synthetic
        shown = {prediction.path for prediction in self[:MAX_PICTURES]}
        in_memory = (frame for frame in frames if isinstance(frame, MemoryFile) and frame in shown)
        self._thumbnails = {Path(frame): self._draw(frame) for frame in in_memory}

    def _draw(self, path: Path) -> bytes | None:
        try:
            image = self._preprocess.shrunk(read_picture(path))
        except UnreadableFile:
            return None
        return thumbnail(image, self._preprocess.field_of_view(image))

    def to_dataframe(self) -> Any:
        """Return a pandas DataFrame, with a column `probability_CLASS` for each class."""
        columns, rows = prediction_table(self, probabilities=True)
        return dataframe(rows, columns)

    def _repr_html_(self) -> str:
        pictures = [
            (self._thumbnails.get(p.path) or self._draw(p.path), _caption(p)) for p in self[:MAX_PICTURES]
        ]
        notes = [f"Files skipped: {len(self.skipped)}. `skipped` names them."] if self.skipped else []
        return html_pictures(pictures, len(self), notes=notes, synthetic=self._synthetic)


def prediction_table(
    predictions: Predictions, probabilities: bool
) -> tuple[list[str], list[dict[str, object]]]:
    """Return the columns and the rows. The columns are the model's, whichever frames were flagged."""
    classes = {f"probability_{name}": name for name in predictions._classes} if probabilities else {}
    rows = [
        {column: getattr(prediction, column) for column in _COLUMNS}
        | {
            column: prediction.probabilities[name]
            for column, name in classes.items()
            if prediction.probabilities
        }
        for prediction in predictions
    ]
    return [*_COLUMNS, *classes], rows
