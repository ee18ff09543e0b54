"""Wrap a user's ONNX image encoder as the graph that a model runs: one float32 frame in, one vector out.

It is not quantised, so its features are those that its makers measured.
"""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper
from PIL import Image

from entrep.core.errors import EntrepError, first_line, suggest
from entrep.core.progress import note
from entrep.imaging.preprocess import Preprocess
from entrep.model.encoders import Graph
from entrep.model.manifest import ImageEncoderInfo
from entrep.training.export.onnx_edits import keep_only, needed_for, without_provenance
from entrep.training.pretrained import DEFAULT_SIZE, IMAGENET, OnnxFile
from entrep.training.recipe import Member

_FLOATS = (TensorProto.FLOAT, TensorProto.FLOAT16, TensorProto.DOUBLE)
_SCORES = re.compile(r"logit|prob|score|softmax|loss", re.IGNORECASE)
# A protocol buffer holds 2 GiB. The rest is room for the graph around the weights.
_MAX_WEIGHT_BYTES = 2000 * 2**20
_MAX_WIDTH = 16384
_RUNTIME_PREFIX = re.compile(r"^\[ONNXRuntimeError\] : \d+ : \w+ : ")
_PREFIX = "entrep/"


class _NoEncoder(Exception):
    """Why the file cannot serve. The caller adds its path."""


@dataclass(frozen=True)
class _ImageInput:
    name: str
    element: int
    batch: int
    size: int
    channels_last: bool


class _Nodes:
    """Appends nodes to a graph. Only operators whose form is the same in every opset since 7 are used."""

    def __init__(self, graph: onnx.GraphProto) -> None:
        self._graph = graph

    def add(self, operator: str, *inputs: str, **attributes: Any) -> str:
        name = f"{_PREFIX}{len(self._graph.node)}"
        self._graph.node.append(helper.make_node(operator, inputs, [name], name, **attributes))
        return name

    def integers(self, values: int | list[int]) -> str:
        return self.add("Constant", value=numpy_helper.from_array(np.array(values, np.int64)))

    def make_output(self, name: str, shape: Sequence[int] | None = None) -> None:
        del self._graph.output[:]
        self._graph.output.append(helper.make_tensor_value_info(name, TensorProto.FLOAT, shape))


def _shown(shape: Sequence[int]) -> str:
    return " × ".join(str(side or "any") for side in shape) or "one number"


def _inputs(graph: onnx.GraphProto, output: str) -> list[onnx.ValueInfoProto]:
    """Old exporters list the weights among the inputs."""
    names = needed_for(graph, output) - {weight.name for weight in graph.initializer}
    return [value for value in graph.input if value.name in names]


def _choose_output(graph: onnx.GraphProto, wanted: str | None) -> str:
    names = [value.name for value in graph.output]
    if wanted is not None and wanted not in names:
        raise _NoEncoder(f'has no output "{wanted}". {suggest(wanted, names)}')
    floats = [value.name for value in graph.output if value.type.tensor_type.elem_type in _FLOATS]
    if not (candidates := [name for name in floats if wanted in (None, name)]):
        raise _NoEncoder(f'its output "{wanted or names[0]}" is not a tensor of floating-point features')
    inputs = {name: _inputs(graph, name) for name in candidates}

    def rank(name: str) -> tuple[bool, bool]:
        pixels_alone = [value.type.tensor_type.elem_type in _FLOATS for value in inputs[name]] == [True]
        return not pixels_alone, bool(_SCORES.search(name))

    if len(needs := inputs[output := min(candidates, key=rank)]) != 1:
        listed = ", ".join(value.name for value in needs) or "no input"
        raise _NoEncoder(f'its output "{output}" needs {listed}. An image encoder takes only pixels.')
    return output


def _image_input(value: onnx.ValueInfoProto, size: int | None) -> _ImageInput:
    tensor = value.type.tensor_type
    # 0 stands for a dynamic axis, which exporters write as a name, as nothing or as -1.
    shape = [max(axis.dim_value, 0) for axis in tensor.shape.dim] if tensor.HasField("shape") else [0] * 4
    channels_last = len(shape) == 4 and shape[3] == 3 and shape[1] != 3
    if tensor.elem_type not in _FLOATS or len(shape) != 4 or not (channels_last or shape[1] in (0, 3)):
        element = TensorProto.DataType.Name(tensor.elem_type).lower()
        raise _NoEncoder(
            f'not an image encoder: its input "{value.name}" is {_shown(shape)} of {element}, and '
            "frames are batch × 3 × size × size of float"
        )
    sides = shape[1:3] if channels_last else shape[2:]
    if len(fixed := set(sides) - {0}) > 1:
        raise _NoEncoder(f"takes {_shown(sides)} pixels, and frames are square. Export it with equal sides.")
    if size and fixed - {size}:
        raise _NoEncoder(f"takes only {_shown(sides)} pixels, but the recipe's size is {size}")
    side = max(sides) or size or DEFAULT_SIZE
    return _ImageInput(value.name, tensor.elem_type, shape[0] or 1, side, channels_last)


def _read(source: OnnxFile) -> onnx.ModelProto:
    try:
        model = onnx.load(source.path, "protobuf", load_external_data=False)
    except Exception as error:  # protobuf's errors are its own.
        raise _NoEncoder(f"cannot be read as ONNX ({first_line(error)})") from error
    if not model.graph.output:
        raise _NoEncoder("holds no ONNX graph")
    return model


def _embed_weights(model: onnx.ModelProto, source: OnnxFile) -> None:
    """Read the external data files, so that the model folder needs none of them."""
    size = sum(
        math.prod(weight.dims) * helper.tensor_dtype_to_np_dtype(weight.data_type).itemsize
        for weight in model.graph.initializer
    )
    if size > _MAX_WEIGHT_BYTES:
        raise _NoEncoder(
            f"its weights take {size // 2**20:,} MiB; the limit is {_MAX_WEIGHT_BYTES // 2**20:,} MiB. "
            "Export it in float16, or quantise it to int8."
        )
    try:
        onnx.load_external_data_for_model(model, str(source.path.absolute().parent))
    except (onnx.checker.ValidationError, OSError, ValueError) as error:
        raise _NoEncoder(
            f"its external data cannot be read ({str(error).rstrip('.')[:400]}). Keep whole copies of those "
            "files beside it, not links."
        ) from error


def _feed_one_frame(graph: onnx.GraphProto, pixels: _ImageInput) -> None:
    front, frame = onnx.GraphProto(), f"{_PREFIX}frame"
    nodes = _Nodes(front)
    value = nodes.add("Transpose", frame, perm=[0, 2, 3, 1]) if pixels.channels_last else frame
    if pixels.batch > 1:  # The batch is also written into the graph's reshapes, so it cannot be changed.
        value = nodes.add("Tile", value, nodes.integers([pixels.batch, 1, 1, 1]))
    front.node.append(helper.make_node("Cast", [value], [pixels.name], to=pixels.element))
    for node in reversed(front.node):
        graph.node.insert(0, node)
    position = [value.name for value in graph.input].index(pixels.name)
    shape = [1, 3, pixels.size, pixels.size]
    graph.input[position].CopyFrom(helper.make_tensor_value_info(frame, TensorProto.FLOAT, shape))


def _pool(nodes: _Nodes, value: str, shape: tuple[int, ...], batch: int) -> tuple[list[str], int, str]:
    """Return the parts of the first frame's vector, the width of each, and what they are."""
    if len(shape) == 1 and batch == 1:  # Squeezed, so it has lost its batch axis.
        return [nodes.add("Flatten", value, axis=0)], shape[0], "a vector"
    if not 2 <= len(shape) <= 4 or shape[0] != batch:
        raise _NoEncoder(
            f"gives {_shown(shape)} for a batch of {batch}, which is not a vector, tokens or a feature map "
            "for each frame. Name another `output` in the recipe."
        )
    value = nodes.add("Gather", value, nodes.integers([0]), axis=0)
    if math.prod(shape[1:]) == max(shape[1:]):
        return [nodes.add("Flatten", value)], max(shape[1:]), "a vector"
    if len(shape) == 3:
        first = nodes.add("Gather", value, nodes.integers(0), axis=1)
        mean = nodes.add("GlobalAveragePool", nodes.add("Transpose", value, perm=[0, 2, 1]))
        return [first, nodes.add("Flatten", mean)], shape[2], "the first token and the mean of all tokens"
    # A square frame gives a square map, which shows where the channels are.
    if channels_last := shape[1] == shape[2] != shape[3]:
        value = nodes.add("Transpose", value, perm=[0, 3, 1, 2])
    parts = [nodes.add("Flatten", nodes.add(pool, value)) for pool in ("GlobalAveragePool", "GlobalMaxPool")]
    return parts, shape[3 if channels_last else 1], "the mean and the maximum of a feature map"


def _run(content: bytes, items: Sequence[np.ndarray]) -> list[np.ndarray]:
    try:
        graph = Graph(content)
    except Exception as error:  # onnxruntime's errors share no base class.
        cause = _RUNTIME_PREFIX.sub("", first_line(error))[:300]
        raise _NoEncoder(f"onnxruntime cannot load it ({cause})") from error
    try:
        return [graph.batches(item)[0] for item in items]
    except Exception as error:
        cause = _RUNTIME_PREFIX.sub("", first_line(error))[:300]
        raise _NoEncoder(
            f"fails on {_shown(items[0].shape[1:])} pixels ({cause}). Set `size` in the recipe."
        ) from error


def _check_features(first: np.ndarray, second: np.ndarray, first_again: np.ndarray) -> None:
    if not 2 <= first.size <= _MAX_WIDTH:
        raise _NoEncoder(f"not an image encoder: its features number {first.size:,}, not 2 to {_MAX_WIDTH:,}")
    # Features are cached in half precision.
    if not np.abs([first, second]).max() < np.finfo(np.float16).max:
        raise _NoEncoder("its features are huge or not numbers. Check the recipe's `mean` and `std`.")
    if np.array_equal(first, second):
        raise _NoEncoder("not an image encoder: it gives the same features for different frames")
    if np.linalg.norm(first - first_again) > 0.01 * np.linalg.norm(first - second):
        raise _NoEncoder("its features for one frame change from run to run. Export it in evaluation mode.")


def _wrap(source: OnnxFile, member: Member, frames: Sequence[Image.Image]) -> tuple[bytes, ImageEncoderInfo]:
    model = _read(source)
    graph, output = model.graph, _choose_output(model.graph, member.output)
    others = [value.name for value in graph.output if value.name != output]
    pixels = _image_input(_inputs(graph, output)[0], member.size)
    settings = member.model_dump(include={"mean", "std", "contrast", "denoise"}, exclude_none=True)
    try:
        preprocess = Preprocess.model_validate(
            {"size": pixels.size, "any_surround": True, **IMAGENET} | settings
        )
    except ValueError as error:
        raise _NoEncoder(first_line(error)) from error
    keep_only(graph, output)
    _embed_weights(model, source)
    _feed_one_frame(graph, pixels)

    # Declared shapes are often missing or symbolic, so the output's is found by running the graph.
    nodes, items = _Nodes(graph), [preprocess(frame) for frame in (frames[0], frames[-1], frames[0])]
    features = nodes.add("Cast", output, to=TensorProto.FLOAT)
    nodes.make_output(features)
    shape = _run(model.SerializeToString(), items[:1])[0].shape
    parts, width, pooling = _pool(nodes, features, shape, pixels.batch)
    nodes.make_output(nodes.add("Concat", *parts, axis=1), [1, width * len(parts)])
    content = without_provenance(model)
    _check_features(*_run(content, items))

    note(
        f'{source.name}: {width * len(parts)} features from "{output}" ({pooling}), at {pixels.size} px with '
        f"mean {preprocess.mean} and std {preprocess.std}."
        + (f" Its other outputs are not used: {', '.join(others[:8])}." if others else "")
    )
    if _SCORES.search(output):
        note(f'{source.name}: "{output}" sounds like class scores. The features before them serve better.')
    if pixels.batch > 1:
        note(f"{source.name}: its batch is fixed at {pixels.batch}, and one of 1 would be that much quicker.")
    info = ImageEncoderInfo(
        file="image.onnx",
        width=width * len(parts),
        preprocess=preprocess,
        origin=source.origin(None),
        deep_blocks=(width,) * len(parts),
    )
    return content, info


def wrap_onnx(
    source: OnnxFile, member: Member, frames: Sequence[Image.Image]
) -> tuple[bytes, ImageEncoderInfo]:
    """Return one self-contained graph. It is tried on the first and last of `frames`."""
    try:
        return _wrap(source, member, frames)
    except _NoEncoder as error:
        raise EntrepError(f"{source.path}: {error}") from error
    except (ValueError, TypeError, KeyError) as error:  # Such as an unknown type, or a name that is no text.
        raise EntrepError(f"{source.path}: not a valid ONNX graph ({first_line(error)})") from error
