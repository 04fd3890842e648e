"""Moving sizes or values until something that Python takes in a trace becomes what is wanted."""

from __future__ import annotations

import functools
import itertools
import math
from dataclasses import replace
from typing import Callable, Iterable, Iterator, NamedTuple, Optional, Sequence

from harness.facts.probes import Change, Resize
from harness.workers.decisions.tracing import Trace
from harness.workers.inputs.attempts import Attempt, Attempts, ProbeEnding
from harness.workers.inputs.axes import Axes
from harness.workers.inputs.secant import close_in, root_of

LADDER = [8**power + 1 for power in range(2, 8)]
MOST_PAIRS = 3  # of axes that move together. The last axes come first, as an image's height and width
MOST_VALUE_STEPS = 4
Knob = Sequence[Resize]  # axes that get one size
Gap = Callable[[Trace], Optional[float]]  # what is to be brought to 0. None where the trace does not reach the take


class Approach(NamedTuple):
    """How a search for the root of a gap ended, along one knob."""

    beside: Sequence[Attempt] = ()  # the accepted attempts nearest to the root, the nearest first
    moves: bool = False  # the knob moves the gap at all
    is_barred: bool = False  # the cost or a bound stood in the way, and not eager
    too_large: Resize | None = None


class Steering:
    """Every accepted attempt that it makes is traced."""

    def __init__(self, attempts: Attempts, axes: Axes) -> None:
        self._attempts, self._axes = attempts, axes
        self.knobs: list[Knob] = [[resize] for resize in (*axes.alone, *axes.split)]
        if len(axes.alone) > 2:
            self.knobs += list(itertools.combinations(axes.alone, 2))[::-1][:MOST_PAIRS]
        if len(axes.alone) > 1:
            self.knobs.append(axes.alone)

    def resized(self, start: Attempt, knob: Knob, size: int) -> Attempt:
        """Where eager rejects the size, try the next multiples of what the examples' sizes share."""
        moved = {axis for resize in knob for axis in resize.axes}
        kept = [resize for resize in start.recipe.resizes if moved.isdisjoint(resize.axes)]
        shared = functools.reduce(math.gcd, self._axes.sizes(knob[0].axes[0])) or 1
        for unit in (1, self._axes.unit(knob[0]), shared):
            resizes = (*kept, *(replace(resize, size=-(-size // unit) * unit) for resize in knob))
            attempt = self._attempts.run(replace(start.recipe, resizes=resizes), aimed=True)
            if attempt.ending is not ProbeEnding.REJECTED:
                break
        if attempt.is_accepted:
            self._attempts.traced(attempt)
        return attempt

    def doubled(self, start: Attempt, knob: Knob) -> Attempt:
        return self.resized(start, knob, 2 * _size_in(start, knob) + 2)

    def climbing(self, start: Attempt, knob: Knob, sizes: Iterable[int] = ()) -> Iterator[Attempt]:
        """Yield the accepted attempts at these sizes and at ever larger ones, as far as the cost allows."""
        for size in sorted({*sizes, *LADDER}):
            attempt = self.resized(start, knob, size)
            if attempt.ending is ProbeEnding.TOO_LARGE:
                return
            if attempt.is_accepted:
                yield attempt

    def by_size(self, start: Attempt, knob: Knob, gap: Gap, period: float = 0) -> Approach:
        """`period` is that of a gap which is a remainder."""
        points: list[tuple[float, float]] = []
        refused: dict[int, Attempt] = {}

        def tried(size: int) -> Attempt:
            attempt = self.resized(start, knob, size)
            found = gap(self._attempts.traced(attempt)) if attempt.is_accepted else None
            if found is not None:
                points.append((_size_in(attempt, knob), found))
            elif not (attempt.is_accepted or attempt.example.failure or attempt.ending is ProbeEnding.UNUSABLE):
                refused[size] = attempt
            return attempt

        own = _size_in(start, knob)
        for size in (own, own + 1, 2 * own + 2, own - 1):
            if size > 0 and root_of(points, 0) is None:
                tried(size)
        if root_of(points, 0) is None:
            return Approach()
        refused.clear()
        beside = sorted(close_in(tried, points, period), key=lambda near: abs(gap(self._attempts.traced(near)) or 0))
        too_large = [size for size, attempt in refused.items() if attempt.ending is ProbeEnding.TOO_LARGE]
        return Approach(beside, True, bool(refused), replace(knob[0], size=min(too_large)) if too_large else None)

    def by_value(self, start: Attempt, gap: Gap, number: float) -> Iterator[Attempt]:
        """Yield accepted attempts on the way to the root. An input is filled with the number, scaled, or shifted."""

        def tried(change: Change) -> Attempt:
            return self._attempts.run(replace(start.recipe, changes=(*start.recipe.changes, change)), aimed=True)

        for at in self._attempts.searched_inputs:
            # On an input of one value throughout, two different paths often give the same answer.
            size = math.ceil(self._attempts.profiles[at].arrays[start.recipe.example].size / 3)
            for span in ((0, 1), (0, size), None):
                filled = tried(Change(at, "fill", number, span))
                if filled.is_accepted:
                    yield filled
            for kind, neutral in (("scale", 1.0), ("shift", 0.0)):
                points, amount = [(neutral, gap(self._attempts.traced(start)) or 0.0)], neutral + 1
                for _ in range(MOST_VALUE_STEPS):
                    attempt = tried(Change(at, kind, amount))
                    found = gap(self._attempts.traced(attempt)) if attempt.is_accepted else None
                    if found is None:
                        break
                    yield attempt
                    points.append((amount, found))
                    root = root_of(points, 0)
                    if root is None or abs(root) > 1e18:
                        break
                    amount = root


def _size_in(attempt: Attempt, knob: Knob) -> int:
    return max(attempt.example.inputs[resize.axes[0].input].shape[resize.axes[0].axis] for resize in knob)
