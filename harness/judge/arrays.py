"""Stored tensors as numbers, a block at a time, so that the controller's memory does not grow with them."""

import math
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from harness.facts import STRING, Feed, SavedTensor

BLOCK = 1 << 18
_PAIRS = {"complex64": "float32", "complex128": "float64"}


class Array(Struct, frozen=True):
    """A tensor on disk. Complex numbers count as pairs of floats, as the exporters write them."""

    dtype: str
    shape: tuple[int, ...]
    path: Path

    @classmethod
    def of(cls, tensor: SavedTensor, folder: Path) -> "Array":
        shape = (*tensor.shape, 2) if tensor.dtype in _PAIRS else tensor.shape
        return cls(_PAIRS.get(tensor.dtype, tensor.dtype), shape, folder / tensor.digest)

    @classmethod
    def fed(cls, feed: Feed) -> "Array":
        return cls.of(feed.identity, Path(feed.path).parent)

    @property
    def feed(self) -> Feed:
        return Feed(self.dtype, self.shape, str(self.path))

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def is_float(self) -> bool:
        return "float" in self.dtype

    @property
    def holds_a_number(self) -> bool:
        return any(not self.is_float or not np.isnan(block).all() for block in self.blocks())

    def read(self, start: int, count: int) -> NDArray[Any]:
        """Elements in row-major order: floats as float64, others as they are."""
        if self.dtype == STRING:
            stored = np.dtype(f"U{max(1, self.path.stat().st_size // 4 // max(1, self.size))}")
        else:
            stored = np.dtype("uint16" if self.dtype == "bfloat16" else self.dtype)
        count = min(count, self.size - start)
        values = np.empty(count, stored)
        with self.path.open("rb") as stream:
            stream.seek(start * stored.itemsize)
            if stream.readinto(values.view(np.uint8).data) != values.nbytes:
                raise OSError(f"{self.path} is shorter than its tensor")
        if self.dtype == "bfloat16":
            values = (values.astype(np.uint32) << 16).view(np.float32)
        with np.errstate(invalid="ignore"):  # a signalling NaN
            return values.astype(np.float64) if self.is_float else values

    def whole(self) -> NDArray[Any]:
        """Read all elements at once, in the array's shape."""
        return self.read(0, self.size).reshape(self.shape)

    def blocks(self) -> Iterator[NDArray[Any]]:
        return (self.read(start, BLOCK) for start in range(0, self.size, BLOCK))


def arrays(tensors: Iterable[SavedTensor], folder: Path) -> list[Array]:
    return [Array.of(tensor, folder) for tensor in tensors]
