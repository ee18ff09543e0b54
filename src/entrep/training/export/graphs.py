"""Export encoders to int8 graphs, once: the graphs are cached. A user's ONNX file is only wrapped."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from PIL import Image, ImageEnhance

from entrep.core.errors import EntrepError, first_line
from entrep.core.parallel import map_in_order
from entrep.core.progress import note, track
from entrep.data.phantoms.frames import cases, draw
from entrep.model.encoders import Graph, TextEncoder
from entrep.model.heads.linear import Linear
from entrep.model.manifest import TOKENIZER, ImageEncoderInfo
from entrep.model.tokenizer import Tokenizer, load_whole
from entrep.model.training_facts import Origin
from entrep.training.cache import CACHE_VERSION, cached_graph, checkpoint_path
from entrep.training.facts import History
from entrep.training.pretrained import OnnxFile, Pretrained
from entrep.training.recipe import Member

if TYPE_CHECKING:
    from entrep.training.nn.backbones import Backbone
    from entrep.training.nn.image_cache import ImageCache

_CALIBRATION_FRAMES = 64


@dataclass(frozen=True)
class ImageGraph:
    content: bytes
    info: ImageEncoderInfo

    def mirrored(self) -> "ImageGraph":
        preprocess = self.info.preprocess.model_copy(update={"mirror": not self.info.preprocess.mirror})
        return ImageGraph(self.content, self.info.model_copy(update={"preprocess": preprocess}))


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
    width, preprocess = backbone.width(), backbone.preprocess
    info = ImageEncoderInfo(
        file="image.onnx",
        width=width,
        preprocess=preprocess,
        origin=source.origin(cosine),
        deep_blocks=backbone.deep_blocks(),
    )
    return ImageGraph(content, info)


@dataclass(frozen=True)
class TunedNetwork:
    """A network as training left it. `held_out` marks the frames that it never saw."""

    backbone: "Backbone"
    pixels: "ImageCache"
    heads: dict[str, Linear]
    held_out: np.ndarray
    history: History


def _export_tuned(tuned: TunedNetwork, source: Pretrained, seed: int) -> tuple[bytes, str]:
    from entrep.training.export.quantise import run_module

    rows = np.random.default_rng(seed).permutation(np.flatnonzero(~tuned.held_out))[:_CALIBRATION_FRAMES]
    inputs = tuned.pixels.inputs(rows.tolist())
    graph = export_backbone(tuned.backbone, source, inputs)
    # Bias correction: int8 rounding shifts the features' mean, and the heads were trained on fp32 ones.
    shift = (run_module(tuned.backbone, inputs) - np.array([*map(Graph(graph.content), inputs)])).mean(axis=0)
    arrays = {name: [head.weight.tolist(), head(shift).tolist()] for name, head in tuned.heads.items()}
    epoch, losses = tuned.history
    return graph.content, json.dumps([graph.info.model_dump(), arrays, epoch, *losses])


def _from_cache(content: bytes, info: ImageEncoderInfo, source: Pretrained) -> ImageGraph:
    """The same weights may have been cached from another revision, or with another stated licence."""
    return ImageGraph(content, info.model_copy(update={"origin": source.origin(info.origin.int8_cosine)}))


def tuned_graph(
    key: str, source: Pretrained, seed: int, train: Callable[[Path], TunedNetwork]
) -> tuple[ImageGraph, dict[str, Linear], History]:
    """Return the int8 graph, its heads and its history. `train` is given a checkpoint's path."""
    content, line = cached_graph(key, lambda: _export_tuned(train(checkpoint_path(key)), source, seed))
    checkpoint_path(key).unlink(missing_ok=True)
    info, arrays, epoch, *losses = json.loads(line)
    heads = {name: Linear(*(np.array(part, np.float32) for part in parts)) for name, parts in arrays.items()}
    return _from_cache(content, ImageEncoderInfo.model_validate(info), source), heads, History(epoch, losses)


def frozen_image_graph(source: Pretrained | OnnxFile, member: Member | None = None) -> ImageGraph:
    member = member or Member(encoder=source.name)
    if isinstance(source, OnnxFile):
        from entrep.training.export.user_onnx import wrap_onnx

        return ImageGraph(*wrap_onnx(source, member, calibration_frames()))

    def make() -> tuple[bytes, str]:
        note(f"Exporting {source.name} to int8. This happens once.")
        from entrep.training.nn.backbones import load_backbone

        graph = export_backbone(load_backbone(source, member), source)
        return graph.content, graph.info.model_dump_json()

    settings = member.cache_settings(encoder=True, test_flip=True, auxiliary=True)
    content, info = cached_graph(f"image {CACHE_VERSION} {source.name} {source.digest} {settings}", make)
    return _from_cache(content, ImageEncoderInfo.model_validate_json(info), source)


def text_graph(source: Pretrained) -> TextGraph:
    path = source.folder / TOKENIZER
    tokenizer = path.read_bytes()

    def make() -> tuple[bytes, str]:
        note(f"Exporting {source.name} to int8. This happens once.")
        from entrep.training.export.quantise import export
        from entrep.training.nn.backbones import load_text_encoder

        try:
            load_whole(tokenizer)
        except Exception as error:  # tokenizers raises bare Exceptions.
            raise EntrepError(f"{path}: cannot be loaded ({first_line(error)})") from error
        network, tokenize = load_text_encoder(source), Tokenizer(tokenizer)
        items = [tokenize(text) for case in cases(per_class=2, seed=0) for text in case.descriptions()]
        content, cosine = export(network, network, items, source.name)
        return content, source.origin(cosine).model_dump_json()

    content, origin = cached_graph(f"text {CACHE_VERSION} {source.name} {source.digest}", make)
    return TextGraph(content, tokenizer, source.origin(Origin.model_validate_json(origin).int8_cosine))
