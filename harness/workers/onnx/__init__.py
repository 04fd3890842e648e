"""The jobs that read, edit or run an ONNX file, without torch."""
