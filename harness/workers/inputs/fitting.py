"""Finding inputs that a graph accepts, from the file alone. It works with any way of running the graph."""

from __future__ import annotations

import itertools
from typing import Any, Callable, Dict, Iterator, NamedTuple, Sequence

import numpy as np

from harness.facts import STRING, NamedBound
from harness.facts.graphs import GraphInput
from harness.workers.inputs.values import Profile, varied

Sizes = Dict[str, int]  # of the dynamic axes, by name
Feeds = Dict[str, Any]
FIRST_AXIS = 3
OTHER_AXES = (8, 32, 64, 224, 3, 4, 16, 28, 1)
WORDS = ("a", "The", "two words", "", "7", "Grüße")


class InputsRejectedError(Exception):
    """The graph does not run on these inputs. It may on others."""


class Accepted(NamedTuple):
    """One run of a graph."""

    feeds: Feeds
    outputs: list[Any]
    scopes: Any = None  # the inner values, if the way of running keeps them
    is_enlarged: bool = False  # its values were drawn wider than usual


class InputSearch:
    """`run` may raise InputsRejectedError. The search starts from the `given` runs if there are any."""

    def __init__(
        self,
        inputs: Sequence[GraphInput],
        run: Callable[[Feeds], Accepted],
        given: Sequence[Accepted] = (),
        bounds: Sequence[NamedBound] = (),
    ) -> None:
        self._inputs, self._run, self._given = inputs, run, given
        self._bounds = {bound.name: bound for bound in bounds}
        self._random = np.random.RandomState(0)
        self.rejection = ""  # the first
        self.axes = {wanted.name: self._axes_of(wanted) for wanted in inputs}
        self._ranges = {wanted.name: (0, 2) for wanted in inputs if "int" in str(wanted.dtype)}

    def runs(self) -> list[Accepted]:
        """Return several runs, in which each dynamic axis has at least two sizes where it can, or else none."""
        found = list(self._given) or self._first_runs()
        base = self.sizes(found[0]) if found else {}
        equal_axes = [[name for name in base if base[name] == size] for size in sorted(set(base.values()))]
        for together in [list(base), *equal_axes, *([name] for name in base)]:
            if together and set(together) & set(self.unvaried(found)):
                # Far apart, so that a size still differs after strides. The first gives each axis a size of its own.
                sizes = [(2 * base[name] + 1 + at, *_other_sizes(base[name])) for at, name in enumerate(together)]
                trials = ({**base, **dict(zip(together, grown))} for grown in zip(*sizes))
                found += itertools.islice(filter(None, (self.draw(trial) for trial in trials if trial != base)), 1)
        if base and not self._given:
            found += filter(None, [self.draw({name: size + 1 for name, size in base.items()})])
        return found

    def sizes(self, run: Accepted) -> Sizes:
        """Return the size that each dynamic axis had in this run."""
        pairs = [pair for name, axes in self.axes.items() for pair in zip(axes, run.feeds[name].shape)]
        return {axis: size for axis, size in pairs if isinstance(axis, str)}

    def unvaried(self, runs: Sequence[Accepted]) -> list[str]:
        """Return the dynamic axes that had the same size in all of these runs."""
        first, *others = map(self.sizes, runs)
        return [name for name in first if all(other[name] == first[name] for other in others)]

    def draw(self, sizes: Sizes, spread: int = 1) -> Accepted | None:
        """Run the graph on new inputs. If they are refused or give NaN, try small positive ones, as a spread of 0."""
        found, sizes = None, self.bounded(sizes)
        for attempt in dict.fromkeys([spread, 0]):
            feeds = {wanted.name: self._array(wanted, sizes, attempt) for wanted in self._inputs}
            try:
                found = self._run({wanted.name: _in_order(wanted, feeds) for wanted in self._inputs})
            except InputsRejectedError as error:
                self.rejection = self.rejection or str(error)
                continue
            if not any(np.any(output != output) for output in found.outputs):
                break
        return found and found._replace(is_enlarged=spread > 1)

    def bounded(self, sizes: Sizes) -> Sizes:
        """Move each size to the nearest that the user's bounds allow."""
        found = dict(sizes)
        for name, axes in self.axes.items():
            for at, axis in enumerate(axes):
                bound = self._bounds.get(f"{name}.{at}") or self._bounds.get(f"{name}.{at - len(axes)}")
                if bound and isinstance(axis, str):
                    found[axis] = int(np.clip(found[axis], bound.low or 0, bound.high))
        return found

    def _axes_of(self, wanted: GraphInput) -> list[int | str]:
        shape = [None] * self._given[0].feeds[wanted.name].ndim if wanted.shape is None else wanted.shape
        names = dict(enumerate(wanted.axis_names))
        return [names.get(at) or f"{at} of {wanted.name}" if size is None else size for at, size in enumerate(shape)]

    def _first_runs(self) -> list[Accepted]:
        for sizes, lowest in itertools.product(self._first_sizes(), (0, 1) if self._ranges else (0,)):
            self._ranges = dict.fromkeys(self._ranges, (lowest, lowest + 2))
            if self.draw(sizes):
                self._widen_ranges(sizes)
                drawn = [run for run in (self.draw(sizes, spread) for spread in (1, 0, 4)) if run]
                if drawn:
                    return drawn
        return []

    def _first_sizes(self) -> Iterator[Sizes]:
        dynamic = {axis: at for axes in self.axes.values() for at, axis in enumerate(axes) if isinstance(axis, str)}
        pairs = [*((FIRST_AXIS, size) for size in OTHER_AXES), *zip(OTHER_AXES, OTHER_AXES)]
        sizes = [tuple((name, size if at else first) for name, at in dynamic.items()) for first, size in pairs]
        return map(dict, dict.fromkeys(sizes))

    def _widen_ranges(self, sizes: Sizes) -> None:
        """Give each integer input as many values as the graph takes. A mask takes any, and means only two."""
        for wanted in self._inputs:
            if wanted.name in self._ranges and "mask" not in wanted.name.lower():
                narrow = self._ranges[wanted.name]
                for end in (wanted.table, 10, 4):
                    self._ranges[wanted.name] = (narrow[0], min(end, np.iinfo(str(wanted.dtype)).max))
                    if end > narrow[1] and self.draw(sizes):
                        break
                    self._ranges[wanted.name] = narrow

    def _array(self, wanted: GraphInput, sizes: Sizes, spread: int) -> Any:
        shape = [sizes[axis] if isinstance(axis, str) else axis for axis in self.axes[wanted.name]]
        bound = self._bounds.get(wanted.name)
        if self._given:  # whose values suit the graph, so they are repeated or cut
            array = Profile(wanted.name, [self._given[0].feeds[wanted.name]]).resized(0, shape, plainly=True)
        elif wanted.dtype == STRING:
            return np.array(WORDS, object)[varied(np.empty(shape), "below", len(WORDS), self._random), ...]
        elif bound and bound.low is not None and bound.high is not None:
            is_float = "float" in str(wanted.dtype)
            array = self._random.uniform(bound.low, bound.high + (not is_float), shape)
            array = array if is_float else np.floor(array)
        elif wanted.name in self._ranges or wanted.dtype == "bool":
            low, end = self._ranges.get(wanted.name, (0, 2))
            if spread > 1 and end > 2 and str(wanted.dtype).startswith("int") and not wanted.table:
                low = 1 - end
            array = low + varied(np.empty(shape), "below", end - low, self._random)
        else:
            array = varied(np.empty(shape), "normal" if spread else "positive", spread, self._random)
        if bound and (bound.low is None) != (bound.high is None):  # mirrored, since clipping would make ties
            array = bound.low + np.abs(array) if bound.high is None else bound.high - np.abs(array)
        return np.asarray(array).astype(str(wanted.dtype))


def _other_sizes(size: int) -> tuple[int, ...]:
    return 2 * size + 1, 2 * size, size + 1, max(1, size - 1)


def _in_order(wanted: GraphInput, feeds: Feeds) -> Any:
    """Make an EmbeddingBag's offsets rise from 0 to at most the number of indices. Torch does not check that."""
    array = feeds[wanted.name]
    if wanted.offsets is None or array.ndim != 1 or not array.size:
        return array
    count = np.size(feeds.get(wanted.offsets.indices, 0))
    array = np.sort(np.abs(array) % (count + 1))
    if wanted.offsets.include_last:
        array[-1] = count
    array[0] = 0
    return array
