"""What quantisation costs one output. No bound follows from the arithmetic, so the user says what is acceptable."""

import math

import numpy as np

from harness.judge.arrays import BLOCK, Array
from harness.judge.finding import PASS, Finding, Kind
from harness.judge.tolerance import UserTolerance
from harness.judge.values import compare_values
from harness.results.records import Loss
from harness.results.vocabulary import Stage

MASKED_FROM = 1e4  # a value this large that the graph repeats exactly is a mask's, and would drown out the noise
HIGHEST_SNR = 200.0  # in dB, beyond any float32. JSON has no infinity


def compare_quantised(expected: Array, actual: Array, min_snr: float | None, output: str) -> Finding:
    """Judge two arrays of one shape."""
    if not expected.is_float:
        found = compare_values(expected, actual)
        return found if found == PASS else Finding(Kind.QUANTISED_CHOICE, Stage.COMPARE, difference=found.difference)
    loss = _measured(expected, actual, output)
    if loss is None:  # any finite error is allowed here, so that the NaN or the infinity is the one that is named
        return compare_values(expected, actual, UserTolerance(atol=1e300))
    if min_snr is None:
        return Finding(Kind.LOSS_UNJUDGED, Stage.COMPARE, loss=loss)
    if loss.snr < min_snr:
        return Finding(Kind.LOSS_TOO_HIGH, Stage.COMPARE, loss=loss, wanted=f"{min_snr:g}")
    return Finding(Kind.LOSS_ACCEPTED, loss=loss, wanted=f"{min_snr:g}")


def _measured(expected: Array, actual: Array, output: str) -> Loss | None:
    """Return None if a NaN or an infinity is out of place."""
    width = max(1, expected.shape[-1]) if len(expected.shape) > 1 else max(1, expected.size)
    length, signal, noise, largest, agreeing = width * max(1, BLOCK // width), 0.0, 0.0, 0.0, 0
    for start in range(0, expected.size, length):
        wanted, got = expected.read(start, length), actual.read(start, length)
        same = (wanted == got) | (np.isnan(wanted) & np.isnan(got))
        if not (same | (np.isfinite(wanted) & np.isfinite(got))).all():
            return None
        errors, counted = got[~same] - wanted[~same], wanted[~same | (np.abs(wanted) < MASKED_FROM)]
        signal, noise = signal + float(counted @ counted), noise + float(errors @ errors)
        largest = max(largest, float(np.abs(errors).max(initial=0)))
        agreeing += int((wanted.reshape(-1, width).argmax(1) == got.reshape(-1, width).argmax(1)).sum())
    snr = HIGHEST_SNR if not noise else 10 * math.log10(signal / noise) if signal else -HIGHEST_SNR
    top1 = agreeing * width / expected.size if width > 1 and expected.size else None
    return Loss(output=output, snr=min(snr, HIGHEST_SNR), largest_error=largest, top1=top1)
