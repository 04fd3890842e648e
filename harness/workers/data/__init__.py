"""Real inputs and the user's own metric. Only `eager` needs torch, and only `recordings` needs onnx."""
