"""Finding inputs that a graph accepts, with other values and other sizes, from the file alone."""

from __future__ import annotations

import itertools
from typing import Any, Callable, Dict, Iterator, Sequence

import numpy as np

from harness.workers.fixes.repair import ObstacleError, nodes, reading
from harness.workers.fixes.repair.evaluation import Evaluator, InputsRejectedError, OriginalRun
from harness.workers.onnx import surgery

Sizes = Dict[str, int]  # of the dynamic axes, by name
FIRST_AXIS = 3
OTHER_AXES = (8, 32, 64, 224, 3, 4, 16, 28, 1)
# Far apart, so that a size still differs after strides. The first gives each axis a size of its own.
_GROWTHS: tuple[Callable[[int, int], int], ...] = (
    lambda size, place: 2 * size + 1 + place,
    lambda size, place: 2 * size + 1,
    lambda size, place: 2 * size,
    lambda size, place: size + 1,
    lambda size, place: max(1, size - 1),
)
_ADVICE = "Give inputs that it accepts with --inputs FILE.npz"


class InputSearch:
    """Finds inputs that the original runs on. It starts from the user's inputs if there are any."""

    def __init__(self, evaluator: Evaluator, given: Sequence[dict[str, Any]]) -> None:
        self._evaluator, self._given = evaluator, given
        self._inputs = reading.fed_inputs(evaluator.graph)
        self._random = np.random.RandomState(0)
        self._rejection = ""
        self._axes = {value.name: self._axes_of(value) for value in self._inputs}
        integers = [value.name for value in self._inputs if value.dtype.is_integer()]
        self._ranges = dict.fromkeys(integers, (0, 2))

    def runs(self) -> list[OriginalRun]:
        """Run the original on several inputs, so that each dynamic axis has at least two sizes where it can."""
        found = [self._run_given(feeds) for feeds in self._given] or self._generated()
        base = self.sizes(found[0])
        equal_axes = [[name for name in base if base[name] == size] for size in sorted(set(base.values()))]
        for together in [list(base), *equal_axes, *([name] for name in base)]:
            if set(together) & set(self.unvaried(found)):
                trials = (
                    {**base, **{name: grow(base[name], place) for place, name in enumerate(together)}}
                    for grow in _GROWTHS
                )
                found += itertools.islice(filter(None, (self._draw(trial) for trial in trials if trial != base)), 1)
        if base and not self._given:
            found += filter(None, [self._draw({name: size + 1 for name, size in base.items()})])
        self._check_conclusive(found)
        return found

    def sizes(self, run: OriginalRun) -> Sizes:
        """Return the size that each dynamic axis had in this run."""
        pairs = [pair for name, axes in self._axes.items() for pair in zip(axes, run.feeds[name].shape)]
        return {axis: size for axis, size in pairs if isinstance(axis, str)}

    def unvaried(self, runs: Sequence[OriginalRun]) -> list[str]:
        """Return the dynamic axes that had the same size in all of these runs."""
        first, *others = map(self.sizes, runs)
        return [name for name in first if all(other[name] == first[name] for other in others)]

    def _axes_of(self, value: Any) -> list[int | str]:
        axes = reading.declared_sizes(value)
        if value.dtype is None or value.dtype.is_string() or "Tensor" not in type(value.type).__name__:
            raise ObstacleError(f"the input {value.name} is not a tensor of numbers, so the graph cannot be run")
        if axes is None and not self._given:
            raise ObstacleError(f"the file does not say how many axes the input {value.name} has. {_ADVICE}")
        return axes if axes is not None else [f"{at} of {value.name}" for at in range(self._given[0][value.name].ndim)]

    def _run_given(self, feeds: dict[str, Any]) -> OriginalRun:
        try:
            return self._evaluator.run(feeds)
        except InputsRejectedError as error:
            raise ObstacleError(f"the original does not run on the given inputs: {error}") from None

    def _generated(self) -> list[OriginalRun]:
        for sizes, lowest in itertools.product(self._first_sizes(), (0, 1) if self._ranges else (0,)):
            self._ranges = dict.fromkeys(self._ranges, (lowest, lowest + 2))
            if self._draw(sizes):
                self._widen_ranges(sizes)
                drawn = [self._draw(sizes, kind) for kind in ("normal", "positive", "wide")]
                if any(drawn):
                    return [run for run in drawn if run]
        raise ObstacleError(f"the original runs on none of the generated inputs: {self._rejection}. {_ADVICE}")

    def _first_sizes(self) -> Iterator[Sizes]:
        dynamic = {axis: at for axes in self._axes.values() for at, axis in enumerate(axes) if isinstance(axis, str)}
        seen = []
        for first, size in [*((FIRST_AXIS, size) for size in OTHER_AXES), *zip(OTHER_AXES, OTHER_AXES)]:
            sizes = {name: size if at else first for name, at in dynamic.items()}
            if sizes not in seen:
                seen.append(sizes)
                yield sizes

    def _widen_ranges(self, sizes: Sizes) -> None:
        """Give each integer input as many values as the graph takes. A mask takes any, and means only two."""
        for value in self._inputs:
            if value.name in self._ranges and "mask" not in value.name.lower():
                narrow = self._ranges[value.name]
                for end in (*sorted(_table_lengths(value))[:1], 10, 4):
                    self._ranges[value.name] = (narrow[0], min(end, np.iinfo(value.dtype.numpy()).max))
                    if end > narrow[1] and self._draw(sizes):
                        break
                    self._ranges[value.name] = narrow

    def _draw(self, sizes: Sizes, kind: str = "normal") -> OriginalRun | None:
        """Run the graph on new inputs of these sizes. If they are refused or give NaN, try small positive numbers."""
        found = None
        for attempt in dict.fromkeys([kind, "positive"]):
            feeds = {value.name: self._array(value, sizes, attempt) for value in self._inputs}
            _order_offsets(self._inputs, feeds)
            try:
                found = self._evaluator.run(feeds)
            except InputsRejectedError as error:
                self._rejection = self._rejection or str(error)
                continue
            if not any(_is_nan(output).any() for output in found.outputs):
                break
        return found

    def _array(self, value: Any, sizes: Sizes, kind: str) -> Any:
        shape = [sizes[axis] if isinstance(axis, str) else axis for axis in self._axes[value.name]]
        if self._given:  # whose values suit the graph, so they are repeated or cut
            array = self._given[0][value.name]
            for axis, size in enumerate(shape):
                array = array.take(range(size), axis, mode="wrap") if array.size else np.zeros(shape, array.dtype)
            return array
        if value.name in self._ranges:
            low, end = self._ranges[value.name]
            signed = kind == "wide" and end > 2 and value.dtype.is_signed() and not _table_lengths(value)
            array = self._random.randint(1 - end if signed else low, end, shape)
        elif value.dtype.numpy() == np.bool_:
            array = self._random.randint(0, 2, shape)
        elif kind == "positive":
            array = self._random.uniform(0.05, 0.95, shape)
        else:
            array = self._random.standard_normal(shape) * (4 if kind == "wide" else 1)
        return np.asarray(array).astype(value.dtype.numpy())

    def _check_conclusive(self, runs: Sequence[OriginalRun]) -> None:
        """Refuse runs that prove nothing: an output that is always NaN or empty, or an axis that never varied."""
        for number, outputs in enumerate(zip(*(run.outputs for run in runs)), 1):
            if all(_is_nan(output).all() for output in outputs):
                raise ObstacleError(f"output {number} is NaN or empty on every input, which proves nothing. {_ADVICE}")
        unvaried = self.unvaried(runs)
        if unvaried and not self._given:
            raise ObstacleError(
                f"the axis {unvaried[0]!r} is dynamic, but the original ran at only one size of it: "
                f"{self._rejection}. {_ADVICE}"
            )


def _is_nan(array: Any) -> Any:
    return np.asarray(array != array)


def _table_lengths(value: Any, reach: int = 4) -> Iterator[int]:
    """Yield the lengths of the weights that the value indexes, at most `reach` nodes further on."""
    for node, place in value.uses():
        if place == 1 and (surgery.aten_name(node) or node.op_type) in ("Gather", "embedding", "embedding_bag"):
            if node.inputs[0].is_initializer() and not surgery.attribute(node, "axis"):
                yield node.inputs[0].const_value.shape[0]
        elif reach and not place:
            for output in node.outputs:
                yield from _table_lengths(output, reach - 1)


def _order_offsets(inputs: Sequence[Any], feeds: dict[str, Any]) -> None:
    """Make an EmbeddingBag's offsets rise from 0 to at most the number of indices. Torch does not check that."""
    for value in inputs:
        for node, place in value.uses():
            offsets = feeds[value.name]
            if place == 2 and surgery.aten_name(node) == "embedding_bag" and offsets.ndim == 1 and offsets.size:
                count = feeds[node.inputs[1].name].size if node.inputs[1] in inputs else 1
                offsets = np.sort(np.abs(offsets) % (count + 1))
                closed = node.inputs[7].producer() if len(node.inputs) > 7 and node.inputs[7] else None
                if surgery.attribute(node, "include_last_offset") or (closed is not None and nodes.constant_of(closed)):
                    offsets[-1] = count
                offsets[0] = 0
                feeds[value.name] = offsets
