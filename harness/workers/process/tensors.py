"""Tensors as files of plain bytes, named by their content. Nothing is pickled."""

from __future__ import annotations

import hashlib
import os
from dataclasses import replace
from typing import Any

import numpy as np

from harness.facts import Feed, SavedTensor
from harness.workers.process import jobs
from harness.workers.process.failures import CannotCarryError


def write(array: Any, dtype: str | None = None) -> SavedTensor:
    """Save an array in the job's folder. `dtype` names a type that numpy lacks and holds as integers."""
    array = np.asarray(array)
    dtype = dtype or array.dtype.name
    if array.dtype.kind not in "biufc" and dtype != "bfloat16":
        raise CannotCarryError(f"the harness cannot carry a value of type {dtype}")
    content = array.tobytes()
    digest = hashlib.sha256(content).hexdigest()
    path = os.path.join(jobs.folder(), digest)
    if not os.path.exists(path):
        with open(path + "~", "wb") as stream:
            stream.write(content)
        os.replace(path + "~", path)
    return SavedTensor(dtype, array.shape, digest)


def read(feed: Feed) -> Any:
    dtype: Any = feed.dtype
    if dtype == "bfloat16":
        import ml_dtypes

        dtype = ml_dtypes.bfloat16
    return np.fromfile(feed.path, dtype).reshape(feed.shape)


def write_torch(value: Any, side: str = "value", name: str = "in between") -> SavedTensor:
    """Save a torch tensor or a Python number. An error names it as the `side` (input or output) `name`."""
    import torch

    if not isinstance(value, torch.Tensor):
        return write(value)
    dtype = str(value.dtype).rpartition(".")[2]
    try:
        plain = value.detach().cpu()
        if hasattr(plain, "resolve_neg"):
            plain = plain.resolve_conj().resolve_neg()
        array = (plain.view(torch.int16) if dtype == "bfloat16" else plain).numpy()
    except (TypeError, RuntimeError) as error:
        if "allocate" in str(error):
            raise
        form = str(value.layout).rpartition(".")[2] if "sparse" in str(value.layout) else dtype
        not_in_onnx = f"an {side} is a {form} tensor" if "sparse" in form or form == "complex32" else ""
        message = f"the harness cannot carry the {side} {name}, a {value.layout} tensor of {dtype}: {error}"
        raise CannotCarryError(message, not_in_onnx) from None
    return write(array, dtype)


def read_torch(feed: Feed) -> Any:
    import torch

    if feed.dtype == "bfloat16":
        return torch.from_numpy(read(replace(feed, dtype="int16"))).view(torch.bfloat16)
    return torch.from_numpy(read(feed))
