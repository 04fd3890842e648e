"""The folder that holds the environments and the store."""

import os
from pathlib import Path

import platformdirs


def home() -> Path:
    chosen = os.environ.get("HARNESS_HOME")
    return Path(chosen).expanduser().resolve() if chosen else platformdirs.user_cache_path("torch-onnx-harness")
