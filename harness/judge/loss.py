"""What quantisation costs one output. No bound follows from the arithmetic, so the user says what is acceptable.

The ratio of an output is the lowest of its own and those of its groups of channels, which `channels` finds.
"""

import math

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from harness.judge.arrays import BLOCK, Array
from harness.judge.channels import MASKED_FROM, channel_groups
from harness.judge.finding import PASS, Finding, JudgedLoss, Kind
from harness.judge.tolerance import UserTolerance
from harness.judge.values import compare_values
from harness.results.records import Channels, Loss
from harness.results.vocabulary import Stage

HIGHEST_SNR = 200.0  # in dB, beyond any float32. JSON has no infinity
MOST_RUNS = 32  # of neighbouring channels, that a loss names


def compare_quantised(expected: Array, actual: Array, min_snr: float | None, output: str) -> Finding:
    """Judge two arrays of one shape."""
    if not expected.is_float:
        found = compare_values(expected, actual)
        return found if found == PASS else Finding(Kind.QUANTISED_CHOICE, Stage.COMPARE, difference=found.difference)
    loss = _measured(expected, actual, output)
    if loss is None:  # any finite error is allowed here, so that the NaN or the infinity is the one that is named
        return compare_values(expected, actual, UserTolerance(atol=1e300))
    loss = _of_worst_channels(loss, expected, actual)
    if min_snr is None:
        return Finding(Kind.LOSS_UNJUDGED, Stage.COMPARE, loss=loss)
    if loss.snr < min_snr:
        return JudgedLoss(Kind.LOSS_TOO_HIGH, Stage.COMPARE, loss=loss, min_snr=min_snr)
    return JudgedLoss(Kind.LOSS_ACCEPTED, loss=loss, min_snr=min_snr)


def _measured(expected: Array, actual: Array, output: str) -> Loss | None:
    """Return None if a NaN or an infinity is out of place."""
    signal, noise, largest = 0.0, 0.0, 0.0
    for wanted, got in zip(expected.blocks(), actual.blocks(), strict=True):
        same = (wanted == got) | (np.isnan(wanted) & np.isnan(got))
        if not (same | (np.isfinite(wanted) & np.isfinite(got))).all():
            return None
        errors, counted = got[~same] - wanted[~same], wanted[~same | (np.abs(wanted) < MASKED_FROM)]
        signal, noise = signal + float(counted @ counted), noise + float(errors @ errors)
        largest = max(largest, float(np.abs(errors).max(initial=0)))
    return Loss(output=output, snr=_decibels(signal, noise), largest_error=largest, top1=_top1(expected, actual))


def _of_worst_channels(whole: Loss, expected: Array, actual: Array) -> Loss:
    groups = channel_groups(expected, actual)
    worst = min(groups, key=lambda group: _decibels(group.signal, group.noise), default=None)
    if worst is None or (snr := _decibels(worst.signal, worst.noise)) >= whole.snr:
        return whole
    breaks = np.flatnonzero(np.diff(worst.indices) > 1)
    firsts, lasts = worst.indices[np.r_[0, breaks + 1]], worst.indices[np.r_[breaks, -1]]
    runs = tuple(zip(firsts[:MOST_RUNS].tolist(), lasts[:MOST_RUNS].tolist(), strict=True))
    return replace(whole, snr=snr, channels=Channels(axis=worst.axis, runs=runs, whole_snr=whole.snr))


def _decibels(signal: float, noise: float) -> float:
    if not noise:
        return HIGHEST_SNR
    return min(10 * math.log10(signal / noise), HIGHEST_SNR) if signal else -HIGHEST_SNR


def _top1(expected: Array, actual: Array) -> float | None:
    width = expected.shape[-1] if expected.shape else 1
    if width < 2 or not expected.size:
        return None
    length, agreeing = width * max(1, BLOCK // width), 0
    for start in range(0, expected.size, length):
        wanted, got = (_winners(array, start, length, width) for array in (expected, actual))
        agreeing += int((wanted == got).sum())
    return agreeing * width / expected.size


def _winners(array: Array, start: int, length: int, width: int) -> NDArray[np.intp]:
    """Return the place of the largest element in each row. A row that is longer than a block comes alone."""
    if width <= BLOCK:
        return np.asarray(array.read(start, length).reshape(-1, width).argmax(1))
    blocks = ((at, array.read(start + at, min(BLOCK, width - at))) for at in range(0, width, BLOCK))
    places, values = zip(*((at + block.argmax(), block.max()) for at, block in blocks), strict=True)
    return np.array([places[np.argmax(values)]])
