"""Does PyTorch's ONNX export give PyTorch's answer?"""
