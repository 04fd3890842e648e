"""ONNX files: opening, pairing with a model, feeding, running and writing them."""
