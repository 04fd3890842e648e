"""Making the sketch of a tensor.

The elements get random signs, and are added up in a few groups. The distance between two tensors' sums is then about
the distance between the tensors, wherever they differ.
"""

from __future__ import annotations

import functools
import hashlib
from typing import Any, Sequence

import numpy as np

from harness.facts.programs import Sketch

GROUPS = 16
BLOCK = GROUPS * 4099  # elements that are given their signs at once
HUGE = 1e30  # a mask's fill, which would drown all else
SMALL = 64  # elements of a tensor that is kept whole, and rows whose leaders are kept
LEADERS = 6  # of the last row, since a decoder may rule out the very first


def sketch(array: Any, dtype: str, places: Sequence[int] | None = ()) -> Sketch:
    """Keep the values at `places`. If that is None, choose the places."""
    array = np.asarray(array)
    if array.dtype.kind == "c":
        flat = np.stack([array.real, array.imag], -1).reshape(-1)
    elif array.dtype.kind == "f":
        flat = array.reshape(-1)
    else:
        return Sketch(dtype, array.shape, _digest(array.astype(str) if array.dtype.kind == "O" else array))
    flat = flat.astype(np.float32) if flat.dtype == np.float16 else flat
    ordinary, exact = np.abs(flat) < HUGE, ""
    if not ordinary.all():
        exact = _digest(np.where(ordinary, 0, np.where(flat != flat, 2, np.sign(flat))).astype(np.int8))
        flat = np.where(ordinary, flat, 0)
    sums, squares = np.zeros(GROUPS), 0.0
    for number, start in enumerate(range(0, flat.size, BLOCK)):
        block = flat[start : start + BLOCK].astype(np.float64)
        squares += float(block @ block)
        block *= _signs()[number % BLOCK :][: block.size]
        sums += np.concatenate([block, np.zeros(-block.size % GROUPS)]).reshape(-1, GROUPS).sum(0)
    if array.dtype.kind == "c":
        places = ()
    chosen = _deciding(array) if places is None else places
    kept = [int(place) for place in chosen if place < flat.size and ordinary[place]]
    return Sketch(dtype, array.shape, exact, squares**0.5, sums.tolist(), kept, flat[kept].tolist())


def _deciding(array: Any) -> Sequence[int]:
    """Return the places of the two largest elements in the rows where they are closest, and the last row's leaders."""
    if array.size <= SMALL:
        return range(array.size)
    width = array.shape[-1] if array.shape[-1] > 1 else array.size
    rows = np.nan_to_num(array.reshape(-1, width).astype(np.float32))
    numbers, first = np.arange(len(rows)), rows.argmax(1)
    largest = rows[numbers, first]
    last = np.argsort(-rows[-1])[:LEADERS] + (len(rows) - 1) * width
    rows[numbers, first] = -np.inf
    second = rows.argmax(1)
    with np.errstate(over="ignore"):
        closest = np.argsort(largest - rows[numbers, second])[:SMALL]
    return sorted({*last, *(closest * width + first[closest]), *(closest * width + second[closest])})


@functools.lru_cache(maxsize=None)
def _signs() -> Any:
    return np.random.RandomState(0).choice([-1.0, 1.0], 2 * BLOCK)


def _digest(array: Any) -> str:
    return hashlib.sha256(array.tobytes()).hexdigest()[:16]
