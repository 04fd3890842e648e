"""The channels of an output that are on a smaller scale than the rest, such as scores beside boxes.

One ratio for a whole output is that of its largest values. A ratio for each channel would fail every right file,
since some channel is always near zero. So along each axis the channels are sorted by their peak in eager's answer, and
cut into groups of one scale. Each group is pooled, and gets a ratio of its own. The file's values have no say in it.

A cut is made at a gap between neighbouring peaks that chance does not explain. A logit that happens to be near zero
still varies from row to row as much as the others do, while a channel in another unit varies less by the same factor.
So the gap counts once for each channel below it, and the gap in spread once more for each of a few further rows.
Where scales fall without a gap, a cut is made at the depth where 8 bits run out, if there are enough rows.

Two things are small by design. Channels that all lie in 0..1 are probabilities, which share a unit however small some
are, so they are not cut further. And a channel that an activation has switched off is in no group: it is next to
nothing, or zero in more places than others, or just below zero nearly throughout.
"""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from harness.judge.arrays import BLOCK, Array

MASKED_FROM = 1e4  # a value this large that the graph repeats exactly is a mask's, and would drown out the noise
GAP = 8  # between the peaks of two scales
GAP_IN_ONE_ROW = 32
ODDS = 1e5  # against a gap that comes by chance
MOST_ROWS_COUNTED = 5  # as evidence, since rows are seldom independent
DEPTH, ROWS_FOR_DEPTH = 128, 16
DEAD = 1e-5  # of the output's peak, or of 1 if that is less
FAINT = 0.3  # SiLU and GELU go no lower than minus this, and a score that passed a threshold is about as high
LARGEST_ACTIVATION = 100


class ChannelGroup(Struct, frozen=True):
    axis: int
    indices: NDArray[np.intp]  # ascending
    signal: float  # sums of squares
    noise: float


class _Axis:
    """What is known of each channel along one axis. It is no larger than a block."""

    def __init__(self, shape: tuple[int, ...], axis: int) -> None:
        self.axis, self.length, self.stride = axis, shape[axis], math.prod(shape[axis + 1 :])
        self.rows = math.prod(shape) // self.length
        self.signal, self.noise, self.nonzero, self.negative = np.zeros((4, self.length))
        self.low, self.high = np.full(self.length, np.inf), np.full(self.length, -np.inf)

    def add(self, places: NDArray[Any], wanted: NDArray[Any], errors: NDArray[Any]) -> None:
        channels = places // self.stride % self.length
        self.signal += np.bincount(channels, wanted * wanted, self.length)
        self.noise += np.bincount(channels, errors * errors, self.length)
        self.nonzero += np.bincount(channels[wanted != 0], minlength=self.length)
        self.negative += np.bincount(channels[wanted < 0], minlength=self.length)
        np.minimum.at(self.low, channels, wanted)
        np.maximum.at(self.high, channels, wanted)

    def groups(self) -> Iterator[ChannelGroup]:
        """Yield nothing if all channels have one scale."""
        peaks = np.maximum(-self.low, self.high).clip(0)
        rest = np.flatnonzero(self._are_on(peaks))
        rest = rest[np.argsort(-peaks[rest], kind="stable")]
        found = []
        while rest.size:
            count = self._first_scale(rest, peaks[rest])
            found.append(np.sort(rest[:count]))
            rest = rest[count:]
        if len(found) > 1:
            for indices in found:
                yield ChannelGroup(
                    self.axis, indices, float(self.signal[indices].sum()), float(self.noise[indices].sum())
                )

    def _are_on(self, peaks: NDArray[Any]) -> NDArray[np.bool_]:
        top = peaks.max()
        is_full = self.nonzero >= 0.9 * self.nonzero.max()
        is_score = (self.low >= 0) & (peaks >= FAINT) & (peaks <= 1) & (peaks * DEPTH <= np.median(peaks[is_full]))
        is_leak = (self.negative >= 0.9 * self.nonzero) & (self.low > -FAINT) & (top < LARGEST_ACTIVATION)
        is_loud = peaks * GAP > top
        are_on: NDArray[np.bool_] = (peaks > DEAD * min(top, 1)) & (is_loud | is_score | (is_full & ~is_leak))
        return are_on

    def _first_scale(self, channels: NDArray[np.intp], peaks: NDArray[Any]) -> int:
        """Return how many of these channels, which are sorted by their peaks, share the scale of the first."""
        low, high = self.low[channels], self.high[channels]
        if low.min() >= 0 and high.max() <= 1:
            return len(channels)
        spreads = high - low
        for cut in map(int, np.flatnonzero(peaks[:-1] >= GAP * peaks[1:]) + 1):
            if self._is_no_chance(peaks, spreads, cut):
                break
        else:
            cut = len(channels)
        deep = int((peaks * DEPTH >= peaks[0]).sum())
        if deep < cut and self.rows >= ROWS_FOR_DEPTH and _spread_gap(peaks, spreads, deep) >= DEPTH / GAP:
            return deep
        return cut

    def _is_no_chance(self, peaks: NDArray[Any], spreads: NDArray[Any], cut: int) -> bool:
        gap, spread_gap = peaks[cut - 1] / peaks[cut], _spread_gap(peaks, spreads, cut)
        evidence = math.log(gap)
        if spread_gap:
            evidence += min(self.rows - 1, MOST_ROWS_COUNTED) * math.log(max(1, min(spread_gap, gap)))
        elif gap < GAP_IN_ONE_ROW:
            return False
        return (len(peaks) - cut) * evidence >= math.log(ODDS)


def _spread_gap(peaks: NDArray[Any], spreads: NDArray[Any], cut: int) -> float:
    """Return how many times less the channels after the cut vary, or 0 if the rows only repeat each other."""
    above, below = float(np.median(spreads[:cut])), float(np.median(spreads[cut:]))
    if above <= 1e-5 * np.median(peaks[:cut]):
        return 0
    return above / below if below else math.inf


def channel_groups(expected: Array, actual: Array) -> list[ChannelGroup]:
    """Return the groups along every axis that has several. The arrays must agree in their NaNs and infinities."""
    if not expected.size:
        return []
    axes = [_Axis(expected.shape, axis) for axis, length in enumerate(expected.shape) if 1 < length <= BLOCK]
    for start in range(0, expected.size, BLOCK):
        wanted, got = expected.read(start, BLOCK), actual.read(start, BLOCK)
        counted = np.flatnonzero(np.isfinite(wanted) & ((wanted != got) | (np.abs(wanted) < MASKED_FROM)))
        places, errors = start + counted, got[counted] - wanted[counted]
        for axis in axes:
            axis.add(places, wanted[counted], errors)
    return [group for axis in axes for group in axis.groups()]
