"""The jobs that say what OpInfo holds."""

from __future__ import annotations

import hashlib
import re
from typing import Any

import torch

from harness.workers import Json, failures
from harness.workers.sweep import operators


def names() -> list[str]:
    return list(operators.entries())


def describe(names: list[str], dtype: str) -> list[Json]:
    """Describe the samples that each of these entries has in this dtype."""
    entries = operators.entries()
    return [dict(_entry(entries[name], dtype), name=name) for name in names]


def _entry(entry: Any, dtype: str) -> Json:
    dtypes = sorted(map(_name, entry.supported_dtypes("cpu")))
    try:
        samples = [_sample(given) for given in operators.samples(entry, dtype)] if dtype in dtypes else []
    except Exception as error:
        return {"dtypes": dtypes, "failure": failures.observed(error)}
    return {"dtypes": dtypes, "samples": samples}


def _sample(sample: Any) -> Json:
    content = hashlib.sha256()

    def write(value: Any) -> str:
        if not isinstance(value, torch.Tensor):
            return re.sub(r" at 0x\w+", "", " ".join(repr(value).split()))
        content.update(_bytes(value))
        return f"{_name(value.dtype)}{list(value.shape)}"

    args, kwargs = operators.written(sample, write)
    return {"args": args, "kwargs": kwargs, "content": content.hexdigest()}


def _bytes(tensor: Any) -> bytes:
    dense = operators.plain(tensor if tensor.layout == torch.strided else tensor.to_dense())
    if dense.is_complex():
        dense = torch.view_as_real(dense)
    content: bytes = (dense.double() if dense.is_floating_point() else dense).numpy().tobytes()
    return content


def _name(dtype: Any) -> str:
    return str(dtype).rpartition(".")[2]
