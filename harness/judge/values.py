"""The elements of one output against the right ones."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from harness.facts import STRING
from harness.judge.arrays import BLOCK, Array
from harness.judge.finding import PASS, Finding, Kind, WrongValues
from harness.judge.tolerance import AUTOMATIC, Tolerance, UserTolerance
from harness.results.records import Difference
from harness.results.vocabulary import Stage

PICTURE = (16, 32)
WINDOW = 8
MOST_STEPPED = 1 / 16  # the share of a quantised output that rounding may put one step off


class _Block(NamedTuple):
    """Some consecutive elements, as judged."""

    error: NDArray[Any]
    allowed: NDArray[Any]  # for a pass
    beyond_rounding: NDArray[Any]
    is_open: NDArray[Any] | bool


def compare_values(
    expected: Array,
    actual: Array,
    tolerance: UserTolerance = AUTOMATIC,
    rounding: Array | None = None,
    choices: Array | None = None,
    step: float = 0.0,
    precision: str | None = None,
) -> Finding:
    """Judge two arrays of one shape and dtype.

    `rounding` and `choices` are the spreads of the elements under noise, and under what torch leaves open. Floats
    are held to the rule of `precision`, or else of their own dtype.
    """
    if expected.path.name == actual.path.name or not expected.size:  # files are named by their content
        return PASS
    picture = _Picture(expected.shape)
    count, largest, rounding_explains = 0, 0.0, True
    peak = (False, -1.0, 0, 0.0)  # the worst element: whether nothing explains it, its excess, index and bound
    bounds = Tolerance(expected, rounding, tolerance, step, precision or expected.dtype) if expected.is_float else None
    with np.errstate(all="ignore"):
        for number, block in enumerate(_blocks(expected, actual, bounds, rounding, choices)):
            wrong = np.flatnonzero(block.error > block.allowed)
            if not wrong.size:
                continue
            count, largest = count + wrong.size, max(largest, float(block.error[wrong].max()))
            picture.mark(wrong + number * BLOCK)
            rounding_explains &= not block.beyond_rounding.any()
            unexplained = np.flatnonzero(block.beyond_rounding & np.logical_not(block.is_open))
            candidates = unexplained if unexplained.size else wrong
            excess = block.error[candidates] - block.allowed[candidates]
            at = int(candidates[excess.argmax()])
            if (rank := (bool(unexplained.size), float(excess.max()))) > peak[:2]:
                peak = (*rank, at + number * BLOCK, float(block.allowed[at]))
    if not count:
        return PASS
    certain, _, at, allowed = peak
    kind = Kind.VALUES if certain else Kind.ILL_CONDITIONED if rounding_explains else Kind.LEFT_OPEN
    if kind is Kind.ILL_CONDITIONED and largest < 1.01 * step and count <= max(1, expected.size * MOST_STEPPED):
        kind = Kind.ONE_STEP
    difference = _difference(expected, actual, at, count, allowed, picture)
    return WrongValues(kind, None if kind is Kind.ONE_STEP else Stage.COMPARE, difference=difference, step=step)


def _blocks(
    expected: Array, actual: Array, tolerance: Tolerance | None, rounding: Array | None, choices: Array | None
) -> Iterator[_Block]:
    for start in range(0, expected.size, BLOCK):
        wanted, got = expected.read(start, BLOCK), actual.read(start, BLOCK)
        spreads, opened = (spread.read(start, BLOCK) if spread else None for spread in (rounding, choices))
        if tolerance is None:
            gaps = 1 if expected.dtype == STRING else np.abs(wanted.astype(float) - got.astype(float))
            error = np.where(wanted != got, np.maximum(gaps, 1), 0.0)
            allowed = np.zeros(error.size)
            # Rounding can move an integer too, such as the argmax of two values that differ in their last bit.
            explained = allowed if spreads is None else np.where(spreads > 0, np.inf, 0.0)
        else:
            same = (wanted == got) | (np.isnan(wanted) & np.isnan(got))
            finite = np.isfinite(wanted) & np.isfinite(got)
            error = np.where(same, 0.0, np.where(finite, np.abs(got - wanted), np.inf))
            allowed, explained = tolerance.bounds(wanted, spreads)
        yield _Block(error, allowed, error > explained, opened is not None and opened > allowed)


def _difference(expected: Array, actual: Array, at: int, count: int, allowed: float, picture: "_Picture") -> Difference:
    """The caller fills in which example and output it is."""
    start = max(0, min(at - WINDOW // 2, expected.size - WINDOW))
    wanted, got = (tuple(_text(value, side.dtype) for value in side.read(start, WINDOW)) for side in (expected, actual))
    return Difference(
        example=1,
        output=1,
        shape=expected.shape,
        dtype=expected.dtype,
        wrong=count,
        index=tuple(int(index) for index in np.unravel_index(at, expected.shape)),
        expected=wanted[at - start],
        actual=got[at - start],
        tolerance=f"{allowed:.2g}",
        window_start=start,
        expected_window=wanted,
        actual_window=got,
        picture=picture.rows(),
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
    if dtype == STRING:
        return ascii(str(value)[:80])
    return str(np.float32(value) if dtype == "bfloat16" else np.dtype(dtype).type(value))
