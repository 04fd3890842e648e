"""The real inputs of one model, with eager's answers, and what they show of the values that people feed."""

import contextlib
import math
from collections.abc import Collection, Generator, Mapping

import numpy as np

from harness.errors import UsageError
from harness.facts import NamedBound
from harness.facts.data import Answered, Slot
from harness.facts.probes import Axis
from harness.flags import Named
from harness.inputs.data.stream import Chunk, Stream
from harness.judge.arrays import Array
from harness.models.catalogue import users_file
from harness.references.eager import EagerReference
from harness.runner.calls import call, workers


class RealInputs(Stream):
    def __init__(
        self,
        reference: EagerReference,
        owner: EagerReference,
        named: Named,
        in_file: Mapping[str, str],
        dynamic: Collection[Axis] | None,
    ) -> None:
        """`in_file` gives inputs their other names. Any axis that is not `dynamic` must have the examples' size.

        The inputs are written for `owner`. A reference that wraps it takes its other inputs from its first example.
        """
        model, source, self._first = reference.model, users_file(named), reference.eager.examples[0].inputs
        self._names = [given.name for given in reference.inputs]
        wrapped = owner.model.function if owner is not reference else None
        slots = [
            Slot(given.name, in_file.get(given.name, ""), tensor.dtype, len(tensor.shape))
            for given, tensor in zip(owner.inputs, owner.eager.examples[0].inputs, strict=True)
        ]
        super().__init__(
            model.session,
            model.role(),
            lambda pace: call(
                workers.data.eager.stream, model.function, reference.layout.outputs, source, slots, pace, wrapped
            ),
            lambda inputs, folder: reference,
            source.shown,
            model.scratch,
        )
        self._dynamic = dynamic
        self._ranges: dict[str, tuple[float, float]] | None = None

    def chunks(self) -> Generator[Chunk, None, None]:
        ranges = dict[str, tuple[float, float]]()
        with contextlib.closing(super().chunks()) as chunks:
            for chunk in chunks:
                for answered in chunk.inputs:
                    self._check_sizes(answered)
                if self._ranges is None:
                    self._widen(ranges, chunk)
                yield chunk
        self._ranges = ranges if self._ranges is None else self._ranges

    def ranges(self) -> list[NamedBound]:
        """Return the range of each float input, wider by half at both ends, but without a sign that it never has."""
        if self._ranges is None:
            for _ in self.chunks():
                pass
        return [
            NamedBound(
                name,
                max(low - (high - low) / 2, 0 if low >= 0 else -math.inf),
                min(high + (high - low) / 2, 0 if high <= 0 else math.inf),
            )
            for name, (low, high) in (self._ranges or {}).items()
            if low < high
        ]

    def _widen(self, ranges: dict[str, tuple[float, float]], chunk: Chunk) -> None:
        """A tensor of only two values is a mask, and has no range."""
        named = [pair for feeds in chunk.batch.feeds for pair in zip(self._names, feeds, strict=True)]
        blocks = ((name, block) for name, feed in named if "float" in feed.dtype for block in Array.fed(feed).blocks())
        for name, block in blocks:
            values = block[np.isfinite(block)]
            low, high = float(values.min(initial=math.inf)), float(values.max(initial=-math.inf))
            if name in ranges or values.size < 3 or ((values > low) & (values < high)).any():
                known = ranges.get(name, (low, high))
                ranges[name] = min(low, known[0]), max(high, known[1])

    def _check_sizes(self, answered: Answered) -> None:
        for at, (tensor, first) in enumerate(zip(answered.call.inputs, self._first, strict=True)):
            for axis, (size, usual) in enumerate(zip(tensor.shape, first.shape, strict=True)):
                if size != usual and self._dynamic is not None and Axis(at, axis) not in self._dynamic:
                    raise UsageError(
                        f"{self.shown}, input {answered.name}: axis {axis} of {self._names[at]} has size {size}, "
                        f"and {usual} in every example, so it is exported as fixed. Add an example of another size"
                    )
