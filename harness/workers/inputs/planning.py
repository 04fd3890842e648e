"""The blind probes: sizes and values that often show a fault, whatever the model does with them."""

from __future__ import annotations

import itertools
from dataclasses import replace
from typing import Iterable, Iterator, Sequence, TypeVar

from harness.facts.probes import Change, Recipe, Resize
from harness.workers.inputs.attempts import Attempt, Attempts, ProbeEnding
from harness.workers.inputs.axes import Axes
from harness.workers.inputs.values import RUNGS

T = TypeVar("T")


class Plan:
    """Each method runs eager lazily, as its attempts are asked for."""

    def __init__(self, attempts: Attempts) -> None:
        self._attempts = attempts
        # The first example is the one that was exported, but a much smaller one makes every probe cheaper.
        filled = [run for run in attempts.examples if all(all(tensor.shape) for tensor in run.example.inputs)]
        chosen = min(filled or attempts.examples, key=lambda run: run.work * (2 if run.recipe.example else 1))
        self.example = chosen.recipe.example
        self.axes = Axes(attempts, self.example)

    def attempts(self) -> Iterator[Attempt]:
        """Sizes and values take turns, so that a few probes are enough to have some of each."""
        sizes = _in_turn([*map(self._sizes, self.axes.alone), self._together()])
        values = _in_turn([self._values(at) for at in range(len(self._attempts.profiles))])
        # Finding the independent axes has already run them above and below each other.
        return itertools.chain(_in_turn([sizes, itertools.chain(self._all_values(), values)]), self._already_run())

    def _already_run(self) -> Iterator[Attempt]:
        yield from [run for run in self._attempts.all.values() if not run.recipe.empties]

    def _recipe(self, sizes: Iterable[tuple[Resize, int]], changes: Sequence[Change] = ()) -> Recipe:
        resizes = tuple(replace(resize, size=size) for resize, size in sizes if size != resize.size)
        return Recipe(self.example, resizes, tuple(changes))

    def _resized(self, *sizes: tuple[Resize, int], changes: Sequence[Change] = ()) -> Attempt:
        """Where eager rejects the sizes, try the next multiples of what the examples' sizes share."""
        sizes = tuple((resize, size + (resize.size - size) % self.axes.step(resize)) for resize, size in sizes)
        attempt = self._attempts.run(self._recipe(sizes, changes))
        if attempt.ending is not ProbeEnding.REJECTED:
            return attempt
        units = [self.axes.unit(resize) for resize, _ in sizes]
        rounded = [(resize, -(-size // unit) * unit) for (resize, size), unit in zip(sizes, units)]
        return self._attempts.run(self._recipe(rounded, changes))

    def _sizes(self, resize: Resize) -> Iterator[Attempt]:
        yield self._resized((resize, 1))
        yield self._resized((resize, resize.size + 1))
        yield from self._long(resize)
        for bound in self._attempts.request.bounds:
            is_its = any((axis.input, axis.axis) == (bound.input, bound.axis) for axis in resize.axes)
            for end in filter(None, (bound.high, bound.low) if is_its else ()):
                yield self._attempts.run(self._recipe([(resize, int(end))]), aimed=True)
        empty = self._attempts.run(self._recipe([(resize, 0)]))
        if all(all(output.shape) for output in empty.example.outputs):  # an empty batch has no answer to be wrong
            yield empty
        for size in (2, 7, 3, 16, resize.size - 1):
            yield self._resized((resize, max(size, 1)))

    def _long(self, resize: Resize) -> Iterator[Attempt]:
        """Climb until eager rejects a size, or the work outgrows its allowance. Yield the highest and the lowest."""
        top = self._affordable([resize])
        climbed: list[Attempt] = []
        for size in [rung for rung in RUNGS if rung < top] + [top]:
            attempt = self._resized((resize, size)) if size > resize.size else None
            if attempt and not attempt.is_accepted:
                power = 1 << (size - 1).bit_length() - 1  # such as the length of a table of positions
                lower = (self._resized((resize, less)) for less in (power, power // 2) if less > resize.size)
                climbed += itertools.islice((other for other in lower if other.is_accepted), 1)
                break
            climbed += [attempt] if attempt else []
        yield from climbed[-1:] + climbed[:1]

    def _affordable(self, resizes: Sequence[Resize]) -> int:
        """Return the largest odd size that all of these can have at once."""
        size = 1
        for step in (1 << bit for bit in range(RUNGS[-1].bit_length(), 0, -1)):
            work = self._attempts.foreseen_work(self._recipe((resize, size + step) for resize in resizes))
            size += step if size + step <= RUNGS[-1] and work <= self._attempts.allowance(aimed=False) else 0
        return size

    def _together(self) -> Iterator[Attempt]:
        alone = self.axes.alone
        if not alone:
            return
        yield self._resized(*((resize, 1) for resize in alone))
        yield self._resized(*((resize, resize.size + 1) for resize in alone), changes=self._fresh(3))
        for one, other in itertools.permutations(alone, 2):
            yield self._resized((one, 11), (other, 5))
        yield self._resized(*((resize, min(self._affordable(alone), RUNGS[1])) for resize in alone))
        for whole in self.axes.split:
            yield from self._sizes(whole)
        for resize in alone:
            yield self._resized((resize, min(self._affordable([resize]), RUNGS[0])), changes=self._fresh(4))

    def _fresh(self, seed: int) -> list[Change]:
        """Draw every input anew."""
        tables, found = self._attempts.watch.tables, []
        for at, profile in enumerate(self._attempts.profiles):
            if profile.is_mask:
                found.append(Change(at, "pad", 0.5))
            elif profile.is_float or profile.is_integer:
                found.append(Change(at, "below", tables[at]) if at in tables else Change(at, "draw", seed))
        return found

    def _changed(self, *changes: Change) -> Attempt:
        return self._attempts.run(self._recipe((), changes))

    def _all_values(self) -> Iterator[Attempt]:
        yield self._changed(*self._fresh(1))
        floats = [at for at, profile in enumerate(self._attempts.profiles) if profile.is_float and not profile.is_mask]
        if len(floats) > 1:
            for kind, amount in (("scale", -1), ("scale", 100), ("fill", 0), ("scale", 1e-6)):
                yield self._changed(*(Change(at, kind, amount) for at in floats))

    def _values(self, at: int) -> Iterator[Attempt]:
        return (self._changed(change) for change in self._changes(at))

    def _changes(self, at: int) -> list[Change]:
        profile, watch = self._attempts.profiles[at], self._attempts.watch
        found: list[tuple[str, float]] = []
        if profile.may_be_mask:
            found += [
                ("pad", 0.5),
                ("pad left", 0.5),
                ("unmask", 0),
                ("pad", 0),
                *([("draw", 1)] if profile.is_mask else []),
            ]
        if profile.is_float and not profile.is_mask:
            found += [("scale", -1), ("scale", 100), ("fill", 0), ("scale", 1e-6), ("draw", 2), ("sparse", 0)]
            found += [("sign", 1), ("sign", -1), ("scale", 10), ("scale", 0.01)]
        elif profile.is_complex:
            found += [("scale", -1), ("scale", 100), ("fill", 0), ("scale", 1e-6)]
        elif profile.is_integer and not profile.is_mask:
            found += [("below", 3), ("fill", profile.high), ("reverse", 0), ("draw", 2), ("fill", 0), ("shift", 1)]
            found += [("fill", watch.tables[at] - 1)] if at in watch.tables else [("scale", 10), ("fill", 1)]
            found += [("scale", -1), ("fill", -1)] if watch.signs_matter or profile.low < 0 else []
        elif not profile.is_mask:
            found.append(("flip", 0))
        if profile.bound:
            found += [("fill", end) for end in (profile.bound.low, profile.bound.high) if end is not None]
        with_nan = [Change(at, "nan", span=(0, 1))] if profile.is_float and self._attempts.request.nan else []
        return with_nan + [Change(at, kind, amount) for kind, amount in found]


def _in_turn(sources: Sequence[Iterable[T]]) -> Iterator[T]:
    """Yield the first of each source, then the second of each, and so on. A source is asked only when it is due."""
    waiting = [iter(source) for source in sources]
    while waiting:
        source = waiting.pop(0)
        for item in itertools.islice(source, 1):
            yield item
            waiting.append(source)
