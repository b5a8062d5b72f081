"""ONNX model loading, and the inputs and outputs of each network."""
