"""The jobs of `harness compare`. They run beside ONNX Runtime, and need no torch."""
