"""The job that records torch's answers to one call on edge cases, which users bring and generated inputs miss."""

from __future__ import annotations

import collections
import json
from typing import Any, Iterator, Sequence

import numpy as np

from harness.facts import Example, Feed
from harness.facts.repair import EdgeCase
from harness.workers import Json
from harness.workers.fixes.repair import calls
from harness.workers.inputs.values import varied
from harness.workers.process import failures, tensors

LARGE_VALUE = 200.0  # exp overflows float32 here
MOST_CHANGED_ALONE = 3  # of a call's tensors, how many are also changed one at a time
_ZEROS, _TIES, _NAN = "zeros", "ties and negative values", "NaN"
_EDGES = (
    (_ZEROS, "fill", 0),
    (_TIES, "ties", 0.5),
    ("large values", "peak", LARGE_VALUE),
    ("large or negative values", "peak", -LARGE_VALUE),
    (_NAN, "nan", 0),
    (_NAN, "nan", 1),
)
# Which of equal values these give the index of, torch leaves open.
_OPEN_TIES = ("topk", "kthvalue", "median", "nanmedian", "mode")
# Torch does not check that these are in order, and may read beyond a tensor if they are not.
_ORDERED = ("offsets", "boundaries", "sorted_sequence", "sorter", "batch_sizes")


def observe(call: str, sample: Sequence[Feed], free: Sequence[int]) -> Sequence[EdgeCase]:
    """Return the variants of the sample that torch accepts, each with torch's answer.

    Only the slots in `free` are changed. Their content comes from the graph's inputs.
    """
    described, arrays = json.loads(call), list(map(tensors.read, sample))
    ordered: list[Json] = []
    calls.map_slots([described["arguments"].get(name) for name in _ORDERED], ordered.append)
    free = [at for at in free if arrays[at].size and at not in {use["slot"] for use in ordered}]
    edges, seen = [], [list(map(tensors.write, arrays))]
    waiting = collections.deque(_variants(described, arrays, free))
    while waiting:
        name, changed = waiting.popleft()
        slots = [np.asarray(changed.get(at, array)).astype(array.dtype) for at, array in enumerate(arrays)]
        inputs = list(map(tensors.write, slots))
        if inputs in seen:
            continue
        seen.append(inputs)
        try:
            results = list(map(calls.to_numpy, calls.run(described, list(map(calls.to_torch, slots)))))
        except (RuntimeError, IndexError, ValueError) as error:
            if failures.out_of_memory(error):
                raise
            continue
        nan = any(np.any(array != array) for array in (*slots, *results))
        example = Example(inputs, list(map(tensors.write, results)))
        edges.append(EdgeCase(_NAN if nan else name, nan, example))
        if nan and name != _NAN:
            waiting.append((name, _where_defined({at: slots[at] for at in free}, results[0] != results[0])))
    return edges


def _where_defined(slots: dict[int, Any], undefined: Any) -> dict[int, Any]:
    """Return the slots without the elements that torch answers with NaN, which would excuse errors in the others."""
    return {
        at: np.where(undefined, array.flat[np.argmin(undefined)], array)
        if array.shape == np.shape(undefined)
        else array
        for at, array in slots.items()
    }


def _variants(call: Json, arrays: list[Any], free: list[int]) -> Iterator[tuple[str, dict[int, Any]]]:
    """Yield each edge case with the slots that it replaces: first all the free ones, and then one at a time."""
    random = np.random.RandomState(0)
    open_ties = call["operator"] in _OPEN_TIES and call["outputs"] != [0]
    for name, kind, amount in _EDGES:
        changed = {at: _edge(arrays[at], kind, amount, random) for at in free}
        if not (open_ties and name in (_ZEROS, _TIES, _NAN)):
            yield name, changed
            yield from ((name, {at: changed[at]}) for at in free[:MOST_CHANGED_ALONE])
    if calls.floors(call) and all(array.dtype.kind == "i" for array in arrays):
        ends = [np.full_like(array, -1 if at else np.iinfo(array.dtype).min) for at, array in enumerate(arrays)]
        yield "the lowest integer", {at: ends[at] for at in free}


def _edge(array: Any, kind: str, amount: float, random: Any) -> Any:
    """Every dtype gets each edge case, as nearly as it can hold it."""
    if "float" in array.dtype.name or array.dtype.kind == "c":
        return varied(calls.widened(array), kind, amount, random)
    if kind in ("peak", "nan"):
        # Integers may be indices, and these are valid ones: n - 1 from the start is as far as -n from the end.
        return ~array if amount < 0 else array | (array.dtype == bool and kind == "peak")
    steps = varied(array, kind, 2 * amount, random)
    return steps > 0 if array.dtype == bool else steps
