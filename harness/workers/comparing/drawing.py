"""The inputs that `compare` tries when it is given none: those that fit a graph, and that it accepts."""

from __future__ import annotations

import math
import os
from typing import Any, Callable, Iterator, Sequence

from harness.facts.comparing import Drawing
from harness.workers.inputs.fitting import Accepted, Feeds, InputSearch, Sizes
from harness.workers.inputs.values import RUNGS
from harness.workers.onnx import graphs
from harness.workers.process import failures

# A long axis must stay within both. The work is the file's size times the growth of the inputs.
MOST_ELEMENTS, MOST_WORK = 1 << 20, 4 << 30
CHEAP = 64  # a graph that could grow this much gets more values too
LARGE_SPREAD = 30


def drawn(graph: Any, run: Callable[[Feeds], Accepted], drawing: Drawing, path: str, shown: str) -> Iterator[Accepted]:
    inputs = graphs.fed_inputs(graph)
    for wanted in inputs:
        if wanted.dtype is None or wanted.shape is None:
            what = "is no tensor" if wanted.dtype is None else "has no declared rank"
            raise failures.RefusedError(f"{shown}: its input {wanted.name} {what}, so none is drawn. Give --inputs")
    search = InputSearch(inputs, run, bounds=drawing.bounds)
    found = search.runs()
    if not found:
        raise failures.RefusedError(f"{shown} rejects every drawn input, so give --inputs. It said: {search.rejection}")
    yield from found if inputs else found[:1]
    base, weights = search.sizes(found[0]), sum(math.prod(tensor.dims) for tensor in graph.initializer)
    size = max(os.path.getsize(path), 4 * weights)

    def elements(sizes: Sizes) -> int:
        shapes = [[sizes[axis] if isinstance(axis, str) else axis for axis in axes] for axes in search.axes.values()]
        return sum(map(math.prod, shapes))

    growth = min(MOST_WORK / size, MOST_ELEMENTS / max(1, elements(base)))
    tried = [search.sizes(ran) for ran in found]
    for sizes in map(search.bounded, _other_sizes(base, drawing.thresholds)):
        if sizes not in tried and elements(sizes) <= max(1, growth) * elements(base):
            tried.append(sizes)
            yield from filter(None, [search.draw(sizes)])
    spreads = [1, 1, 0, 4, 1, 1] if inputs and growth >= CHEAP else []
    if inputs and drawing.is_exact:
        spreads.append(LARGE_SPREAD)
    for spread in spreads:
        yield from filter(None, [search.draw(base, spread)])


def _other_sizes(base: Sizes, thresholds: Sequence[int]) -> Iterator[Sizes]:
    """Some graphs only take multiples of a power of two."""
    yield dict.fromkeys(base, 1)
    for name in base:
        yield {**base, name: 1}
        for threshold in thresholds:
            yield from ({**base, name: size} for size in (threshold, threshold + 1))
        for rung in RUNGS:
            yield {**base, name: rung}
            yield {**base, name: 1 << rung.bit_length() - 1}
