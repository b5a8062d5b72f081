"""The training loop, the trainers of the sky networks, and ONNX export."""
