"""Which tensor of a call stands for which of its partner's, and how far apart they are."""

import itertools
import math
import re
from collections.abc import Callable, Iterable, Mapping, Sequence

import numpy as np
from msgspec import Struct

from harness.comparing.programs.conversions import Conversion, Masks, converted
from harness.comparing.programs.program import RecordedCall
from harness.comparing.programs.values import HUGE, Values, closeness, distance, size, squeezed, values
from harness.facts import Feed
from harness.judge.closeness import program_tolerance

_NUMBERED = re.compile(r"(in|out)put_?\d*")  # names that only count, and so say nothing
NEAR = program_tolerance(None)
CONVINCING = 0.1  # the distance below which an output in another form may come before one of the same shape
MOST_CONVERTED = 8  # outputs of a call. More are a cache, which has one form


class InputMatch(Struct, frozen=True):
    ours: str
    theirs: str
    is_same: bool


class OutputMatch(Struct, frozen=True):
    ours: str
    theirs: str
    distance: float
    gap: float  # the largest difference of an element
    conversion: str
    changes_values: bool


class Pair(Struct, frozen=True):
    first: RecordedCall
    second: RecordedCall
    inputs: Sequence[InputMatch]
    outputs: Sequence[OutputMatch]

    @property
    def has_same_inputs(self) -> bool:
        return bool(self.inputs) and all(match.is_same for match in self.inputs)

    @property
    def distance(self) -> float:
        return max((match.distance for match in self.outputs), default=math.inf)

    @property
    def lone_inputs(self) -> tuple[list[str], list[str]]:
        return _lone(self.first.inputs, self.second.inputs, self.inputs)

    @property
    def lone_outputs(self) -> tuple[list[str], list[str]]:
        return _lone(self.first.outputs, self.second.outputs, self.outputs)

    def expected(self) -> dict[str, Values]:
        """Return the first call's outputs, under the second's names and in its forms."""
        found = {one.theirs: _conversion(self.first, self.second, one.ours, one.theirs) for one in self.outputs}
        return {name: conversion.expected for name, conversion in found.items() if conversion}


def matched(calls: Iterable[tuple[RecordedCall, RecordedCall]], told: Mapping[str, str]) -> list[Pair]:
    """An input that each program took from the same earlier output is the same, since that output is judged itself."""
    carried, found = set[tuple[object, object]](), []
    for first, second in calls:
        pair = Pair(first, second, _inputs(first, second, told, carried), _outputs(first, second, told))
        for one in pair.outputs:
            if not one.conversion:
                carried.add((first.outputs[one.ours].identity, second.outputs[one.theirs].identity))
        found.append(pair)
    return found


def _inputs(
    first: RecordedCall, second: RecordedCall, told: Mapping[str, str], carried: set[tuple[object, object]]
) -> list[InputMatch]:
    def is_same(ours: str, theirs: str) -> bool:
        own, other = first.inputs[ours], second.inputs[theirs]
        if own.identity == other.identity or (own.identity, other.identity) in carried:
            return True
        if squeezed(own.shape) != squeezed(other.shape):
            return False
        return distance(values(own), values(other)) <= closeness(own, other)

    def cost(ours: str, theirs: str) -> float:
        if is_same(ours, theirs):
            return 0
        own, other = first.inputs[ours], second.inputs[theirs]
        is_one_kind = ("float" in own.dtype) == ("float" in other.dtype)
        if size(own) == size(other):
            return 3 - is_one_kind + min(distance(values(own), values(other)), 1) / 2
        if min(size(own), size(other)) > 1 and (is_one_kind or "uint8" in (own.dtype, other.dtype)):
            return 4 + (_is_mask(values(own)) != _is_mask(values(other)))
        return 6 if len(first.inputs) == len(second.inputs) else math.inf

    return [InputMatch(*names, is_same(*names)) for names in _partners(first.inputs, second.inputs, told, cost)]


def _outputs(first: RecordedCall, second: RecordedCall, told: Mapping[str, str]) -> list[OutputMatch]:
    known: dict[tuple[str, str], OutputMatch | None] = {}
    are_few = min(len(first.outputs), len(second.outputs)) <= MOST_CONVERTED

    def match(ours: str, theirs: str) -> OutputMatch | None:
        if (ours, theirs) not in known:
            known[ours, theirs] = None
            if conversion := _conversion(first, second, ours, theirs):
                actual = values(second.outputs[theirs])
                apart, gap = conversion.distance(actual), _largest_gap(conversion.expected, actual)
                known[ours, theirs] = OutputMatch(ours, theirs, apart, gap, conversion.said, conversion.changes_values)
        return known[ours, theirs]

    def cost(ours: str, theirs: str) -> float:
        if not (are_few or first.outputs[ours].shape[-1:] == second.outputs[theirs].shape[-1:]):
            return math.inf
        if (found := match(ours, theirs)) is None:
            return math.inf
        if found.conversion:
            return min(found.distance, 2) + (NEAR if found.distance < CONVINCING else 3)
        return 0 if found.distance <= NEAR else min(found.distance, 2)

    return list(filter(None, itertools.starmap(match, _partners(first.outputs, second.outputs, told, cost))))


def _partners(
    ours: Mapping[str, Feed], theirs: Mapping[str, Feed], told: Mapping[str, str], cost: Callable[[str, str], float]
) -> list[tuple[str, str]]:
    """Pair as told, by name, in order where that costs nothing, and then the cheapest first."""
    found = {name: told[name] for name in theirs if told.get(name) in ours}
    for name in theirs:
        if name in ours and not _NUMBERED.fullmatch(name) and name not in found.values():
            found.setdefault(name, name)

    def free(side: Mapping[str, Feed], taken: Iterable[str]) -> list[str]:
        return [name for name, feed in side.items() if size(feed) and name not in set(taken)]

    for other in free(theirs, found):
        if own := next((own for own in free(ours, found.values()) if not cost(own, other)), None):
            found[other] = own
    left = itertools.product(free(ours, found.values()), free(theirs, found))
    for price, (own, other) in sorted(((cost(*names), names) for names in left), key=lambda entry: entry[0]):
        if math.isfinite(price) and other not in found and own not in found.values():
            found[other] = own
    return [(found[name], name) for name in theirs if name in found]


def _conversion(first: RecordedCall, second: RecordedCall, ours: str, theirs: str) -> Conversion | None:
    masks: Masks = _padding_mask(first), _padding_mask(second)
    return converted(values(first.outputs[ours]), values(second.outputs[theirs]), masks, NEAR)


def _padding_mask(made: RecordedCall) -> Values | None:
    """An input of zeros and ones is one if it is zero just where another input holds one and the same token."""
    arrays = [values(feed) for feed in made.inputs.values() if len(feed.shape) == 2 and "float" not in feed.dtype]
    for mask, tokens in itertools.permutations(arrays, 2):
        may_be = mask.shape == tokens.shape and _is_mask(mask) and not _is_mask(tokens)
        if may_be and mask.any(1).all() and len(np.unique(tokens[mask == 0])) == 1:
            return mask.astype(bool)
    return None


def _is_mask(array: Values) -> bool:
    return bool(np.isin(array, (0, 1)).all())


def _largest_gap(expected: Values, actual: Values) -> float:
    if actual.dtype.kind != "f" or expected.dtype.kind != "f":
        return 0.0
    ordinary = (np.abs(expected) < HUGE) & (np.abs(actual) < HUGE)
    return float(np.abs(expected[ordinary] - actual[ordinary]).max(initial=0))


def _lone(
    ours: Mapping[str, Feed], theirs: Mapping[str, Feed], matches: Sequence[InputMatch | OutputMatch]
) -> tuple[list[str], list[str]]:
    own, other = {match.ours for match in matches}, {match.theirs for match in matches}
    return (
        [name for name, feed in ours.items() if size(feed) and name not in own],
        [name for name, feed in theirs.items() if size(feed) and name not in other],
    )
