"""Which call of one program stands for which of the other's.

Names say nothing here, so calls pair by what they hold: first by their inputs, then by their outputs, and the rest in
their order among calls of like shapes. Where that leaves calls over, batches are taken apart and their rows are paired.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from harness.comparing.programs.program import RecordedCall
from harness.comparing.programs.values import HUGE, Values, size, squeezed, values
from harness.facts import STRING, Feed
from harness.graphs.feeding import loaded, saved

SAMPLES = 32  # elements that stand for a tensor
NEAR = 2e-3
WINDOW = 64  # of the other program's next free calls, among which a partner is looked for
MOST_OUTPUTS = 4  # of a call that are looked at. The rest are mostly a cache
MOST_ROWS = 4096


class Pairing(Struct, frozen=True):
    pairs: Sequence[tuple[RecordedCall, RecordedCall]]  # in the first program's order
    left: tuple[Sequence[RecordedCall], Sequence[RecordedCall]]  # the calls of each that have no partner
    fit: float  # the share of calls that have a partner with an output of the same size
    near: int  # the pairs that have an output nearly in common


class _Outline:
    """Enough of a call to tell it from others."""

    def __init__(self, made: RecordedCall) -> None:
        self.call = made
        outputs = list(made.outputs.values())[:MOST_OUTPUTS]
        self.inputs = [(size(feed), _samples(feed)) for feed in made.inputs.values() if size(feed)]
        self.outputs = [(size(feed), _samples(feed)) for feed in outputs if size(feed)]
        self.widths = {squeezed(feed.shape)[-1:] for feed in outputs}
        self.is_blank = is_blank(made)


def paired_calls(first: Sequence[RecordedCall], second: Sequence[RecordedCall], scratch: Path) -> Pairing:
    first, second = _distinct(first), _distinct(second)
    whole = _paired(first, second)
    if whole.fit == 1 or not len(first) + len(second) < sum(map(_batch_size, (*first, *second))) <= MOST_ROWS:
        return whole
    ours, theirs = (_distinct(row for made in calls for row in rows_of(made, scratch)) for calls in (first, second))
    return max(
        whole, _paired(ours, theirs), key=lambda pairing: (pairing.near, -sum(map(len, pairing.left)), pairing.fit)
    )


def is_blank(made: RecordedCall) -> bool:
    """Say whether each input holds one value throughout, as that of a warm-up does."""
    feeds = [feed for feed in made.inputs.values() if size(feed) > 1]
    return bool(feeds) and all((array == array.flat[0]).all() for array in map(loaded, feeds))


def _distinct(calls: Iterable[RecordedCall]) -> list[RecordedCall]:
    """A call that is repeated with the same result, as for a timing, counts once."""
    found: dict[object, RecordedCall] = {}
    for made in calls:
        found.setdefault(
            (made.piece, *(feed.identity for feed in (*made.inputs.values(), *made.outputs.values()))), made
        )
    return list(found.values())


def _paired(first: Sequence[RecordedCall], second: Sequence[RecordedCall]) -> Pairing:
    ours, theirs, pairs = list(map(_Outline, first)), list(map(_Outline, second)), list[tuple[_Outline, _Outline]]()

    def take(choose: Callable[[_Outline, Sequence[_Outline]], _Outline | None]) -> None:
        for own in list(ours):
            if other := choose(own, theirs[:WINDOW]):
                pairs.append((own, other))
                ours.remove(own)
                theirs.remove(other)

    def by_inputs(own: _Outline, others: Sequence[_Outline]) -> _Outline | None:
        same = [other for other in others if _has_same_inputs(own, other) and own.widths & other.widths]
        return min(same, key=lambda other: _outputs_apart(own, other), default=None)

    def by_outputs(own: _Outline, others: Sequence[_Outline]) -> _Outline | None:
        alike = [other for other in others if other.is_blank == own.is_blank]
        nearest = min(alike, key=lambda other: _outputs_apart(own, other), default=None)
        return nearest if nearest and _outputs_apart(own, nearest) <= NEAR else None

    def by_order(own: _Outline, others: Sequence[_Outline]) -> _Outline | None:
        if own.is_blank and not all(one.is_blank for one in (*ours, *(pair[0] for pair in pairs))):
            return None
        alike = [other for other in others if own.widths & other.widths]
        alike = alike or [other for other in others if _shared_sizes(own, other)]
        alike = [other for other in alike if not other.is_blank] or alike
        waiting = sum(one.call.piece == own.call.piece and not one.is_blank for one in ours)
        choices = alike[: max(1, len(alike) - waiting + 1)]  # later ones are needed for the calls that wait
        return min(choices, key=lambda other: (-_shared_sizes(own, other), _outputs_apart(own, other)), default=None)

    for choose in (by_inputs, by_outputs, by_order):
        take(choose)
    if not pairs and len({one.call.piece for one in ours}) == len({one.call.piece for one in theirs}) == 1:
        take(lambda own, others: None if own.is_blank else next((one for one in others if not one.is_blank), None))
    fitting = sum(math.isfinite(_outputs_apart(*pair)) for pair in pairs)
    near = sum(_outputs_apart(*pair) <= NEAR for pair in pairs if not pair[0].is_blank)
    count = len(pairs) + sum(not one.is_blank for one in (*ours, *theirs))
    pairs.sort(key=lambda pair: (pair[0].call.number, pair[0].call.row))
    left = [one.call for one in ours], [one.call for one in theirs]
    return Pairing([(own.call, other.call) for own, other in pairs], left, fitting / max(1, count), near)


def _has_same_inputs(own: _Outline, other: _Outline) -> bool:
    fewer, more = sorted((own.inputs, other.inputs), key=len)
    return bool(fewer) and all(any(_apart(one, its) <= NEAR for its in more) for one in fewer)


def _shared_sizes(own: _Outline, other: _Outline) -> int:
    return len({count for count, _ in own.inputs} & {count for count, _ in other.inputs})


def _outputs_apart(own: _Outline, other: _Outline) -> float:
    return min((_apart(one, its) for one in own.outputs for its in other.outputs), default=math.inf)


def _apart(one: tuple[int, Values], other: tuple[int, Values]) -> float:
    if one[0] != other[0]:
        return math.inf
    apart = float(np.abs(one[1] - other[1]).sum())
    return apart and apart / float(np.abs(one[1]).sum() + np.abs(other[1]).sum())


def _samples(feed: Feed) -> Values:
    flat = values(feed).ravel()
    if feed.dtype == STRING:
        flat = np.array([sum(map(ord, text)) for text in flat])
    flat = np.where(np.abs(flat.astype(np.float64)) < HUGE, flat, 0).astype(np.float64)
    return np.append(flat[np.linspace(0, flat.size - 1, SAMPLES).astype(int)], [flat.mean(), flat.std()])


def _batch_size(made: RecordedCall) -> int:
    feeds = [feed for feed in (*made.inputs.values(), *made.outputs.values()) if size(feed) > 1]
    sizes = {feed.shape[0] for feed in feeds}
    return sizes.pop() if len(sizes) == 1 and any(len(feed.shape) > 1 for feed in made.inputs.values()) else 1


def rows_of(made: RecordedCall, scratch: Path) -> list[RecordedCall]:
    if (count := _batch_size(made)) == 1:
        return [made]

    def rows(feed: Feed) -> list[Feed]:
        if size(feed) <= 1:
            return [feed] * count
        return [saved(row[None], scratch, feed.dtype) for row in loaded(feed)]

    inputs, outputs = ({name: rows(feed) for name, feed in side.items()} for side in (made.inputs, made.outputs))
    return [
        replace(
            made,
            inputs={name: feeds[row] for name, feeds in inputs.items()},
            outputs={name: feeds[row] for name, feeds in outputs.items()},
            whole=made,
            row=row,
        )
        for row in range(count)
    ]
