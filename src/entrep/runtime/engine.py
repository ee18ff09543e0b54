"""A model folder in working order: one pass over a frame, and every answer from that pass."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from entrep.core.errors import EntrepError, first_line
from entrep.core.files import digest_of, read_bytes
from entrep.core.parallel import map_files
from entrep.core.records import Skipped
from entrep.heads.bundle import Heads
from entrep.heads.classifier import Classifier
from entrep.heads.linear import unit
from entrep.heads.text_space import TextSpace
from entrep.imaging.decode import decode
from entrep.imaging.quality import quality_flag
from entrep.language.queries import check_query
from entrep.runtime.encoders import ImageEncoder, TextEncoder
from entrep.runtime.manifest import HEADS, MANIFEST, TEXT_ENCODER, TOKENIZER, read_manifest


@dataclass(frozen=True)
class Reading:
    """All that is taken from a frame. It comes from the content alone, never from the name."""

    digest: str
    features: np.ndarray
    flag: str | None


@dataclass(frozen=True)
class Prediction:
    """A probability is None where it is not calibrated, which includes every flagged frame."""

    path: Path
    region: str | None
    probability: float | None
    type: str | None
    type_probability: float | None
    flag: str | None


def _answer(head: Classifier | None, reading: Reading) -> tuple[str | None, float | None]:
    if head is None:
        return None, None
    probabilities = head.probabilities(reading.features)
    best = int(probabilities.argmax())
    return head.classes[best], float(probabilities[best]) if head.calibrated and not reading.flag else None


class Engine:
    """Encoders load on first use, and every file is checked against the manifest as it is read."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder.absolute()
        self.manifest = read_manifest(folder)
        self.heads = Heads.from_bytes(self.content(HEADS))

    def content(self, name: str) -> bytes:
        path = self.folder / name
        try:
            content = path.read_bytes()
        except OSError as error:
            raise EntrepError(f"{path}: {first_line(error)}. Copy the whole model folder again.") from error
        if digest_of(content) != self.manifest.files.get(name):
            raise EntrepError(f"{path}: does not match {MANIFEST}. Copy the whole model folder again.")
        return content

    @cached_property
    def image_encoder(self) -> ImageEncoder:
        return ImageEncoder(
            [(self.content(info.file), info.preprocess) for info in self.manifest.image_encoders]
        )

    @cached_property
    def _text_encoder(self) -> TextEncoder:
        return TextEncoder(self.content(TEXT_ENCODER), self.content(TOKENIZER))

    @property
    def text_space(self) -> TextSpace:
        if self.heads.text is None:
            raise EntrepError(
                f"{self.folder}: has no text head. Train on frames with descriptions or classes."
            )
        return self.heads.text

    def read(self, content: bytes, source: object) -> Reading:
        image = decode(content, source)
        return Reading(digest_of(content), self.image_encoder(image), quality_flag(image))

    def read_files(
        self, paths: Sequence[Path], label: str, skipped: list[Skipped]
    ) -> Iterator[tuple[Path, Reading]]:
        _ = self.image_encoder  # Loaded here, so that the threads share one.
        return map_files(lambda path: self.read(read_bytes(path), path), paths, label, skipped)

    def predict(self, path: Path, reading: Reading) -> Prediction:
        region, probability = _answer(self.heads.region, reading)
        typed = not self.heads.typed_regions or region in self.heads.typed_regions
        return Prediction(
            path, region, probability, *_answer(self.heads.type if typed else None, reading), reading.flag
        )

    def text_vector(self, features: np.ndarray) -> np.ndarray:
        return unit(self.text_space.frames(features))

    def query_vector(self, text: str) -> np.ndarray:
        check_query(text)
        words = self.text_space.words
        return unit(words(self._text_encoder(text)))
