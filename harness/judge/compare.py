"""A runtime's outputs against eager's: the count, then each shape and dtype, and only then values."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from harness.judge.arrays import BLOCK, Array
from harness.judge.finding import PASS, Finding, worst
from harness.judge.tolerance import Given, Tolerance
from harness.results.records import Difference
from harness.results.vocabulary import Stage, Status

PICTURE = (16, 32)
WINDOW = 8
Outputs = Sequence[Array]


def compare(
    expected: Outputs,
    actual: Outputs,
    *,
    example: int = 1,
    labels: Sequence[str] = (),
    given: Given = Given(),  # noqa: B008
    repeat: Outputs | None = None,
    witnesses: Callable[[], Sequence[Outputs]] = tuple,
) -> Finding:
    """Judge one example.

    `repeat` is what eager gave another time. `witnesses` gives eager runs that differ from `expected`
    by rounding alone, and is only called where the values are not plainly close.
    """
    if repeat is not None and len(repeat) != len(expected):
        return _random(f"example {example}")
    if len(actual) != len(expected):
        return _mismatch(
            "wrong number of outputs", f"example {example}: {len(actual)} outputs for eager's {len(expected)}"
        )
    findings = []
    for index, (wanted, got) in enumerate(zip(expected, actual, strict=True)):
        place = f"example {example}, {labels[index] if labels else f'output {index + 1}'}"
        again = wanted if repeat is None else repeat[index]
        if got.shape != wanted.shape and again.shape == wanted.shape:
            finding = _mismatch("wrong shape", f"{place}: shape {list(got.shape)} for eager's {list(wanted.shape)}")
        elif got.dtype != wanted.dtype:
            finding = _mismatch("wrong dtype", f"{place}: dtype {got.dtype} for eager's {wanted.dtype}")
        elif (again.shape, again.dtype) != (wanted.shape, wanted.dtype) or _values(wanted, again, (), Given()) != PASS:
            finding = _random(place)
        else:
            finding = _values(wanted, got, (), given, example, index + 1)
            if finding != PASS and not given:
                alike = [each[index] for each in witnesses() if len(each) == len(expected)]
                alike = [each for each in alike if (each.shape, each.is_float) == (wanted.shape, wanted.is_float)]
                finding = _values(wanted, got, alike, given, example, index + 1) if alike else finding
            finding = finding if finding == PASS else replace(finding, detail=f"{place}: {finding.detail}")
        findings.append(finding)
    return worst(findings)


def _values(
    expected: Array, actual: Array, witnesses: Outputs, given: Given, example: int = 1, output: int = 1
) -> Finding:
    if expected.path.name == actual.path.name or not expected.size:  # files are named by their content
        return PASS
    picture = _Picture(expected.shape)
    count, certain, peak = 0, False, (-1.0, 0, 0.0)
    with np.errstate(all="ignore"):
        for block, (excess, unexplained, bound) in enumerate(_errors(expected, actual, witnesses, given)):
            wrong = np.flatnonzero(excess > 0)
            if wrong.size:
                count += wrong.size
                picture.mark(wrong + block * BLOCK)
                if unexplained.any() and not certain:
                    certain, peak = True, (-1.0, 0, 0.0)
                ranked = np.where(unexplained, excess, -1.0) if certain else excess
                at = int(ranked.argmax())
                if ranked[at] > peak[0]:
                    peak = (float(ranked[at]), at + block * BLOCK, float(bound[at]))
    if not count:
        return PASS
    _, at, allowed = peak
    start = max(0, min(at - WINDOW // 2, expected.size - WINDOW))
    wanted, got = (tuple(_text(value, each.dtype) for value in each.read(start, WINDOW)) for each in (expected, actual))
    difference = Difference(
        example=example,
        output=output,
        shape=expected.shape,
        dtype=expected.dtype,
        wrong=count,
        index=tuple(int(each) for each in np.unravel_index(at, expected.shape)),
        expected=wanted[at - start],
        actual=got[at - start],
        tolerance=f"{allowed:.2g}",
        window_start=start,
        expected_window=wanted,
        actual_window=got,
        picture=picture.rows(),
    )
    detail = (
        f"{count} of {expected.size} values differ, "
        f"{difference.actual} for eager's {difference.expected} at {list(difference.index)}"
    )
    if not certain:
        detail += ", but rounding alone moves eager's own answer as far"
        return Finding(Status.INCONCLUSIVE, Stage.COMPARE, detail, "eager is ill-conditioned", difference)
    return Finding(Status.MISMATCH, Stage.COMPARE, detail, "wrong values", difference)


def _errors(
    expected: Array, actual: Array, witnesses: Outputs, given: Given
) -> Iterator[tuple[NDArray[Any], NDArray[Any], NDArray[Any]]]:
    """For each block: how far each element is beyond a pass, whether that is unexplained, and the bound."""
    tolerance = Tolerance(expected, witnesses, given) if expected.is_float else None
    for wanted, got, *others in zip(*(each.blocks() for each in (expected, actual, *witnesses)), strict=True):
        if tolerance is None:
            unexplained = wrong = wanted != got
            for other in others:  # such as the argmax of two values that differ in their last bit
                unexplained = unexplained & (other == wanted)
            gap = np.maximum(np.abs(wanted.astype(float) - got.astype(float)), 1)
            yield np.where(wrong, gap, 0.0), unexplained, np.zeros(wanted.size)
        else:
            same = (wanted == got) | (np.isnan(wanted) & np.isnan(got))
            finite = np.isfinite(wanted) & np.isfinite(got)
            error = np.where(same, 0.0, np.where(finite, np.abs(got - wanted), np.inf))
            bounds = tolerance.bounds(wanted)
            yield (
                np.where(np.isinf(error), error, error - bounds.passes),
                np.isinf(error) | (error > bounds.explained),
                bounds.passes,
            )


class _Picture:
    """Counts wrong elements in patches of the output, seen as rows of its last axis."""

    def __init__(self, shape: tuple[int, ...]) -> None:
        self._width = shape[-1] if shape else 1
        self._height = int(np.prod(shape[:-1], dtype=np.int64))
        self._wrong = np.zeros((min(self._height, PICTURE[0]), min(self._width, PICTURE[1])), np.int64)

    def mark(self, positions: NDArray[Any]) -> None:
        rows, columns = np.divmod(positions, self._width)
        down, across = self._wrong.shape
        np.add.at(self._wrong, (rows * down // self._height, columns * across // self._width), 1)

    def rows(self) -> tuple[str, ...]:
        sizes = [
            np.diff(-(-np.arange(patches + 1) * length // patches))
            for patches, length in zip(self._wrong.shape, (self._height, self._width), strict=True)
        ]
        shades = -(-9 * self._wrong // np.outer(*sizes))
        return tuple("".join(map(str, row)) for row in shades)


def _text(value: Any, dtype: str) -> str:
    """The shortest digits that tell a value from its neighbours."""
    return str(np.float32(value) if dtype == "bfloat16" else np.dtype(dtype).type(value))


def _mismatch(cause: str, detail: str) -> Finding:
    return Finding(Status.MISMATCH, Stage.COMPARE, detail, cause)


def _random(place: str) -> Finding:
    detail = f"{place}: eager gives another answer each time, so the values cannot be judged"
    return Finding(Status.INCONCLUSIVE, Stage.COMPARE, detail, "eager is random")
