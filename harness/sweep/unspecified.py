"""The outputs of a sample whose values cannot be held against eager's."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from harness.judge.arrays import Array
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
    """Only of outputs that have eager's shape and dtype."""
    pairs = enumerate(zip(answer.expected, answer.actual, strict=True))
    alike = [at for at, (wanted, got) in pairs if (wanted.shape, wanted.dtype) == (got.shape, got.dtype)]
    why = never_passes(answer)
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
    return {at: reason for at, reason in found.items() if at in alike}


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


def _values(array: Array) -> Values:
    return array.read(0, array.size).reshape(array.shape)


def _equal(first: Values, second: Values) -> bool:
    return np.array_equal(first, second, equal_nan=True)
