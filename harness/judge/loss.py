"""The figures that say how far one output is from the right one, where no bound follows from the arithmetic.

The ratio of an output is the lowest of its own and those of its groups of channels, which `channels` finds.
"""

import math
from collections.abc import Collection, Iterable, Iterator
from typing import Any

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from harness.facts import STRING
from harness.judge.arrays import BLOCK, Array
from harness.judge.channels import MASKED_FROM, channel_groups
from harness.results.metrics import HIGHEST_SNR, Channels, Loss, Metric

MOST_RUNS = 32  # of neighbouring channels, that a loss names


def measured(expected: Array, actual: Array, output: str, metrics: Collection[Metric] = ()) -> Loss:
    """Measure the ratio of the whole output, and those of these metrics that compare elements in their places."""
    if expected.shape != actual.shape or expected.dtype == STRING:
        is_same = (expected.shape, expected.path.name) == (actual.shape, actual.path.name)
        return Loss(output=output, snr=HIGHEST_SNR if is_same else -HIGHEST_SNR, largest_error=0, top1=None)
    signal, noise, largest = 0.0, 0.0, 0.0
    for wanted, got in _finite_pairs(expected, actual, BLOCK):
        errors, counted = got - wanted, wanted[(wanted != got) | (np.abs(wanted) < MASKED_FROM)]
        with np.errstate(over="ignore"):
            signal, noise = signal + float(np.square(counted).sum()), noise + float(np.square(errors).sum())
        largest = max(largest, float(np.abs(errors).max(initial=0)))
    loss = Loss(
        output=output,
        snr=_decibels(signal, noise),
        largest_error=largest,
        top1=_top1(expected, actual) if Metric.TOP1 in metrics else None,
        cosine=_cosine(expected, actual) if Metric.COSINE in metrics else None,
    )
    return _of_worst_channels(loss, expected, actual) if Metric.SNR in metrics and noise else loss


def has_stray_nan(expected: Array, actual: Array) -> bool:
    """Say whether a NaN or an infinity is out of place, which no figure accounts for."""
    if expected.is_float:
        for wanted, got in zip(expected.blocks(), actual.blocks(), strict=True):
            same = (wanted == got) | (np.isnan(wanted) & np.isnan(got))
            if not (same | (np.isfinite(wanted) & np.isfinite(got))).all():
                return True
    return False


def worst_losses(losses: Iterable[Loss]) -> tuple[Loss, ...]:
    """Return the worst of each figure for each output, the noisiest output first."""
    found: dict[str, Loss] = {}
    for loss in sorted(losses, key=lambda loss: loss.snr):
        known = found.setdefault(loss.output, loss)
        lowest = {
            metric.value: min(
                (one for one in (known.figure(metric), loss.figure(metric)) if one is not None), default=None
            )
            for metric in Metric
        }
        found[loss.output] = replace(known, largest_error=max(known.largest_error, loss.largest_error), **lowest)
    return tuple(found.values())


def _finite_pairs(expected: Array, actual: Array, length: int) -> Iterator[tuple[NDArray[Any], NDArray[Any]]]:
    """Yield both sides a part at a time, with 0 where either is NaN or infinite."""
    for start in range(0, expected.size, length):
        wanted, got = (array.read(start, length).astype(np.float64, copy=False) for array in (expected, actual))
        finite = np.isfinite(wanted) & np.isfinite(got)
        yield (wanted, got) if finite.all() else (np.where(finite, wanted, 0), np.where(finite, got, 0))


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
    if not signal or math.isinf(noise):
        return -HIGHEST_SNR
    return max(-HIGHEST_SNR, min(10 * (math.log10(signal) - math.log10(noise)), HIGHEST_SNR))


def _whole_rows(array: Array) -> tuple[int, int]:
    """Return the width of a row, and how many elements to read at a time so that no row is cut."""
    width = max(1, array.shape[-1] if array.shape else 1)
    return width, width * max(1, BLOCK // width)


def _cosine(expected: Array, actual: Array) -> float:
    """Two rows of zeros agree, and a row of zeros agrees with no other. A mask's value counts as 0."""
    (width, length), lowest = _whole_rows(expected), 1.0
    for pair in _finite_pairs(expected, actual, length):
        is_masked = (pair[0] == pair[1]) & (pair[0] <= -MASKED_FROM)
        wanted, got = (_of_length_one(np.where(is_masked, 0, side).reshape(-1, width)) for side in pair)
        lowest = min(lowest, float(np.where((wanted == got).all(1), 1, (wanted * got).sum(1)).min()))
    return lowest


def _of_length_one(rows: NDArray[Any]) -> NDArray[Any]:
    peaks = np.abs(rows).max(1, keepdims=True)
    rows = rows / np.where(peaks > 0, peaks, 1)
    return np.asarray(rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1))


def _top1(expected: Array, actual: Array) -> float:
    """Of tied right elements, any may win. An output that is no float holds the winners themselves."""
    (width, length), agreeing, count = _whole_rows(expected), 0, 0
    for start in range(0, expected.size, length):
        wanted, got = (array.read(start, length).reshape(-1, width) for array in (expected, actual))
        agrees = _has_winner(wanted, got.argmax(1)) if expected.is_float else wanted == got
        agreeing, count = agreeing + int(agrees.sum()), count + agrees.size
    return agreeing / count if count else 1.0


def _has_winner(rows: NDArray[Any], places: NDArray[Any]) -> NDArray[np.bool_]:
    return np.asarray(~(rows[np.arange(len(rows)), places] < rows.max(1)))
