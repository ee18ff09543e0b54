"""Run the ONNX encoders.

Each call takes one frame or one text on one thread, and callers run a call on each core. That is
faster than threads inside a call, and int8 scales, which follow the input, never mix two frames.
"""

from collections.abc import Sequence

import numpy as np
from PIL import Image

from entrep.imaging.field_of_view import Box
from entrep.imaging.preprocess import Preprocess
from entrep.model.heads.linear import l2_normalize
from entrep.model.tokenizer import Tokenizer

_CUDA, _CPU = "CUDAExecutionProvider", "CPUExecutionProvider"
# Parts of operators' names, which a serialised graph holds as they are.
_QUANTISED = b"QuantizeLinear", b"DynamicQuantize", b"MatMulInteger", b"QLinear"


def providers(graph: bytes) -> list[str]:
    """CUDA goes first where onnxruntime-gpu is installed. No other provider is taken: some call a cloud.

    A quantised graph stays on the CPU. CUDA lacks its integer kernels, and would copy to and fro at each.
    """
    import onnxruntime

    if _CUDA in onnxruntime.get_available_providers() and not any(name in graph for name in _QUANTISED):
        return [_CUDA, _CPU]
    return [_CPU]


class Graph:
    def __init__(self, content: bytes) -> None:
        import onnxruntime  # Here, so that a command that encodes nothing starts sooner.

        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        # Reusing freed buffers stays in the CPU's cache; one planned block for the whole graph does not.
        options.enable_mem_pattern = False
        options.log_severity_level = 4  # Errors are raised, and would be printed too.
        self._session = onnxruntime.InferenceSession(content, options, providers=providers(content))
        # It keeps the graph's bytes, over 100 MB for a text encoder, only to fall back on another provider.
        self._session.disable_fallback()
        self._session._model_bytes = None
        self._input = self._session.get_inputs()[0].name

    @property
    def output_shapes(self) -> list[tuple[int, ...]]:
        """After its features, an image graph may give the reranker's patches and the patch head's tokens."""
        return [tuple(output.shape[1:]) for output in self._session.get_outputs()]

    def batches(self, item: np.ndarray) -> list[np.ndarray]:
        return self._session.run(None, {self._input: item[None]})

    def outputs(self, item: np.ndarray) -> list[np.ndarray]:
        return [batch[0] for batch in self.batches(item)]

    def __call__(self, item: np.ndarray) -> np.ndarray:
        return self.outputs(item)[0]


class ImageEncoder:
    """One or more graphs, whose features are joined end to end."""

    def __init__(self, members: Sequence[tuple[bytes, Preprocess]]) -> None:
        graphs = {content: Graph(content) for content in {content for content, _ in members}}
        self._members = [(graphs[content], preprocess) for content, preprocess in members]

    def read(self, image: Image.Image, box: Box | None = None) -> tuple[np.ndarray, list[np.ndarray]]:
        """Return the features, and the first graph's other outputs."""
        outputs = [graph.outputs(preprocess(image, box)) for graph, preprocess in self._members]
        return np.concatenate([output[0] for output in outputs]), outputs[0][1:]


class TextEncoder:
    def __init__(self, graph: bytes, tokenizer: bytes) -> None:
        self._graph, self._tokenize = Graph(graph), Tokenizer(tokenizer)

    def __call__(self, text: str) -> np.ndarray:
        return l2_normalize(self._graph(self._tokenize(text)))


def quantise_patches(patches: np.ndarray) -> np.ndarray:
    """Return a byte a value. Only each patch's direction is kept."""
    peaks = np.abs(patches).max(axis=-1, keepdims=True).clip(1e-12)
    return np.round(127 * patches / peaks).astype(np.int8)
