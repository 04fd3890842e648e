"""Last-bit noise in the nodes of a graph, by the same table as eager's. It needs no torch."""

from __future__ import annotations

from typing import Any, Callable, Dict, Sequence

import numpy as np

from harness.workers.noise.jitter import AMPLITUDES, Jitter, is_round, moved
from harness.workers.noise.table import OF_ONNX, SUM, Arithmetic, Roundoff, half_width_of, width_of

Feeds = Dict[str, Any]


class NodeRounding:
    """It stands around each node of one run. A node that the table does not list is taken to add up its operands."""

    def __init__(self, seed: int, precision: str | None = None, half_sums: bool = False) -> None:
        """With a `precision`, the noise is at least that dtype's."""
        self._jitter, self._least = Jitter(seed), AMPLITUDES[precision] if precision else 0.0
        self._precision, self._half_sums = precision, half_sums

    def __call__(self, operator: str, feeds: Feeds, compute: Callable[[Feeds], Sequence[Any]]) -> Sequence[Any]:
        roundoff = OF_ONNX.get(operator, SUM)
        operands = [value for value in feeds.values() if _is_float(value) and value.size]
        if roundoff.arithmetic is Arithmetic.EXACT or not operands:
            return compute(feeds)
        if not roundoff.absolute and all(map(_is_round, operands)):
            plain = compute(feeds)
            if all(_is_round(value) for value in plain if _is_float(value)):
                return plain
        if roundoff.arithmetic is Arithmetic.BASIC:
            return [self._shaken(value, 1.0, by_value=True) for value in compute(feeds)]
        first, width = operands[0], width_of(_terms(roundoff, operands), operands[0].itemsize)
        if self._half_sums and roundoff.multiplies and "float16" in (self._precision, first.dtype.name):
            width = half_width_of(_terms(roundoff, operands)) * AMPLITUDES["float16"] / AMPLITUDES[first.dtype.name]
        by_value = roundoff.arithmetic is Arithmetic.FUNCTION
        # Any operand of an unlisted node may be the one that it adds up, as in a Loop that starts from zeros.
        shaken = {
            id(value): self._shaken(value, width, by_value) for value in ([first] if operator in OF_ONNX else operands)
        }
        results = compute({name: shaken.get(id(value), value) for name, value in feeds.items()})
        return [self._finished(roundoff, first, result, width) for result in results]

    def _finished(self, roundoff: Roundoff, operand: Any, result: Any, width: float) -> Any:
        absolute = roundoff.absolute(_wide(operand), _wide(result)) if roundoff.absolute and _is_float(result) else 0
        return self._shaken(result, width, roundoff.arithmetic is Arithmetic.FUNCTION, absolute)

    def _shaken(self, value: Any, width: float, by_value: bool, absolute: Any = 0) -> Any:
        if not _is_float(value) or not value.size:
            return value
        wide = _wide(value)
        factors = self._jitter.by_value(wide) if by_value else self._jitter.by_position(wide)
        size = np.abs(wide) + absolute if np.any(absolute) else wide
        amplitude = max(width * AMPLITUDES[value.dtype.name], self._least)
        with np.errstate(all="ignore"):
            return moved(wide, size * factors * amplitude).astype(value.dtype, copy=False)


def _terms(roundoff: Roundoff, operands: Sequence[Any]) -> int:
    """Estimate how many terms each result adds up."""
    first = operands[0]
    if roundoff.arithmetic is Arithmetic.CONVOLUTION:
        return int(operands[1][0].size) if len(operands) > 1 else 1
    if roundoff.arithmetic is Arithmetic.PRODUCT or roundoff.normalises:
        return int(first.shape[-1]) if first.ndim else 1
    if roundoff.arithmetic is Arithmetic.FUNCTION:
        return 1
    return int(max(value.size // min(value.shape[:2], default=1) for value in operands))


def _is_float(value: Any) -> bool:
    return isinstance(value, np.ndarray) and value.dtype.name in AMPLITUDES


def _is_round(value: Any) -> bool:
    """A glance at the first elements mostly settles it."""
    return all(is_round(_wide(part), value.dtype.name).all() for part in (value.flat[:64], value))


def _wide(value: Any) -> Any:
    return value.astype(np.float32) if value.itemsize == 2 else value
