"""The pytest plugin, for `-p harness.pytest_plugin` and `pytest_plugins`. Its code lives outside this package."""

from pytest_onnx_conforms import OnnxConforms, onnx_conforms

__all__ = ["OnnxConforms", "onnx_conforms"]
