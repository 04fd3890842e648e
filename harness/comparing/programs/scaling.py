"""Finding and naming the scale and the shift that lie between two tensors, for each channel."""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from harness.comparing.programs.values import Step, Values, distance

REVERSED = "its channels are reversed, as with BGR for RGB"
FEWEST = 4  # distinct values through which a line is worth fitting


class Line(NamedTuple):
    """A scale and a shift for each channel, which is the last axis."""

    scale: Values
    shift: Values

    def __call__(self, array: Values) -> Values:
        return np.asarray(array * self.scale + self.shift)

    def undone(self, array: Values) -> Values:
        return np.asarray((array - self.shift) / self.scale)


class Normalisation(NamedTuple):
    """A usual way from pixels of 0 to 255 to a model's input."""

    divides: bool  # by 255
    name: str
    mean: tuple[float, ...]
    std: tuple[float, ...]

    @property
    def line(self) -> Line:
        return Line(1 / np.array(self.std) / (255 if self.divides else 1), -np.array(self.mean) / self.std)


_IMAGENET = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
_STATISTICS = {
    "": ((0.0,), (1.0,)),
    "ImageNet's mean and std": _IMAGENET,
    "a mean and std of 0.5": ((0.5,), (0.5,)),
    "CLIP's mean and std": ((0.48145466, 0.4578275, 0.40821073), (0.26862954, 0.26130258, 0.27577711)),
    "ImageNet's mean and no std": (_IMAGENET[0], (1.0,)),
    "ImageNet's std and no mean": ((0.0,), _IMAGENET[1]),
    "ImageNet's mean and std in each other's place": _IMAGENET[::-1],
}
_USUAL = [Normalisation(divides, name, *pair) for divides in (True, False) for name, pair in _STATISTICS.items()]


def fitted(ours: Values, theirs: Values) -> Line | None:
    """Both have a column for each channel. Spreads are matched, which noise does not bias."""
    if any(len(np.unique(column[:: max(1, len(column) // 4096)])) < FEWEST for column in ours.T):
        return None
    signs = np.sign(((ours - ours.mean(0)) * (theirs - theirs.mean(0))).sum(0))
    scale = signs * theirs.std(0) / ours.std(0)
    return Line(scale, theirs.mean(0) - scale * ours.mean(0)) if scale.all() else None


def misfit(expected: Values, actual: Values) -> float:
    """Return the gap as a share of how much the values vary, so that a large mean does not hide it."""
    return float(np.linalg.norm(expected - actual) / (np.linalg.norm(actual - actual.mean(0)) or 1e-30))


def colour_steps(ours: Values, theirs: Values, within: float, *, is_reversed: bool) -> list[Step] | None:
    """Return the simplest steps that bring the misfit `within` a limit. The columns are a picture's channels."""
    line = fitted(ours[:, ::-1] if is_reversed else ours, theirs)
    for steps in _accounts(ours, line, is_reversed=is_reversed):
        if misfit(after(steps, ours), theirs) <= within:
            return steps
    return None


def after(steps: list[Step], array: Values) -> Values:
    for step in steps:
        array = step.apply(array) if step.apply else array
    return array


def scale_steps(ours: Values, theirs: Values, within: float) -> list[Step] | None:
    """Explain any two tensors of one shape by one scale and shift, or by one for each place on the last axis."""
    factor = float(np.vdot(ours, theirs) / (np.vdot(ours, ours) or 1))
    if factor and np.count_nonzero(ours) > 2 and distance(ours * factor, theirs) <= within:
        return [_scaled(Line(np.array([factor]), np.zeros(1)))]
    for width in (1, *ours.shape[-1:]):
        line = fitted(ours.reshape(-1, width), theirs.reshape(-1, width))
        if line and distance(line(ours), theirs) <= within and misfit(line(ours).ravel(), theirs.ravel()) < 0.01:
            return [_scaled(line)]
    return None


def _accounts(ours: Values, line: Line | None, *, is_reversed: bool) -> Iterator[list[Step]]:
    """Yield what may have happened, the simplest first."""
    reversal = [Step(REVERSED, lambda array: array[..., ::-1])] if is_reversed else []
    yield reversal
    usual = [one for one in _USUAL if {len(one.mean), len(one.std)} <= {1, ours.shape[1]}]
    extremes = np.stack([ours.min(0), ours.max(0)])
    possible = [one for one in usual if np.abs(one.line.undone(extremes) - 127.5).max() < 140]
    pairs = itertools.product(possible, usual)
    for own, other in sorted(
        pairs, key=lambda pair: (pair[0].divides != pair[1].divides) + (pair[0].name != pair[1].name)
    ):
        steps = [] if own == other else [_renormalised(own, other)]
        if is_reversed:
            yield [_reversed_under(own.line), *steps]
        yield [*reversal, *steps]
    if line is None:
        return
    if is_reversed:  # before one normalisation on both sides, after which doing it twice would change nothing
        scale = np.sqrt(np.abs(line.scale / line.scale[::-1]))
        shared = Line(scale, (line.shift - scale * line.shift[::-1]) / 2)
        yield [Step(REVERSED, lambda array: shared(array[..., ::-1]))]
    yield [*reversal, _scaled(line)]


def _reversed_under(line: Line) -> Step:
    return Step(REVERSED, lambda array: line(line.undone(array)[..., ::-1]))


def _renormalised(own: Normalisation, other: Normalisation) -> Step:
    said = []
    if own.divides != other.divides:
        said.append("it is not divided by 255" if own.divides else "it is divided by 255, and should not be")
    if own.name and other.name and own.name != other.name:
        said.append(f"it is normalised with {other.name}, in place of {own.name}")
    elif own.name != other.name:
        said.append(f"it is not normalised with {own.name}" if own.name else f"it is also normalised with {other.name}")
    return Step(", and ".join(said), lambda array: other.line(own.line.undone(array)))


def _scaled(line: Line) -> Step:
    said = f"it has another scale or normalisation: it is the other times {_numbers(line.scale)}"
    if np.abs(line.shift).max() > 1e-4 * np.abs(line.scale).max():
        said += f", plus {_numbers(line.shift)}"
    return Step(said, line.__call__)


def _numbers(array: Values) -> str:
    texts = [f"{number:.5g}" for number in array]
    return texts[0] if len(set(texts)) == 1 else f"[{', '.join(texts[:4])}{', ...' if len(texts) > 4 else ''}]"
