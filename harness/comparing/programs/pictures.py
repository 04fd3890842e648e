"""How two inputs that are pictures differ: in layout, in colours, and in what part they show at what detail.

Each reading of the second's axes is tried, with the channels in either order. If the pixels then correspond one to
one, the rest is a scale and a shift. Otherwise small copies of both are zoomed until they cover each other. The
original picture is not at hand, so another resizing is known by the gap that closes once fine detail is averaged out.
"""

import functools
import itertools
import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from harness.comparing.programs.scaling import colour_steps, fitted, misfit
from harness.comparing.programs.values import Step, Values

CHANNELS = (1, 3, 4)
SMALLEST = 5  # pixels along a side
COARSE = 16  # pixels along a side of the small copies
MOST_PIXELS = 1024  # that a fit looks at
ALIKE = 0.25  # the misfit of two small copies that show the same
CLEARLY = 2  # times smaller a misfit must get, for a further cause to be claimed
_ZOOMS = np.exp(np.linspace(-0.9, 0.9, 25))


class _Picture(NamedTuple):
    pixels: Values  # pictures, rows, columns, channels
    is_planar: bool  # its channels came before its rows
    shape: tuple[int, ...]

    def restored(self, pixels: Values) -> Values:
        return (pixels.transpose(0, 3, 1, 2) if self.is_planar else pixels).reshape(self.shape)

    def like(self, array: Values) -> Values:
        count, rows, columns, channels = self.pixels.shape
        if self.is_planar:
            return array.reshape(count, channels, rows, columns).transpose(0, 2, 3, 1)
        return array.reshape(self.pixels.shape)


class _View(NamedTuple):
    """The second picture shows this many times the first's height and width, about their middle or their corner."""

    height: float = 1.0
    width: float = 1.0
    anchor: float = 0.5


_TURNS: dict[str, Callable[[Values], Values]] = {
    "": lambda pixels: pixels,
    "its height and width are swapped": lambda pixels: pixels.swapaxes(1, 2),
    "it is mirrored": lambda pixels: pixels[:, :, ::-1],
    "it is upside down": lambda pixels: pixels[:, ::-1],
}


def picture_steps(ours: Values, theirs: Values, within: float) -> list[Step] | None:
    own = next(_readings(ours), None)
    if own is None:
        return None
    others = [one for one in _readings(theirs) if one.pixels.shape[::3] == own.pixels.shape[::3]]
    if ours.size == theirs.size:  # the bytes may be in one layout under the shape of the other
        for is_planar in (True, False):
            unread = _Picture(own.pixels, is_planar, theirs.shape)
            if not any(one.is_planar == is_planar for one in others):
                others.append(unread._replace(pixels=unread.like(theirs)))
    for explain in (_pixel_for_pixel, _resampled):
        for other in others:
            if (steps := explain(own.pixels, other.pixels, within)) is not None:
                return [*(_on_tensor(step, own) for step in steps), *_layout(own, other)]
    return None


def _readings(array: Values) -> Iterator[_Picture]:
    shape = (1, 1, *array.shape)[-max(3, array.ndim) :]
    if array.ndim < 2 or not array.size:
        return
    if shape[-3] in CHANNELS and min(shape[-2:]) >= SMALLEST:
        yield _Picture(array.reshape(-1, *shape[-3:]).transpose(0, 2, 3, 1), True, array.shape)
    if shape[-1] in CHANNELS and min(shape[-3:-1]) >= SMALLEST:
        yield _Picture(array.reshape(-1, *shape[-3:]), False, array.shape)


def _on_tensor(step: Step, own: _Picture) -> Step:
    apply = step.apply
    return Step(step.said, lambda array: own.restored(apply(own.like(array)))) if apply else step


def _layout(own: _Picture, other: _Picture) -> list[Step]:
    if own.is_planar == other.is_planar or own.pixels.shape[-1] == 1:
        return []
    said = "its layout is transposed: the channels come " + ("first (NCHW)" if other.is_planar else "last (NHWC)")
    if other.shape[-3:] == own.shape[-3:]:
        said += ", as after a reshape in place of a transpose"
    return [Step(said, lambda array: own.like(array).transpose((0, 3, 1, 2) if other.is_planar else (0, 1, 2, 3)))]


def _pixel_for_pixel(ours: Values, theirs: Values, within: float) -> list[Step] | None:
    for (said, turn), is_reversed in itertools.product(_TURNS.items(), _orders(ours)):
        if turn(ours).shape != theirs.shape:
            continue
        own, other = _listed(turn(ours)), _listed(theirs)
        some = np.random.default_rng(0).permutation(len(own))[:MOST_PIXELS]
        if _unexplained(own[some], other[some], is_reversed=is_reversed) > within:
            continue
        steps = colour_steps(own[some], other[some], within, is_reversed=is_reversed)
        if steps is not None and _unexplained(own, other, is_reversed=is_reversed) <= within:
            return [*steps, Step(said)] if said else steps
    return None


def _resampled(ours: Values, theirs: Values, within: float) -> list[Step] | None:
    if min(*ours.shape[1:3], *theirs.shape[1:3]) < COARSE:
        return None
    small, other_small = (_shrunk(pixels[:4], 4 * COARSE) for pixels in (ours, theirs))

    def gap(view: _View, *, is_reversed: bool) -> float:
        return _unexplained(*_shared(small, other_small, view), is_reversed=is_reversed)

    view = _best_view(small, other_small)
    plain, zoomed = (min(gap(one, is_reversed=order) for order in _orders(ours)) for one in (_View(), view))
    if zoomed * CLEARLY > plain or max(abs(view.height - 1), abs(view.width - 1)) < 0.02:
        view = _View()
    is_reversed = len(_orders(ours)) > 1 and gap(view, is_reversed=True) * CLEARLY < gap(view, is_reversed=False)
    left = gap(view, is_reversed=is_reversed)
    if left > ALIKE:
        return None
    if view != _View():
        said = (
            f"it is cropped, padded or stretched otherwise: it spans {view.height:.2f} times the other's height and "
            f"{view.width:.2f} times its width"
        )
    elif ours.shape != theirs.shape:
        said = "it is resized to {} by {}, and not to {} by {}".format(*theirs.shape[1:3], *ours.shape[1:3])
    elif left * CLEARLY < _unexplained(_listed(ours[:4]), _listed(theirs[:4]), is_reversed=is_reversed):
        said = "it differs only in fine detail, as after resizing with another interpolation"
    else:
        return None
    steps = colour_steps(*_shared(small, other_small, view), max(CLEARLY * left, 0.03), is_reversed=is_reversed)
    return None if steps is None else [*steps, Step(said)]


def _best_view(ours: Values, theirs: Values) -> _View:
    own, other = (pixels[:1].mean(-1, keepdims=True) for pixels in (ours, theirs))

    def gap(view: _View) -> float:
        first, second = (part.ravel() - part.mean() for part in _shared(own, other, view))
        return -float(first @ second / (np.linalg.norm(first) * np.linalg.norm(second) or 1))

    best = min(itertools.starmap(_View, itertools.product(_ZOOMS, _ZOOMS, (0.5, 0.0))), key=gap)
    for reach in (0.05, 0.0125):
        near = itertools.product(np.exp(np.linspace(-reach, reach, 7)), repeat=2)
        best = min([_View(best.height * up, best.width * across, best.anchor) for up, across in near], key=gap)
    return best


def _shared(ours: Values, theirs: Values, view: _View) -> tuple[Values, Values]:
    """Return small copies of the part that both show, as lists of pixels."""
    own = _shrunk(ours, COARSE, min(1, view.height), min(1, view.width), view.anchor)
    return _listed(own), _listed(_shrunk(theirs, COARSE, min(1, 1 / view.height), min(1, 1 / view.width), view.anchor))


def _shrunk(pixels: Values, side: int, height: float = 1, width: float = 1, anchor: float = 0.5) -> Values:
    rows, columns = (_averaging(pixels.shape[axis], side, share, anchor) for axis, share in ((1, height), (2, width)))
    return np.asarray((rows @ pixels.transpose(0, 3, 1, 2) @ columns.T).transpose(0, 2, 3, 1))


@functools.lru_cache(maxsize=512)
def _averaging(length: int, side: int, share: float, anchor: float) -> Values:
    """Return the matrix that averages a share of an axis into `side` cells."""
    edges = (anchor * (1 - share) + np.arange(side + 1) * (share / side)) * length
    covered = np.clip(edges[:, None] - np.arange(length), 0, 1)
    return np.asarray((covered[1:] - covered[:-1]) * (side / share / length))


def _unexplained(ours: Values, theirs: Values, *, is_reversed: bool) -> float:
    """Return the misfit that is left by the best scale and shift of each channel, or by none."""
    ours = ours[:, ::-1] if is_reversed else ours
    line = fitted(ours, theirs)
    return min(misfit(ours, theirs), misfit(line(ours), theirs) if line and (line.scale > 0).all() else math.inf)


def _orders(pixels: Values) -> tuple[bool, ...]:
    return (False, True) if pixels.shape[-1] == 3 else (False,)


def _listed(pixels: Values) -> Values:
    return pixels.reshape(-1, pixels.shape[-1])
