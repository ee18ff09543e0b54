"""Post-training int8 quantisation with SmoothQuant, to an ONNX graph that takes one item a call.

Unlike the paper, ours compares each weight with its row's largest. A convolutional network is not smoothed.
Weights get 7 bits and a scale a channel: with 8, AVX2 CPUs without VNNI saturate and answer
differently from newer ones, and unsigned weights take their slower kernel.
"""

import copy
import logging
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import onnx
import onnxruntime
import torch
from onnxruntime import quantization
from torch import Tensor, nn

from entrep.core.errors import EntrepError, first_line
from entrep.model.encoders import Graph
from entrep.model.heads.linear import l2_normalize
from entrep.training.export.onnx_edits import without_provenance

_INPUT = "input"
_SMOOTHQUANT_ALPHA = 0.35
_MIN_FP32_COSINE = 0.9999


def _migrate_outliers(layer: nn.Linear, peaks: Tensor) -> Tensor:
    """Scale up the weights of outlying input channels. Return the factors that undo it on the input.

    An activation has one int8 scale, so a few large channels would take all of its precision.
    """
    weight = layer.weight.detach()
    weight_peaks = (weight.abs() / weight.abs().amax(dim=1, keepdim=True).clamp(min=1e-12)).amax(dim=0)
    scale = peaks.clamp(min=float(peaks.median()) / 2 + 1e-6) ** _SMOOTHQUANT_ALPHA
    scale /= weight_peaks.clamp(min=0.01) ** (1 - _SMOOTHQUANT_ALPHA)
    layer.weight = nn.Parameter(weight * scale)
    return 1 / scale


class _ScaledInput(nn.Module):
    def __init__(self, layer: nn.Linear, factors: Tensor) -> None:
        super().__init__()
        self.layer, self.factors = layer, nn.Buffer(factors)

    @property
    def weight(self) -> Tensor:
        """Some models ask their layers for a dtype this way."""
        return self.layer.weight

    def forward(self, x: Tensor) -> Tensor:
        return self.layer(x * self.factors)


def run_module(module: nn.Module, items: Sequence[np.ndarray]) -> np.ndarray:
    with torch.no_grad():
        outputs = (module(torch.from_numpy(item[None])) for item in items)
        return np.concatenate([(out[0] if isinstance(out, tuple) else out).numpy() for out in outputs])


def _smoothquant(module: nn.Module, items: Sequence[np.ndarray]) -> None:
    peaks: dict[nn.Module, Tensor] = {}

    def record_peaks(layer: nn.Module, inputs: tuple[Tensor, ...]) -> None:
        peak = inputs[0].abs().flatten(0, -2).amax(dim=0)
        peaks[layer] = torch.maximum(peaks.get(layer, peak), peak)

    hooks = [m.register_forward_pre_hook(record_peaks) for m in module.modules() if isinstance(m, nn.Linear)]
    run_module(module, items)
    for hook in hooks:
        hook.remove()
    for parent in list(module.modules()):
        for name, child in list(parent.named_children()):
            if isinstance(child, nn.Linear) and child in peaks:
                factors = _migrate_outliers(child, peaks[child])
                absorb = getattr(parent, "absorb", None)
                if not (absorb and absorb(name, factors)):
                    setattr(parent, name, _ScaledInput(child, factors))


def _is_convolutional(module: nn.Module) -> bool:
    def weights(kind: type[nn.Linear | nn.Conv2d]) -> int:
        return sum(m.weight.numel() for m in module.modules() if isinstance(m, kind))

    return weights(nn.Conv2d) > weights(nn.Linear)


@contextmanager
def _quietly() -> Iterator[None]:
    before = logging.root.manager.disable
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.disable(before)


def _write_fp32(module: nn.Module, items: Sequence[np.ndarray], path: Path) -> None:
    example = torch.from_numpy(max(items, key=len)[None])
    shapes = ({1: torch.export.Dim.DYNAMIC},) if example.dtype == torch.int64 else None
    raw = path.with_suffix(".raw")
    torch.onnx.export(
        module.eval(),
        (example,),
        raw,
        input_names=[_INPUT],
        dynamic_shapes=shapes,
        opset_version=20,
        external_data=False,
        verbose=False,
    )
    # Fold constants, such as resized position embeddings. The quantiser wants MatMul, not Gemm.
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    options.optimized_model_filepath = str(path)
    options.log_severity_level = 3
    onnxruntime.InferenceSession(
        raw, options, ["CPUExecutionProvider"], disabled_optimizers=["MatMulAddFusion"]
    )


def _quantise(source: Path, target: Path, items: Sequence[np.ndarray], static: bool) -> None:
    weights = {"per_channel": True, "reduce_range": True, "weight_type": quantization.QuantType.QInt8}
    if static:  # Dynamic convolutions are slower than fp32 ones.
        feed = ({_INPUT: item[None]} for item in items)

        class Reader(quantization.CalibrationDataReader):
            def get_next(self) -> Any:
                return next(feed, None)

        operators = ["Conv", "Add", "MaxPool", "Relu", "Clip"]
        unsigned = quantization.QuantType.QUInt8
        quantization.quantize_static(
            source, target, Reader(), activation_type=unsigned, op_types_to_quantize=operators, **weights
        )
    else:
        extra = {"DefaultTensorType": onnx.TensorProto.FLOAT}
        quantization.quantize_dynamic(
            source, target, op_types_to_quantize=["MatMul", "Gather"], extra_options=extra, **weights
        )


def _mean_cosine(content: bytes, items: Sequence[np.ndarray], expected: np.ndarray) -> float:
    outputs = np.array([*map(Graph(content), items)])
    return float((l2_normalize(outputs) * l2_normalize(expected)).sum(axis=1).mean())


def export(
    reference: nn.Module, lean: nn.Module, items: Sequence[np.ndarray], name: str
) -> tuple[bytes, float]:
    """Return the int8 graph of `lean`, and its mean cosine with `reference` on the calibration items."""
    try:
        expected = run_module(reference, items)
        module = copy.deepcopy(lean)
        static = _is_convolutional(module)
        if not static:
            _smoothquant(module, items)
        with TemporaryDirectory() as scratch, _quietly():
            fp32, int8 = Path(scratch, "fp32.onnx"), Path(scratch, "int8.onnx")
            _write_fp32(module, items, fp32)
            if not (cosine := _mean_cosine(fp32.read_bytes(), items[:2], expected[:2])) >= _MIN_FP32_COSINE:
                raise ValueError(f"the graph's output has a cosine of {cosine:.4f} with the model's")
            _quantise(fp32, int8, items, static)
            content = without_provenance(onnx.load(int8))
        return content, _mean_cosine(content, items, expected)
    except Exception as error:  # Not every architecture can be traced or quantised.
        raise EntrepError(f"{name}: cannot be exported to ONNX ({first_line(error)[:200]})") from error
