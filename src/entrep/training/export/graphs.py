"""Encoders as int8 graphs, and what those graphs make of the training data."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from PIL import Image, ImageEnhance

from entrep.core.errors import EntrepError, first_line
from entrep.core.files import digest_of
from entrep.core.parallel import map_in_order
from entrep.core.progress import note, track
from entrep.data.phantoms.frames import cases, draw
from entrep.data.scan import ScannedDataset
from entrep.imaging.decode import read_frame
from entrep.imaging.field_of_view import field_of_view
from entrep.imaging.quality import limits_for, measure
from entrep.imaging.second_view import augmented
from entrep.model.encoders import Graph, ImageEncoder, TextEncoder
from entrep.model.heads.linear import Linear
from entrep.model.manifest import TOKENIZER, ImageEncoderInfo, Origin
from entrep.model.tokenizer import Tokenizer
from entrep.training.cache import CACHE_VERSION, cached_graph, cached_vectors, checkpoint_path
from entrep.training.pretrained import Pretrained
from entrep.training.recipe import Member

if TYPE_CHECKING:
    from entrep.training.nn.backbones import Backbone
    from entrep.training.nn.image_cache import ImageCache

_CALIBRATION_FRAMES = 64
_Compute = Callable[[ImageEncoder, Image.Image, int], np.ndarray]


@dataclass(frozen=True)
class ImageGraph:
    content: bytes
    info: ImageEncoderInfo

    def mirrored(self) -> "ImageGraph":
        preprocess = self.info.preprocess.model_copy(update={"mirror": not self.info.preprocess.mirror})
        return ImageGraph(self.content, self.info.model_copy(update={"preprocess": preprocess}))

    def _cached(
        self, kind: str, scanned: ScannedDataset, rows: Sequence[int], compute: _Compute
    ) -> np.ndarray:
        key = f"{CACHE_VERSION} {self.info.preprocess!r} {digest_of(self.content)}{kind}"

        def start() -> Callable[[int], np.ndarray]:
            encode = ImageEncoder([(self.content, self.info.preprocess)])
            return lambda n: compute(encode, read_frame(scanned.data.records[rows[n]].path), rows[n])

        digests = [scanned.digests[row] for row in rows]
        return cached_vectors(digest_of(key.encode()), digests, start, f"Encoding frames{kind}")

    def features(self, scanned: ScannedDataset, rows: Sequence[int] | None = None) -> np.ndarray:
        rows = range(len(scanned.data)) if rows is None else rows
        return self._cached("", scanned, rows, lambda encode, image, _: encode(image))

    def augmented_features(self, scanned: ScannedDataset, rows: Sequence[int]) -> np.ndarray:
        def compute(encode: ImageEncoder, image: Image.Image, row: int) -> np.ndarray:
            return encode(augmented(image, int(scanned.digests[row], 16)))

        return self._cached("' other views", scanned, rows, compute)

    def patches(self, scanned: ScannedDataset, rows: Sequence[int]) -> np.ndarray:
        """Return frames × patches × values, with no patches from a graph that gives none."""
        if (shape := Graph(self.content).patch_shape) is None:
            return np.zeros((len(rows), 0, 0))
        flat = self._cached(
            "' patches", scanned, rows, lambda model, image, _: model.read(image)[1][0].ravel()
        )
        return flat.reshape(len(rows), *shape)


@dataclass(frozen=True)
class TextGraph:
    content: bytes
    tokenizer: bytes
    origin: Origin

    def vectors(self, texts: Sequence[str]) -> np.ndarray:
        encode = TextEncoder(self.content, self.tokenizer)
        return np.array(list(track(map_in_order(encode, texts), len(texts), "Encoding descriptions")))


def calibration_frames() -> list[Image.Image]:
    """Phantoms, half of them grey and some dim. With no user frame among them, one export serves all data."""
    frames = [draw(case) for case in cases(per_class=2, seed=0)]
    frames = [frame.convert("L").convert("RGB") if n % 2 else frame for n, frame in enumerate(frames)]
    return [ImageEnhance.Brightness(frame).enhance((1, 0.5, 1.4)[n % 3]) for n, frame in enumerate(frames)]


def export_backbone(backbone: "Backbone", source: Pretrained, items: Sequence[np.ndarray] = ()) -> ImageGraph:
    """Calibrate on `items`, or on phantoms if there are none."""
    from entrep.training.export.quantise import export

    items = items or [backbone.preprocess(frame) for frame in calibration_frames()]
    lean = backbone.for_export()
    content, cosine = export(lean if backbone.prune else backbone, lean, items, source.name)
    origin = Origin(name=source.name, licence=source.licence, int8_cosine=cosine)
    width, preprocess = backbone.width(), backbone.preprocess
    info = ImageEncoderInfo(file="image.onnx", width=width, preprocess=preprocess, origin=origin)
    return ImageGraph(content, info)


@dataclass(frozen=True)
class TunedNetwork:
    """A network as training left it. `held_out` marks the frames that it never saw."""

    backbone: "Backbone"
    pixels: "ImageCache"
    heads: dict[str, Linear]
    held_out: np.ndarray
    epoch: int


def _export_tuned(tuned: TunedNetwork, source: Pretrained, seed: int) -> tuple[bytes, str]:
    from entrep.training.export.quantise import run_module

    rows = np.random.default_rng(seed).permutation(np.flatnonzero(~tuned.held_out))[:_CALIBRATION_FRAMES]
    inputs = tuned.pixels.inputs(rows.tolist())
    graph = export_backbone(tuned.backbone, source, inputs)
    # Bias correction: int8 rounding shifts the features' mean, and the heads were trained on fp32 ones.
    shift = (run_module(tuned.backbone, inputs) - np.array([*map(Graph(graph.content), inputs)])).mean(axis=0)
    arrays = {name: [head.weight.tolist(), head(shift).tolist()] for name, head in tuned.heads.items()}
    return graph.content, json.dumps([graph.info.model_dump(), arrays, tuned.epoch])


def tuned_graph(
    key: str, source: Pretrained, seed: int, train: Callable[[Path], TunedNetwork]
) -> tuple[ImageGraph, dict[str, Linear], int]:
    """Return the int8 graph, its heads and its last epoch. `train` is given a checkpoint's path."""
    content, line = cached_graph(key, lambda: _export_tuned(train(checkpoint_path(key)), source, seed))
    checkpoint_path(key).unlink(missing_ok=True)
    info, arrays, epoch = json.loads(line)
    heads = {name: Linear(*(np.array(part, np.float32) for part in parts)) for name, parts in arrays.items()}
    return ImageGraph(content, ImageEncoderInfo.model_validate(info)), heads, epoch


def frozen_image_graph(source: Pretrained, member: Member | None = None) -> ImageGraph:
    def make() -> tuple[bytes, str]:
        note(f"Exporting {source.name} to int8. This happens once.")
        from entrep.training.nn.backbones import load_backbone

        graph = export_backbone(load_backbone(source, member), source)
        return graph.content, graph.info.model_dump_json()

    settings = (member or Member(encoder="")).model_dump(exclude={"encoder", "test_flip"})
    content, info = cached_graph(f"image {CACHE_VERSION} {source.name} {source.digest} {settings}", make)
    return ImageGraph(content, ImageEncoderInfo.model_validate_json(info))


def text_graph(source: Pretrained) -> TextGraph:
    path = source.folder / TOKENIZER
    tokenizer = path.read_bytes()

    def make() -> tuple[bytes, str]:
        note(f"Exporting {source.name} to int8. This happens once.")
        from entrep.training.export.quantise import export
        from entrep.training.nn.backbones import load_text_encoder

        try:
            tokenize = Tokenizer(tokenizer)
        except Exception as error:  # tokenizers raises bare Exceptions.
            raise EntrepError(f"{path}: cannot be loaded ({first_line(error)})") from error
        network = load_text_encoder(source)
        items = [tokenize(text) for case in cases(per_class=2, seed=0) for text in case.descriptions()]
        content, cosine = export(network, network, items, source.name)
        return content, Origin(name=source.name, licence=source.licence, int8_cosine=cosine).model_dump_json()

    content, origin = cached_graph(f"text {CACHE_VERSION} {source.name} {source.digest}", make)
    return TextGraph(content, tokenizer, Origin.model_validate_json(origin))


def quality_limits(scanned: ScannedDataset) -> tuple[float, ...]:
    def measure_row(row: int) -> np.ndarray:
        image = read_frame(scanned.data.records[row].path)
        return measure(image, field_of_view(image))

    key = f"quality {CACHE_VERSION}"
    return limits_for(cached_vectors(key, scanned.digests, lambda: measure_row, "Measuring frames"))
