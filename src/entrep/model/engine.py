"""A loaded model folder: one encoder pass over a frame gives every prediction and vector."""

import copy
import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from PIL import Image

from entrep.core.errors import EntrepError, first_line
from entrep.core.files import digest_of, read_bytes
from entrep.core.parallel import map_files
from entrep.core.records import Skipped
from entrep.imaging.decode import decode
from entrep.imaging.field_of_view import Box
from entrep.imaging.quality import quality_flag
from entrep.model.encoders import ImageEncoder, TextEncoder, quantise_patches
from entrep.model.heads.bundle import Heads, TextSpace
from entrep.model.heads.classifier import Classifier
from entrep.model.heads.linear import l2_normalize
from entrep.model.heads.outputs import FrameVectors
from entrep.model.manifest import HEADS, MANIFEST, TEXT_ENCODER, TOKENIZER, read_manifest

UNFAMILIAR = "unfamiliar"
T = TypeVar("T")


@dataclass(frozen=True)
class FrameFeatures:
    """All that is taken from a frame. It comes from the content alone, never from the name."""

    digest: str
    features: np.ndarray
    flag: str | None
    patches: np.ndarray | None = None


@dataclass(frozen=True)
class Prediction:
    """A flagged frame gets no answers. A probability is None where it is not calibrated.

    The organ is the region's parent in the label set, and may be confident where the side is not.
    `probabilities` maps each region that the model knows to its probability.
    """

    path: Path
    region: str | None = None
    probability: float | None = None
    organ: str | None = None
    organ_probability: float | None = None
    type: str | None = None
    type_probability: float | None = None
    flag: str | None = None
    probabilities: dict[str, float] | None = field(default=None, hash=False)


def _likeliest(head: Classifier, names: Sequence[str], probabilities: np.ndarray) -> tuple[str, float | None]:
    """Return the name with the highest total probability, where several classes may share one name."""
    totals: dict[str, float] = {}
    for name, probability in zip(names, probabilities.tolist(), strict=True):
        totals[name] = totals.get(name, 0) + probability
    best = max(totals, key=totals.__getitem__)
    return best, None if head.temperature is None else min(totals[best], 1.0)


class Engine:
    """Encoders load on first use, and every file is checked against the manifest as it is read."""

    def __init__(self, folder: Path, fingerprint: str | None = None) -> None:
        """A worker gives the `fingerprint` that it was sent, since its folder may hold another model."""
        self.folder = folder.absolute()
        self.manifest = read_manifest(folder)
        if fingerprint not in (None, self.manifest.fingerprint):
            raise EntrepError(f"{folder}: holds the model {self.manifest.fingerprint}, not {fingerprint}")
        self.heads = Heads.from_bytes(self.content(HEADS))
        self._loaded: dict[str, Any] = {}
        self._loading = threading.Lock()

    def with_heads(self, heads: Heads) -> "Engine":
        """Return an engine with other heads, which shares this one's encoders."""
        other = copy.copy(self)
        other.heads = heads
        return other

    def with_folder(self, copy_folder: Path) -> "Engine":
        """Return an engine that shares the loaded encoders, and loads the others from an identical copy."""
        other = copy.copy(self)
        other.folder = copy_folder
        return other

    def _once(self, name: str, load: Callable[[], T]) -> T:
        if name not in self._loaded:
            with self._loading:
                if name not in self._loaded:
                    self._loaded[name] = load()
        return self._loaded[name]

    def content(self, name: str) -> bytes:
        path = self.folder / name
        try:
            content = path.read_bytes()
        except OSError as error:
            raise EntrepError(f"{path}: {first_line(error)}. Copy the whole model folder again.") from error
        if digest_of(content) != self.manifest.files.get(name):
            raise EntrepError(f"{path}: does not match {MANIFEST}. Copy the whole model folder again.")
        return content

    @property
    def image_encoder(self) -> ImageEncoder:
        members = ((self.content(info.file), info.preprocess) for info in self.manifest.image_encoders)
        return self._once("image", lambda: ImageEncoder([*members]))

    def encode_texts(self, texts: Sequence[str]) -> np.ndarray:
        """Return the text encoder's vectors, before the text head."""
        encode = self._once("text", lambda: TextEncoder(self.content(TEXT_ENCODER), self.content(TOKENIZER)))
        return np.array([*map(encode, texts)])

    @property
    def text_space(self) -> TextSpace:
        if self.heads.text is None:
            raise EntrepError(
                f"{self.folder}: has no text head. Train on frames with descriptions or classes."
            )
        return self.heads.text

    def encode_bytes(self, content: bytes, source: object) -> FrameFeatures:
        return self.encode_image(*self.crop(decode(content, source)), digest_of(content))

    def crop(self, image: Image.Image) -> tuple[Image.Image, Box]:
        """Return the frame at the size that this model works at, and its field of view."""
        preprocess = self.manifest.image_encoders[0].preprocess
        image = preprocess.shrunk(image)
        return image, preprocess.field_of_view(image)

    @property
    def feature_width(self) -> int:
        return sum(info.width for info in self.manifest.image_encoders) + self.heads.patch_units

    def run_encoders(self, image: Image.Image, box: Box) -> tuple[np.ndarray, list[np.ndarray]]:
        """Return the features that the heads read, and the first graph's patches and tokens."""
        features, grids = self.image_encoder.read(image, box)
        return self.heads.with_patch_units(
            features, grids[1]
        ) if self.heads.patch_pooling else features, grids

    def encode_image(self, image: Image.Image, box: Box, digest: str = "") -> FrameFeatures:
        features, grids = self.run_encoders(image, box)
        flag = self.flag(features, quality_flag(image, box, self.heads.quality_limits))
        patches = quantise_patches(self.heads.patches(grids[0])) if self.heads.patches else None
        return FrameFeatures(digest, features, flag, patches)

    def flag(self, features: np.ndarray, earlier: str | None) -> str | None:
        """Keep an earlier quality flag. The out-of-distribution flag is decided anew by these heads."""
        if earlier not in (None, UNFAMILIAR):
            return earlier
        return UNFAMILIAR if self.heads.is_unfamiliar(features) else None

    def encode_files(
        self, paths: Sequence[Path], label: str, skipped: list[Skipped]
    ) -> Iterator[tuple[Path, FrameFeatures]]:
        return map_files(lambda path: self.encode_bytes(read_bytes(path), path), paths, label, skipped)

    def predict_unchecked(self, path: Path, encoding: FrameFeatures) -> Prediction:
        """Answer even a flagged frame, as a submission must."""
        answer = Prediction(path, flag=encoding.flag)
        if head := self.heads.region:
            probabilities = head.probabilities(encoding.features)
            region, probability = _likeliest(head, head.classes, probabilities)
            answer = replace(answer, region=region, probability=probability)
            if probability is not None:
                by_class = dict(zip(head.classes, probabilities.tolist(), strict=True))
                answer = replace(answer, probabilities=by_class)
            parents = {label.name: label.parent for label in self.manifest.labels.classes}
            if any(parents.values()):
                organs = [parents.get(name) or name for name in head.classes]
                organ, probability = _likeliest(head, organs, probabilities)
                answer = replace(answer, organ=organ, organ_probability=probability)
        if (head := self.heads.type) and answer.region in (self.heads.typed_regions or [answer.region]):
            kind, probability = _likeliest(head, head.classes, head.probabilities(encoding.features))
            answer = replace(answer, type=kind, type_probability=probability)
        return answer

    def predict(self, path: Path, encoding: FrameFeatures) -> Prediction:
        flag = encoding.flag
        return Prediction(path, flag=flag) if flag else self.predict_unchecked(path, encoding)

    def text_vector(self, features: np.ndarray) -> np.ndarray:
        return l2_normalize(self.text_space.frames(features))

    def vectors(self, features: np.ndarray) -> FrameVectors:
        text = self.text_vector(features) if self.heads.text else features[..., :0]
        return FrameVectors(self.heads.image_vector(features), text, self.heads.outputs(features))
