"""The job that writes saved calls in ONNX's own layout for test data."""

from __future__ import annotations

import os
from typing import Mapping

from onnx import numpy_helper

from harness.facts import Feed, File
from harness.workers.process import tensors


def write(folder: File, files: Mapping[str, tuple[str, Feed]]) -> bool:
    """`files` gives each path within the folder its tensor, and that tensor's name."""
    for path, (name, feed) in files.items():
        target = os.path.join(folder.path, path)
        os.makedirs(os.path.dirname(target), exist_ok=True)
        with open(target, "wb") as stream:
            stream.write(numpy_helper.from_array(tensors.read(feed), name).SerializeToString())
    return True
