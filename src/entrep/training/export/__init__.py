"""Turn torch encoders into int8 ONNX graphs."""
