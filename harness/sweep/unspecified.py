"""The outputs of a sample whose values cannot be held against eager's."""

import ast
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from harness.judge.arrays import Array
from harness.judge.tolerance import PRECISIONS
from harness.sweep import traits
from harness.sweep.database import ListedSample

Values = NDArray[Any]


class Answer(Struct, frozen=True, kw_only=True):
    """One example of a sample, in eager and in a runtime."""

    operator: str
    sample: ListedSample
    drew: bool  # eager took random numbers
    inputs: Sequence[Array]
    expected: Sequence[Array]
    actual: Sequence[Array]


def never_passes(answer: Answer) -> str | None:
    """Why even equal values are no evidence."""
    grown = traits.is_resize(answer.operator) and answer.expected[0].size > answer.inputs[0].size
    if grown or traits.is_uninitialised(answer.operator):
        return "the operator returns uninitialised memory"
    return "the operator is random" if answer.drew or traits.is_random(answer.operator) else None


def open_outputs(answer: Answer) -> dict[int, str]:
    """The outputs that may differ from eager's as they do, each with the reason."""
    if len(answer.actual) != len(answer.expected):
        return {}
    unused = [at for at in traits.saved_statistics(answer.operator) if not answer.expected[at].size]
    return dict.fromkeys(unused, "outside training, the saved statistics depend on the device") | _open_values(answer)


def _open_values(answer: Answer) -> dict[int, str]:
    alike, why = _alike(answer), never_passes(answer)
    # A random operator that drew nothing, as dropout outside training, has one right answer.
    if why and (answer.drew or not traits.is_random(answer.operator)):
        return dict.fromkeys(alike, why)
    found = traits.open_factors(answer.operator)
    if 0 in alike and traits.is_unsorted(answer.operator, answer.sample) and _is_reordered(answer):
        found = dict.fromkeys(alike, "the order of an unsorted result is unspecified")
    elif (at := traits.tied_output(answer.operator, answer.sample)) in alike and _only_ties_differ(answer, at):
        found = {at: "the indices differ only among equal values, whose order is unspecified"}
    elif 0 in alike and traits.is_integer_cast(answer.operator) and _only_overflows_differ(answer):
        found = {0: "the cast of a float outside the integer's range is undefined"}
    elif 0 in alike and _only_masked_out_differ(answer):
        found = {0: "the result is undefined where the mask leaves nothing"}
    return {at: reason for at, reason in found.items() if at in alike}


def drowned_outputs(answer: Answer) -> dict[int, str]:
    """The small outputs that differ by less than the tolerance's floor at the size of the inputs.

    The floor shrinks with an output, so a lone saturated sigmoid would be a wrong answer, while the very same
    value passes beside one near 1. Neither can be told from rounding.
    """
    sizes = [np.abs(values[np.isfinite(values)]).max(initial=0) for values in map(_values, answer.inputs)]
    scale = min(1.0, max((size for size, each in zip(sizes, answer.inputs, strict=True) if each.is_float), default=0))
    why = "the output is small, and differs by no more than rounding at the size of the inputs"
    found: dict[int, str] = {}
    for at in _alike(answer):
        wanted, got = answer.expected[at], answer.actual[at]
        if wanted.is_float and not _equal(_values(wanted), _values(got)):
            floor = PRECISIONS[wanted.dtype].floor * scale
            found |= {at: why} if np.allclose(_values(got), _values(wanted), rtol=0, atol=floor) else {}
    return found


def _alike(answer: Answer) -> list[int]:
    """The outputs that have eager's shape and dtype."""
    pairs = enumerate(zip(answer.expected, answer.actual, strict=False))
    return [at for at, (wanted, got) in pairs if (wanted.shape, wanted.dtype) == (got.shape, got.dtype)]


def _is_reordered(answer: Answer) -> bool:
    """Whether sorting along some axis makes the first outputs equal, and they were not."""
    wanted, got = _values(answer.expected[0]), _values(answer.actual[0])
    return not _equal(wanted, got) and any(_equal(np.sort(wanted, at), np.sort(got, at)) for at in range(got.ndim))


def _only_ties_differ(answer: Answer, output: int) -> bool:
    source, wanted, got = map(_values, (answer.inputs[0], answer.expected[output], answer.actual[output]))
    if _equal(wanted, got):
        return False
    # Sorting names each element once, so one index twice is no order of a tie.
    once = answer.operator in ("sort", "argsort", "topk")
    for values, axis, shape in _readings(source, wanted.shape, traits.pooled_axes(answer.operator)):
        first, second = wanted.reshape(shape), got.reshape(shape)
        if min(first.min(), second.min()) < 0 or max(first.max(), second.max()) >= values.shape[axis]:
            continue
        if once and not np.diff(np.sort(second, axis), axis=axis).all():
            continue
        picked = np.take_along_axis(values, first, axis)
        is_the_axis = not output or _equal(picked, _values(answer.expected[0]).reshape(shape))
        if is_the_axis and _equal(picked, np.take_along_axis(values, second, axis)):
            return True
    return False


def _readings(source: Values, shape: tuple[int, ...], pooled: int) -> Iterator[tuple[Values, int, tuple[int, ...]]]:
    """Each way in which indices of this shape can point into `source`: its view, the axis, and their own shape."""
    if pooled:  # they count through all the pooled axes of one channel
        yield source.reshape(*shape[:-pooled], -1), source.ndim - pooled, (*shape[:-pooled], -1)
        return
    for axis in range(source.ndim):
        before, after = source.shape[:axis], source.shape[axis + 1 :]
        if shape == (*before, *after):
            yield source, axis, (*before, 1, *after)
        elif len(shape) == source.ndim and (shape[:axis], shape[axis + 1 :]) == (before, after):
            yield source, axis, shape


def _only_overflows_differ(answer: Answer) -> bool:
    if not answer.inputs[0].is_float or answer.inputs[0].shape != answer.expected[0].shape:
        return False
    source, wanted, got = map(_values, (answer.inputs[0], answer.expected[0], answer.actual[0]))
    limits = np.iinfo(wanted.dtype)
    fits = (np.trunc(source) >= limits.min) & (np.trunc(source) <= limits.max)
    return _equal(wanted[fits], got[fits])


def _only_masked_out_differ(answer: Answer) -> bool:
    reduces, kwargs = traits.is_masked_reduction(answer.operator), answer.sample.kwargs
    if not (reduces or traits.is_masked_normalisation(answer.operator)) or kwargs.get("mask", "None") == "None":
        return False
    wanted, got = _values(answer.expected[0]), _values(answer.actual[0])
    # An Array holds a complex number as a pair, on an axis that the mask lacks.
    shape = answer.inputs[0].shape[: -1 if answer.sample.args[0].startswith("complex") else None]
    defined: Values = np.broadcast_to(_values(answer.inputs[-1]), shape)
    if reduces:
        axes = ast.literal_eval(kwargs.get("dim", "None"))
        defined = np.asarray(defined.any(None if axes == () or not defined.ndim else axes))
    if defined.all() or wanted.size not in (defined.size, 2 * defined.size):
        return False
    defined, wanted, got = defined.ravel(), wanted.reshape(defined.size, -1), got.reshape(defined.size, -1)
    relative = PRECISIONS[answer.expected[0].dtype].relative if answer.expected[0].is_float else 0
    return np.allclose(got[defined], wanted[defined], rtol=relative, atol=0, equal_nan=True)


def _values(array: Array) -> Values:
    return array.read(0, array.size).reshape(array.shape)


def _equal(first: Values, second: Values) -> bool:
    return np.array_equal(first, second, equal_nan=True)
