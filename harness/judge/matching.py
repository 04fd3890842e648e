"""Pairing the rows of a detector's outputs in any order.

A row lies along the last axis, and is only paired within its own table, which the axes before the last two choose.
Outputs with the same rows, such as boxes, scores and labels, are joined first, so that a label must follow its box.
"""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from harness.judge.arrays import Array
from harness.judge.tolerance import AUTOMATIC, UserTolerance

NEAR, NEAR_IF_QUANTISED = 0.01, 0.03  # of the largest size in the column
MOST_SEARCHED = 4096  # rows, where nobody asked for their order


def matched_shares(
    pairs: Mapping[int, tuple[Array, Array]], tolerance: UserTolerance, *, is_quantised: bool
) -> dict[int, float]:
    """Return the share of rows with a partner, for each pair of a right output and the graph's, of equal rank."""
    joined: dict[tuple[tuple[int, ...], ...], list[int]] = {}  # by the shapes of both sides' rows
    for at in sorted(pairs, key=lambda at: -len(pairs[at][0].shape)):
        whole = tuple(array.shape for array in pairs[at])
        is_column = whole in joined or len(whole[0]) < 2
        joined.setdefault(whole if is_column else tuple(shape[:-1] for shape in whole), []).append(at)
    near, shares = NEAR_IF_QUANTISED if is_quantised else NEAR, dict[int, float]()
    for rows, outputs in joined.items():
        sides = [[pairs[at][side] for at in outputs] for side in (0, 1)]
        shares.update(dict.fromkeys(outputs, _share(sides, rows, tolerance, near)))
    return shares


def reordered_share(expected: Array, actual: Array, *, is_quantised: bool) -> float:
    """Return the share of rows with a partner, or 0 if their order explains little of the difference."""
    width = expected.shape[-1] if len(expected.shape) > 1 else 1
    length = expected.shape[-2] if len(expected.shape) > 1 else expected.size
    if length < 2 or expected.size // width > MOST_SEARCHED:
        return 0.0
    wanted, got = (_table([array], 0, expected.size // width, [width]) for array in (expected, actual))
    allowed = _allowed(wanted, AUTOMATIC, NEAR_IF_QUANTISED if is_quantised else NEAR)
    out_of_place = float((np.abs(wanted - got) > allowed).any(1).mean())
    share = matched_shares({0: (expected, actual)}, AUTOMATIC, is_quantised=is_quantised)[0] if out_of_place else 0
    # Single numbers find a partner by chance, so they must all have one.
    return share if 1 - share < (out_of_place / 4 if width > 2 else 1e-9) else 0.0


def _share(
    sides: Sequence[Sequence[Array]], rows: Sequence[tuple[int, ...]], tolerance: UserTolerance, near: float
) -> float:
    widths = [[math.prod(array.shape[len(shape) :]) for array in side] for side, shape in zip(sides, rows, strict=True)]
    if rows[0][:-1] != rows[1][:-1] or widths[0] != widths[1]:
        return 0.0
    lengths, tables = [math.prod(shape[-1:]) for shape in rows], math.prod(rows[0][:-1])
    if not (tables and max(lengths) and sum(widths[0])):
        return 1.0
    is_float = np.repeat([array.is_float for array in sides[0]], widths[0])
    paired = 0
    for number in range(tables if min(lengths) else 0):
        wanted, got = (_table(side, number, length, widths[0]) for side, length in zip(sides, lengths, strict=True))
        paired += _paired(wanted, got, _allowed(wanted, tolerance, near) * is_float)
    return paired / (tables * max(lengths))


def _table(arrays: Sequence[Array], number: int, length: int, widths: Sequence[int]) -> NDArray[np.float64]:
    """NaN and the infinities become numbers that only match themselves."""
    parts = [
        array.read(number * length * width, length * width).reshape(length, width)
        for array, width in zip(arrays, widths, strict=True)
    ]
    return np.nan_to_num(np.hstack(parts).astype(np.float64), nan=3e300, posinf=1e300, neginf=-1e300)


def _allowed(wanted: NDArray[Any], tolerance: UserTolerance, near: float) -> NDArray[Any]:
    """Return how far each element's partner may be from it. A column of whole numbers holds classes."""
    sizes = np.where(np.abs(wanted) < 1e300, np.abs(wanted), 0)
    if tolerance:
        return (tolerance.atol or 0) + (tolerance.rtol or 0) * sizes
    is_whole = (wanted == np.rint(wanted)).all(0)
    by_column = near * sizes.max(0)
    return np.broadcast_to(np.where(is_whole, np.minimum(by_column, 0.25), by_column), wanted.shape)


def _paired(wanted: NDArray[Any], got: NDArray[Any], allowed: NDArray[Any]) -> int:
    """Give each right row the nearest free partner. Sorting by one column narrows down where that can be."""
    if wanted.shape == got.shape and (np.abs(wanted - got) <= allowed).all():
        return len(wanted)
    starts, ends, order = min(
        (_windows(wanted[:, at], got[:, at], allowed[:, at]) for at in range(min(wanted.shape[1], 8))),
        key=lambda windows: int((windows[1] - windows[0]).sum()),
    )
    got, is_free = got[order], np.ones(len(got), bool)
    for row, limits, start, end in zip(wanted, allowed, starts, ends, strict=True):
        gaps = np.abs(got[start:end] - row)
        candidates = np.flatnonzero((gaps <= limits).all(1) & is_free[start:end])
        if candidates.size:
            is_free[start + candidates[(gaps[candidates] / (limits + 1e-30)).sum(1).argmin()]] = False
    return int((~is_free).sum())


def _windows(wanted: NDArray[Any], got: NDArray[Any], allowed: NDArray[Any]) -> tuple[NDArray[Any], ...]:
    order = np.argsort(got)
    return np.searchsorted(got[order], wanted - allowed), np.searchsorted(got[order], wanted + allowed, "right"), order
