"""The forms that one output may have in two programs, because a graph holds a last step that the other leaves out.

Each conversion gives the first program's output in the second's form. Where the first says nothing of an element, such
as one at a padded position, the second's own is put there.
"""

import contextlib
import itertools
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from harness.comparing.programs.values import Values, distance, squeezed

MUCH_NEARER = 4  # times, for a conversion to be taken in place of none
MOST_AXES = 4  # whose orders are tried
SURE = 0.99  # a probability above this has too few digits left to tell its logit


class Conversion(NamedTuple):
    expected: Values  # in the second's shape
    said: str = ""
    changes_values: bool = False
    known: Any = ...  # the index of the elements that come from the first

    def distance(self, theirs: Values) -> float:
        return distance(self.expected[self.known], theirs[self.known])


Masks = tuple[Values | None, Values | None]  # of each call: which positions are no padding


def converted(ours: Values, theirs: Values, masks: Masks, near: float) -> Conversion | None:
    """Return the conversion that brings the two nearest, or None if none gives them one shape."""
    plain = None
    if squeezed(ours.shape) == squeezed(theirs.shape):
        plain = Conversion(ours.reshape(theirs.shape))
    apart = distance(ours, theirs)
    if apart <= near or "U" in (ours.dtype.kind, theirs.dtype.kind) or not ours.size or not theirs.size:
        return plain
    with np.errstate(all="ignore"):
        found = [*_reshaped(ours, theirs, masks), *_activated(ours, theirs)]
    best = min(found, key=lambda one: one.distance(theirs), default=None)
    if best and (plain is None or best.distance(theirs) * MUCH_NEARER < min(apart, 1)):
        return best
    return plain


def _reshaped(ours: Values, theirs: Values, masks: Masks) -> Iterator[Conversion]:
    own, other = ours.squeeze(), theirs.squeeze()
    if own.ndim <= MOST_AXES:
        for order in list(itertools.permutations(range(own.ndim)))[1:]:
            if own.transpose(order).shape == other.shape:
                yield Conversion(own.transpose(order).reshape(theirs.shape), "with its axes in another order")
    if own.size == other.size and own.shape != other.shape:
        yield Conversion(own.reshape(theirs.shape), "in another shape")
    if ours.ndim > 2 and squeezed(ours[..., -1, :].shape) == other.shape and ours.size > theirs.size:
        yield Conversion(ours[..., -1, :].reshape(theirs.shape), "at the last position only")
    if theirs.ndim > 2 and squeezed(theirs[..., -1, :].shape) == own.shape and ours.size < theirs.size:
        filled = theirs.copy()
        filled[..., -1, :] = ours.reshape(filled[..., -1, :].shape)
        yield Conversion(filled, "at the last position only", known=np.s_[..., -1, :])
    if any(mask is not None for mask in masks):
        with contextlib.suppress(IndexError):  # the output has no axis of positions
            filled = theirs.copy()
            here, there = (
                np.ones(one.shape[:2], bool) if mask is None else mask
                for one, mask in zip((ours, theirs), masks, strict=True)
            )
            if ours[here].shape == filled[there].shape:
                filled[there] = ours[here]
                yield Conversion(filled, "apart from the padded positions", known=there)


def _activated(ours: Values, theirs: Values) -> Iterator[Conversion]:
    if ours.dtype.kind != "f":
        return
    if theirs.dtype.kind != "f":
        for axis in range(ours.ndim):
            if ours.shape[axis] > 1 and squeezed(ours.argmax(axis).shape) == squeezed(theirs.shape):
                yield Conversion(ours.argmax(axis).reshape(theirs.shape), "after an argmax", True)
        return
    if squeezed(ours.shape) != squeezed(theirs.shape):
        return
    own = ours.reshape(theirs.shape)
    yield Conversion(1 / (1 + np.exp(-own)), "after a sigmoid", True)
    is_probability = bool(((own >= 0) & (own <= 1)).all())
    if is_probability:
        is_moot = ((own > SURE) | (own == 0)) & np.isclose(own, 1 / (1 + np.exp(-theirs)), 0, 1e-6)
        yield Conversion(np.where(is_moot, theirs, np.log(own / (1 - own))), "before a sigmoid", True)
    for axis in (axis for axis in range(own.ndim) if own.shape[axis] > 1):
        logs = own - _log_sum(own, axis)
        yield Conversion(np.exp(logs), f"after a softmax over axis {axis}", True)
        yield Conversion(logs, f"after a log-softmax over axis {axis}", True)
        yield Conversion(own / np.linalg.norm(own, axis=axis, keepdims=True), "scaled to length 1", True)
        if is_probability and np.allclose(own.sum(axis), 1, atol=1e-3):
            total = _log_sum(theirs, axis)
            is_moot = (own < 1e-30) & (np.exp(theirs - total) < 1e-29)
            yield Conversion(np.where(is_moot, theirs, np.log(own) + total), "before a softmax", True)


def _log_sum(array: Values, axis: int) -> Values:
    peak = array.max(axis, keepdims=True)
    return np.asarray(peak + np.log(np.exp(array - peak).sum(axis, keepdims=True)))
