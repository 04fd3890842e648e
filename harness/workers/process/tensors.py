"""Tensors as files of plain bytes, named by their content. Nothing is pickled.

Strings are UTF-32, all padded to the longest. A sequence is its members, one after another, each as an .npy.
"""

from __future__ import annotations

import contextlib
import hashlib
import io
import os
from dataclasses import replace
from typing import Any, Iterator, Sequence

import numpy as np

from harness.facts import ABSENT, SEQUENCE, STRING, Feed, SavedTensor
from harness.workers.process import jobs
from harness.workers.process.failures import CannotCarryError

_destinations: list[str] = []


@contextlib.contextmanager
def written_to(folder: str) -> Iterator[None]:
    """Save tensors there, and not in the job's own folder."""
    _destinations.append(folder)
    try:
        yield
    finally:
        _destinations.pop()


def destination() -> str:
    return _destinations[-1] if _destinations else jobs.folder()


def path_of(tensor: SavedTensor) -> str:
    return os.path.join(destination(), tensor.digest)


def plain(array: Any) -> Any:
    """Return an array in the machine's byte order, with any strings in place of pointers to them."""
    array = np.asarray(array)
    if array.dtype.kind in "OSU" and all(isinstance(item, (str, bytes)) for item in array.flat):
        texts = [item.decode("utf-8", "surrogateescape") if isinstance(item, bytes) else item for item in array.flat]
        return np.array(texts, str).reshape(array.shape)
    return array if array.dtype.isnative else array.astype(array.dtype.newbyteorder())


def write(array: Any, dtype: str | None = None) -> SavedTensor:
    """`dtype` names a type that numpy lacks and holds as integers."""
    array = plain(array)
    dtype = dtype or (STRING if array.dtype.kind == "U" else array.dtype.name)
    if array.dtype.kind not in "biufcU" and dtype != "bfloat16":
        raise CannotCarryError(f"the harness cannot carry a value of type {dtype}")
    return _written(array.tobytes(), dtype, array.shape)


def write_sequence(members: Sequence[Any]) -> SavedTensor:
    content = io.BytesIO()
    for member in members:
        np.save(content, plain(member), allow_pickle=False)
    return _written(content.getvalue(), SEQUENCE, (len(members),))


def write_absent() -> SavedTensor:
    """Stand for an optional input that is not given."""
    return _written(b"", ABSENT, ())


def _written(content: bytes, dtype: str, shape: tuple[int, ...]) -> SavedTensor:
    tensor = SavedTensor(dtype, shape, hashlib.sha256(content).hexdigest())
    path = path_of(tensor)
    if not os.path.exists(path):
        jobs.write_whole(path, content)
    return tensor


def read(feed: Feed) -> Any:
    dtype: Any = feed.dtype
    if dtype == ABSENT:
        return None
    if dtype == SEQUENCE:
        with open(feed.path, "rb") as stream:
            return [np.load(stream) for _ in range(feed.shape[0])]
    if dtype == STRING:
        width = max(1, os.path.getsize(feed.path) // 4 // max(1, int(np.prod(feed.shape))))
        return np.fromfile(feed.path, f"U{width}").reshape(feed.shape).astype(object)
    if dtype == "bfloat16":
        import ml_dtypes

        dtype = ml_dtypes.bfloat16
    return np.fromfile(feed.path, dtype).reshape(feed.shape)


def bare(tensor: Any) -> Any:
    """Return a torch tensor without what numpy refuses: its gradient, its device, and a pending change of sign."""
    tensor = tensor.detach().cpu()
    return tensor.resolve_conj().resolve_neg() if hasattr(tensor, "resolve_neg") else tensor


def as_numpy(tensor: Any) -> Any:
    """Return a torch tensor's values, with bfloat16 as float32. They may share its memory."""
    tensor = bare(tensor)
    return (tensor.float() if "bfloat16" in str(tensor.dtype) else tensor).numpy()


def write_torch(value: Any, side: str = "value", name: str = "in between") -> SavedTensor:
    """Save a torch tensor or a Python number. An error names it as the `side` (input or output) `name`."""
    import torch

    if not isinstance(value, torch.Tensor):
        return write(value)
    dtype = str(value.dtype).rpartition(".")[2]
    try:
        array = (bare(value).view(torch.int16) if dtype == "bfloat16" else bare(value)).numpy()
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
