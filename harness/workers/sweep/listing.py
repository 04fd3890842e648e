"""These jobs list what OpInfo holds."""

from __future__ import annotations

import hashlib
import re
from typing import Any, Sequence

import torch

from harness.facts.sweep import ListedSample, OperatorEntry
from harness.workers.process import failures
from harness.workers.sweep import operators


def names() -> Sequence[str]:
    return list(operators.entries())


def describe(names: Sequence[str], dtype: str) -> Sequence[OperatorEntry]:
    """Describe the samples that each of these entries has in this dtype."""
    entries = operators.entries()
    return [_entry(name, entries[name], dtype) for name in names]


def _entry(name: str, entry: Any, dtype: str) -> OperatorEntry:
    dtypes = sorted(map(_name, entry.supported_dtypes("cpu")))
    try:
        samples = [_sample(given) for given in operators.samples(entry, dtype)] if dtype in dtypes else []
    except Exception as error:
        return OperatorEntry(name, dtypes, failure=failures.observed(error))
    return OperatorEntry(name, dtypes, samples)


def _sample(sample: Any) -> ListedSample:
    content = hashlib.sha256()

    def write(value: Any) -> str:
        if not isinstance(value, torch.Tensor):
            return re.sub(r" at 0x\w+", "", " ".join(repr(value).split()))
        content.update(_bytes(value))
        return f"{_name(value.dtype)}{list(value.shape)}"

    args, kwargs = operators.written(sample, write)
    return ListedSample(args, kwargs, content.hexdigest(), operators.oddness(sample))


def _bytes(tensor: Any) -> bytes:
    dense = operators.plain(tensor if tensor.layout == torch.strided else tensor.to_dense())
    if dense.is_complex():
        dense = torch.view_as_real(dense)
    content: bytes = (dense.double() if dense.is_floating_point() else dense).numpy().tobytes()
    return content


def _name(dtype: Any) -> str:
    return str(dtype).rpartition(".")[2]
