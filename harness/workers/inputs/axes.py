"""Which dynamic axes can change alone, and which must change together.

Axes that agree in every example start as one group. A part of it is independent only if eager accepts it both above
and below the rest, since broadcasting and slicing let many models accept a mask of the wrong length on one side.
A part that eager takes only at size 1 stays in its group.
"""

from __future__ import annotations

import functools
import itertools
import math
from dataclasses import replace
from fractions import Fraction
from typing import Any, Iterator, Sequence, Tuple

from harness.facts.probes import Axis, Follower, Recipe, Resize
from harness.workers.inputs.attempts import Attempts

Group = Tuple[Axis, ...]
LARGEST_UNIT = 64
LARGEST_SPLIT = 8  # a larger group, such as the layers of a cache, is split only by the axes' numbers


class Axes:
    def __init__(self, attempts: Attempts, example: int) -> None:
        self._attempts, self.example = attempts, example
        groups: dict[tuple[int, ...], Group] = {}
        for axis in attempts.request.axes:
            groups[self.sizes(axis)] = (*groups.get(self.sizes(axis), ()), axis)
        self._groups = list(groups.values())
        # The length of a mask is often that of a cache plus that of the new tokens.
        self._sums = {
            total: pair
            for total in self._groups
            for pair in itertools.combinations([group for group in self._groups if group != total], 2)
            if tuple(map(sum, zip(*(self.sizes(group[0]) for group in pair)))) == self.sizes(total[0])
        }
        self.alone: list[Resize] = []  # each part that can change by itself
        self.split: list[Resize] = []  # each group that has several such parts
        for group in [group for group in self._groups if group not in self._sums]:
            whole = next(filter(self._can_move, self._with_followers(group)), None)
            parts = self._parts(whole) if whole else [part for part in self._pieces(group) if self._can_move(part)]
            self.alone += parts
            self.split += [whole] if whole and len(parts) > 1 else []

    def sizes(self, axis: Axis) -> tuple[int, ...]:
        """Return the axis's size in each example."""
        return tuple(array.shape[axis.axis] for array in self._attempts.profiles[axis.input].arrays)

    def step(self, resize: Resize) -> int:
        """Return the least by which the declared sizes of these axes differ."""
        declared = self._attempts.declared
        return max((declared[axis].scale for axis in resize.axes if axis in declared), default=1)

    def unit(self, resize: Resize) -> int:
        """Return the power of two that divides the examples' sizes. The model may only take its multiples."""
        return functools.reduce(math.gcd, self.sizes(resize.axes[0]), LARGEST_UNIT)

    def broadcasts(self, resize: Resize) -> Iterator[Recipe]:
        """Yield each way to give the size 1 to one of the axes, or to all but one.

        A mask is taken to be that of the first other input, which therefore keeps its size too. Zeros and ones that
        index an embedding, as BERT's token types do, are no mask.
        """
        group, sizes = tuple(resize.axes), self.sizes(resize.axes[0])
        above_one = [size for size in sizes if size > 1]
        if len(group) < 2 or not above_one:
            return
        example, profiles = sizes.index(min(above_one)), self._attempts.profiles
        kinds = {(axis.axis, *_kind(profiles[axis.input].arrays[example])): axis for axis in reversed(group)}
        singles = [(axis,) for axis in group if len(group) <= LARGEST_SPLIT or axis in kinds.values()]
        others = [tuple(axis for axis in group if axis not in single) for single in singles]
        moved, tables = (*group, *(one.axis for one in resize.followers)), self._attempts.watch.tables
        masks = [axis for axis in moved if profiles[axis.input].is_mask and axis.input not in tables]
        masked = [axis for axis in group if axis not in masks][:1] if masks else []
        for piece in dict.fromkeys([*singles, *others]):
            if set(piece).isdisjoint([*masks, *masked]):
                yield Recipe(example, (Resize(piece, 1),))

    def _resize(self, group: Group, followers: Sequence[Follower] = ()) -> Resize:
        return Resize(group, self.sizes(group[0])[self.example], tuple(followers))

    def _with_followers(self, group: Group) -> Iterator[Resize]:
        """Yield the group alone, and then with others that keep the proportion which the examples show."""
        sums = [Follower(axis) for total, pair in self._sums.items() if group in pair for axis in total]
        yield self._resize(group, sums)
        derived = self._derived_with(group)
        if derived:
            yield self._resize(group, derived)
        others = [other for other in self._groups if other != group]
        for chosen in [*([other] for other in others), *([others] if len(others) > 1 else [])]:
            slopes = [(axis, self._slope(axis, group[0])) for other in chosen for axis in other]
            yield self._resize(group, [Follower(axis, slope.numerator, slope.denominator) for axis, slope in slopes])

    def _derived_with(self, group: Group) -> list[Follower]:
        """Return the other axes that were declared in terms of the same size."""
        declared = self._attempts.declared
        own = next((declared[axis] for axis in group if axis in declared), None)
        return [
            Follower(axis, sizes.scale, own.scale)
            for axis, sizes in declared.items()
            if own and sizes.root == own.root and axis not in group
        ]

    def _slope(self, axis: Axis, leader: Axis) -> Fraction:
        pairs = sorted(zip(self.sizes(leader), self.sizes(axis)))
        (run_from, rise_from), (run_to, rise_to) = pairs[0] if pairs[0][0] < pairs[-1][0] else (0, 0), pairs[-1]
        return Fraction(rise_to - rise_from, max(1, run_to - run_from))

    def _can_move(self, resize: Resize) -> bool:
        sizes = self.sizes(resize.axes[0])
        steps = [self.step(resize), max(sizes) - min(sizes), resize.size]
        if any(bound.axis is not None and bound.high is not None for bound in self._attempts.request.bounds):
            steps.append(-self.step(resize))  # the example may have the largest size that is allowed
        return any(self._accepts(replace(resize, size=resize.size + step)) for step in steps if step)

    def _parts(self, whole: Resize) -> list[Resize]:
        parts: list[Resize] = []
        rest = tuple(whole.axes)
        for piece in self._pieces(rest):
            others = tuple(axis for axis in rest if axis not in piece.axes)
            is_part = others and set(piece.axes) <= set(rest) and not whole.followers
            if is_part and self._are_independent(piece, self._resize(others)):
                parts, rest = [*parts, piece], others
        return [*parts, replace(whole, axes=rest)]

    def _pieces(self, group: Group) -> list[Resize]:
        by_number = [tuple(axis for axis in group if axis.axis == number) for number in sorted({a.axis for a in group})]
        few = [*itertools.combinations(group, 1), *(itertools.combinations(group, 2) if len(group) > 3 else ())]
        pieces = dict.fromkeys([*(few if len(group) <= LARGEST_SPLIT else ()), *by_number])
        return [self._resize(piece) for piece in pieces if piece != group and not self._parts_a_mask(piece, group)]

    def _parts_a_mask(self, piece: Group, group: Group) -> bool:
        """A mask keeps the sizes of what it masks, even where the model happens to accept others."""
        sides = piece, [axis for axis in group if axis not in piece]
        return any(all(self._attempts.profiles[axis.input].is_mask for axis in side) for side in sides)

    def _are_independent(self, one: Resize, other: Resize) -> bool:
        low = max(one.size, 2)  # since 1 broadcasts
        return any(
            self._accepts(replace(one, size=high), replace(other, size=low))
            and self._accepts(replace(one, size=low), replace(other, size=high))
            for high in (low + 1, low * 2)
        )

    def _accepts(self, *resizes: Resize) -> bool:
        changed = tuple(resize for resize in resizes if resize.size != self._resize(tuple(resize.axes)).size)
        return self._attempts.run(Recipe(self.example, changed)).is_accepted


def _kind(array: Any) -> tuple[object, ...]:
    return array.shape, array.dtype
