"""Several calls in a row, each on the graph's own outputs of the one before, as a decoder is run.

The graph runs all the steps first. Eager is then given the very inputs that the graph met, so each step is judged as
any other probe is, and rounding does not pile up from one step to the next.
"""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from harness.facts import Carried, Feed
from harness.facts.probes import Axis, Bound
from harness.graphs import feeding
from harness.graphs.file import GraphFile
from harness.graphs.running import run_graph
from harness.judge.finding import Finding
from harness.references.reference import Batch
from harness.runner.session import Session


class Steps:
    """The inputs of each step, worked out from the first example of a batch."""

    def __init__(
        self, start: Batch, carried: Sequence[Carried], dynamic: Sequence[Axis], scratch: Path, bounds: Sequence[Bound]
    ) -> None:
        self._dynamic, self._scratch, self._bounds = dynamic, scratch, bounds
        self._inputs, self._feeds, example = start.reference.inputs or (), start.feeds[0], start.calls[0]
        self._carried = {pair.input: pair.output for pair in carried}
        self._growing: dict[int, int] = {}  # for an input, the axis that each call makes longer
        self._past = self._new = 0  # the length of the cache, and of what one call adds to it
        for at, output in self._carried.items():
            for axis, (old, new) in enumerate(
                zip(example.inputs[at].shape, example.outputs[output].shape, strict=False)
            ):
                if new > old:
                    self._growing[at], self._past, self._new = axis, old, new - old

    @property
    def obstacle(self) -> str | None:
        fixed = [at for at, axis in self._growing.items() if Axis(at, axis) not in self._dynamic]
        name = self._inputs[fixed[0]].name if fixed else None
        return name and f"the length of {name} is fixed, so the graph cannot be run on its own outputs"

    @property
    def grows(self) -> bool:
        return bool(self._growing)

    def counts_on(self, at: int) -> bool:
        """Say whether an input holds positions."""
        feed = self._feeds[at]
        return (
            "position" in self._inputs[at].name.lower() and feed.dtype.startswith("int") and min(feed.shape or [0]) > 0
        )

    def stays(self, at: int) -> bool:
        """Say whether an input is the same on every step, where the state keeps its size."""
        return self._is_encoders(at) or "mask" in self._inputs[at].name.lower()

    def planned(self, count: int, *, from_empty: bool) -> list[list[Feed]]:
        """Return each step's inputs. The carried ones are only right for the first.

        The steps start from the example's cache if a bound rules out an empty one, and end where they would pass one.
        """
        from_empty = from_empty and all(self._allows(at, axis, 0) for at, axis in self._growing.items())
        arrays, past, found = (
            list(map(feeding.loaded, self._feeds)),
            0 if from_empty else self._past,
            [],
        )
        plain = [at for at in range(len(arrays)) if at not in self._carried]
        added = [(at, axis) for at in plain for axis in self._axes(at, arrays[at], self._new)]
        can_shrink = bool(added) and all(self._allows(at, axis, 1) for at, axis in added)
        for step in range(count):
            new = 1 if step and can_shrink else self._new
            made = [
                self._emptied(at, array)
                if at in self._carried and from_empty and not step
                else self._moved(at, array, step, past, new)
                for at, array in enumerate(arrays)
            ]
            sizes = {(at, axis): size for at, array in enumerate(made) for axis, size in enumerate(array.shape)}
            sizes.update(dict.fromkeys(self._growing.items(), past))
            if step and not all(self._allows(at, axis, size) for (at, axis), size in sizes.items()):
                break
            pairs = zip(made, self._feeds, strict=True)
            found.append([feeding.saved(array, self._scratch, feed.dtype) for array, feed in pairs])
            past += new
        return found

    def taken(
        self, session: Session, graph: GraphFile, runtime: str, planned: list[list[Feed]]
    ) -> Iterator[list[Feed]]:
        """Yield the inputs that the graph met, up to those of the first step that it failed on."""
        bound = feeding.bind(graph, self._inputs, planned, self._scratch)
        fed = [] if isinstance(bound, Finding) else [feeds for feeds in bound.examples if isinstance(feeds, dict)]
        yield planned[0]
        if isinstance(bound, Finding) or len(fed) < len(planned):
            return
        places = graph.wiring.places(branch=True) if graph.wiring else None
        sources = {at: places[output] if places else output for at, output in self._carried.items()}
        known = {at: source for at, source in sources.items() if source is not None}
        pairs = zip(graph.facts.inputs, bound.positions, strict=not graph.noise_starts)
        carried = {wanted.name: known[at] for wanted, at in pairs if isinstance(at, int) and at in known}
        ran = run_graph(session, graph, runtime, fed, carried=carried)
        for run, following in zip(ran.value.runs if ran.value else (), planned[1:], strict=False):
            if run is None or len(run.outputs) <= max(known.values(), default=0):
                return
            yield [
                self._like(Feed.of(run.outputs[known[at]], ran.folder), feed) if at in known else feed
                for at, feed in enumerate(following)
            ]

    def _allows(self, at: int, axis: int, size: int) -> bool:
        its = [bound for bound in self._bounds if (bound.input, bound.axis) == (at, axis)]
        return all((bound.low or 0) <= size and (bound.high is None or size <= bound.high) for bound in its)

    def _like(self, output: Feed, wanted: Feed) -> Feed:
        """A float16 file hands on its cache in float16."""
        is_narrower = (wanted.dtype, output.dtype) in feeding.NARROWINGS
        return feeding.saved(feeding.loaded(output).astype(wanted.dtype), self._scratch) if is_narrower else output

    def _emptied(self, at: int, array: NDArray[Any]) -> NDArray[Any]:
        if at in self._growing:
            return array.take(np.arange(0), self._growing[at])
        return array if self._is_encoders(at) else np.zeros_like(array)

    def _moved(self, at: int, array: NDArray[Any], step: int, past: int, new: int) -> NDArray[Any]:
        if at in self._carried or self._is_encoders(at) or not array.ndim:
            return array
        name, sequence_axis = self._inputs[at].name.lower(), min(1, array.ndim - 1)
        if self.counts_on(at):
            start, length = (past, new) if self._growing else (step * array.shape[-1], array.shape[-1])
            return np.broadcast_to(np.arange(start, start + length, dtype=array.dtype), (*array.shape[:-1], length))
        if not self._growing:
            return array if self.stays(at) else np.roll(array, step, sequence_axis)
        # A mask grows with the cache. Its last position stands for all, since that is never padding.
        if whole := self._axes(at, array, self._past + self._new):
            array = array.take(np.full(past + new, -1), whole[-1]) if self._past or "mask" in name else array
        if (added := self._axes(at, array, self._new)) and not (whole and "mask" in name and array.ndim < 3):
            return array.take((np.arange(new) + step) % self._new, added[0])
        return array if whole else np.roll(array, step, 0)

    def _axes(self, at: int, array: NDArray[Any], size: int) -> list[int]:
        """Return the dynamic axes of this size, other than the batch."""
        axes = range(min(1, array.ndim - 1), array.ndim) if array.ndim and not self._is_encoders(at) else ()
        return [axis for axis in axes if array.shape[axis] == size and Axis(at, axis) in self._dynamic]

    def _is_encoders(self, at: int) -> bool:
        """What the encoder made stays the same through all steps. Its mask is the plain one, beside the decoder's."""
        names = [given.name for given in self._inputs]
        beside_decoder = any(name.startswith("decoder_") for name in names) and at not in self._carried
        return "encoder" in names[at] or (beside_decoder and not names[at].startswith(("decoder_", "cache_")))
