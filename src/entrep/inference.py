"""`Model`, the public interface to a model folder."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from entrep.core.errors import EntrepError, suggest
from entrep.core.files import FRAME_FORMATS, PathLike, find_frames, read_bytes
from entrep.core.labels import LabelSet
from entrep.core.notebook import dataframe
from entrep.core.progress import collecting_notes, report_skipped
from entrep.core.records import FileReport, Results, Skipped
from entrep.data.inventory import start_report, tables_of, take_inventory
from entrep.imaging.containers import VIDEO_SUFFIXES
from entrep.imaging.decode import decode
from entrep.imaging.in_memory import FrameLike, FramesLike, frame_path, frame_paths
from entrep.model.engine import Engine, Prediction
from entrep.model.occlusion import occlusion_map, side_by_side
from entrep.model.predictions import Predictions
from entrep.retrieval.text_pipeline import Description, TextPipeline


@dataclass(frozen=True, eq=False)
class Embedding:
    path: Path
    vector: np.ndarray


class Embeddings(Results[Embedding]):
    def to_dataframe(self) -> Any:
        """Return a pandas DataFrame with the columns `path`, `v0`, `v1` and so on."""
        columns = ["path", *(f"v{n}" for n in range(len(self[0].vector) if self else 0))]
        return dataframe((dict(zip(columns, (e.path, *e.vector), strict=True)) for e in self), columns)


@dataclass(frozen=True, eq=False)
class Explanation:
    """`evidence` is a grid over the field of view: the log-odds lost by hiding each cell."""

    prediction: Prediction
    evidence: np.ndarray
    picture: Image.Image


def space_of(engine: Engine, space: str) -> Callable[[np.ndarray], np.ndarray]:
    spaces = {"image": engine.heads.image_vector, "text": engine.text_vector}
    if space not in spaces:
        raise EntrepError(f'"{space}" is not a vector space. {suggest(space, spaces)}')
    return spaces[space]


def _by_name(skipped: Iterable[Skipped]) -> list[Skipped]:
    """Results name a frame in memory, and do not keep it alive."""
    return [replace(file, path=Path(file.path)) for file in skipped]


def _frames_to_classify(sources: list[Path]) -> tuple[list[Path], FileReport, list[Skipped]]:
    """Also return the report on all other files, and those of them that may hold frames."""
    inventories, frames, videos = [*map(take_inventory, sources)], list[Path](), list[Path]()
    skipped = [file for inventory in inventories for file in inventory.skipped]
    for file in skipped:
        report_skipped(file)
    for inventory in inventories:
        if inventory.only_named:  # A file that is named is tried whatever its suffix.
            inventory.tables.clear()
        files = sorted(inventory.files()) if inventory.root == inventory.source else [inventory.source]
        filmed = {
            file for file in files if file != inventory.source and file.suffix.lower() in VIDEO_SUFFIXES
        }
        if len(filmed) == len(files):
            raise EntrepError(f"{inventory.source}: holds no {FRAME_FORMATS} frames")
        frames += [file for file in files if file not in filmed]
        videos += sorted(filmed)
    report = start_report(inventories, len(frames) + len(videos))
    report.name(Skipped(file, "is a video, not one frame. Add it to a library.") for file in videos)
    report.name(
        Skipped(file, "a table or a text, which classifying does not use") for file in tables_of(inventories)
    )
    return frames, report, skipped


class Model:
    """Turns frames and words into answers. Get one from `Model.load` or `entrep.train`."""

    def __init__(self, engine: Engine) -> None:
        self._engine, self._text_pipeline = engine, TextPipeline(engine)

    @classmethod
    def load(cls, folder: PathLike) -> "Model":
        return cls(Engine(Path(folder)))

    def __repr__(self) -> str:
        return f"Model({str(self._engine.folder)!r})"

    @property
    def labels(self) -> LabelSet:
        return self._engine.manifest.labels

    @property
    def fingerprint(self) -> str:
        return self._engine.manifest.fingerprint

    def classify(self, files: FramesLike) -> Predictions:
        """Classify files, the frames in folders and zips, and frames in memory."""
        engine = self._engine
        if not engine.heads.can.classify:
            raise EntrepError(f"{engine.folder}: has no region or type head. Train on frames with classes.")
        notes: list[Skipped] = []
        with collecting_notes(notes):
            sources = frame_paths(files)
        frames, report, skipped = _frames_to_classify(sources)
        report.notes += notes
        unreadable: list[Skipped] = []
        encodings = engine.encode_files(frames, "Classifying", unreadable)
        with collecting_notes(report.notes):
            predictions = [engine.predict(Path(path), encoding) for path, encoding in encodings]
        report.read = len(predictions)
        report.name(unreadable := _by_name(unreadable))
        results = Predictions(predictions, skipped + unreadable, engine, frames)
        results.report = report
        return results

    def explain(self, file: FrameLike, *, head: str = "region") -> Explanation:
        """Show which parts of a frame the "region" or the "type" answer rests on."""
        engine, path = self._engine, frame_path(file)
        heads = {"region": engine.heads.region, "type": engine.heads.type}
        if head not in heads:
            raise EntrepError(f'"{head}" cannot be explained. {suggest(head, heads)}')
        content = read_bytes(path)
        prediction = engine.predict(Path(path), engine.encode_bytes(content, path))
        classifier, answer = heads[head], getattr(prediction, head)
        if classifier is None or answer is None:
            flag = prediction.flag
            cause = f"is flagged as {flag}" if flag else f"gets no {head} from this model"
            raise EntrepError(f"{path}: {cause}, so there is no answer to explain")
        image = decode(content, path)
        evidence = occlusion_map(engine, classifier, image, classifier.classes.index(answer))
        return Explanation(prediction, evidence, side_by_side(engine, image, evidence))

    def describe(self, file: FrameLike, k: int = 5) -> Description:
        """Rank the descriptions and the findings that the model learnt, for one frame."""
        path = frame_path(file)
        return replace(self._text_pipeline.describe(path, k), path=Path(path))

    def embed(self, files: FramesLike, *, space: str = "image") -> Embeddings:
        """Return unit vectors to compare with other frames' ("image") or with `embed_text`'s ("text")."""
        engine, vector_of = self._engine, space_of(self._engine, space)
        skipped: list[Skipped] = []
        encodings = engine.encode_files(find_frames(frame_paths(files)), "Embedding", skipped)
        embeddings = [Embedding(Path(path), vector_of(encoding.features)) for path, encoding in encodings]
        return Embeddings(embeddings, _by_name(skipped))

    def embed_text(self, text: str) -> np.ndarray:
        _ = self._engine.text_space
        return self._text_pipeline.vector(self._text_pipeline.query(text))


def engine_of(model: Model | PathLike) -> Engine:
    """For entrep's own packages. The engine is not public."""
    return model._engine if isinstance(model, Model) else Engine(Path(model))
