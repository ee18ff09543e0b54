"""Apply a model folder: its manifest, its ONNX encoders and its heads."""
