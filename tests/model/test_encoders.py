import onnx.parser
import onnxruntime
from tiny_model import TINY_MODEL

from entrep.model.encoders import providers

CUDA, CPU = "CUDAExecutionProvider", "CPUExecutionProvider"


def test_cuda_is_chosen_only_for_a_graph_that_is_not_quantised(monkeypatch):
    text = '<ir_version: 9, opset_import: ["": 20]> g (float[1] x) => (float[1] y) { y = Relu(x) }'
    plain = onnx.parser.parse_model(text).SerializeToString()
    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: ["AzureExecutionProvider", CUDA, CPU])
    assert providers(plain) == [CUDA, CPU]
    for name in ("image.onnx", "text.onnx"):
        assert providers((TINY_MODEL / name).read_bytes()) == [CPU]
    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: ["AzureExecutionProvider", CPU])
    assert providers(plain) == [CPU]
