"""Finding the inputs and axes that bounds and --equal-axes name."""

from collections.abc import Sequence

from msgspec import Struct

from harness.facts import Example, Input, NamedBound
from harness.facts.probes import Axis, Bound
from harness.facts.script_exports import DeclaredBound, SteppedBound
from harness.flags import EqualAxes
from harness.results.wording import listed


class ResolvedBounds(Struct, frozen=True):
    found: Sequence[Bound]
    notes: Sequence[str]  # on those that name nothing. One setting may serve several models, so that is no error


class ResolvedEqualAxes(Struct, frozen=True):
    found: Sequence[Sequence[Axis]]
    notes: Sequence[str]  # on those that the examples do not bear out, which then rule nothing out


def resolved(named: Sequence[NamedBound], inputs: Sequence[Input], example: Example) -> ResolvedBounds:
    """Of two bounds on the same thing, the later one holds, within any that an export script declared."""
    places = {given.name: at for at, given in enumerate(inputs)}
    found, declared, notes = {}, {}, []
    for bound in named:
        if bound.name in places:
            place: tuple[int, int | None] = places[bound.name], None
        elif axis := _axis(bound.name, inputs, example):
            place = axis.input, axis.axis
        else:
            notes.append(f"the bound on {bound.name} names no input or axis. The inputs are {listed(list(places))}")
            continue
        if isinstance(bound, DeclaredBound):
            declared[place] = bound
        found[place] = Bound(*place, bound.low, bound.high)
    return ResolvedBounds([_within(bound, declared.get(place)) for place, bound in found.items()], notes)


def resolved_equal_axes(
    named: Sequence[EqualAxes], inputs: Sequence[Input], examples: Sequence[Example]
) -> ResolvedEqualAxes:
    found, notes = [], []
    for equal in named:
        axes = [axis for name in equal.names if (axis := _axis(name, inputs, examples[0]))]
        if len(axes) < len(equal.names):
            known = listed([given.name for given in inputs])
            notes.append(f"--equal-axes {equal} names an axis that no input has. The inputs are {known}")
        elif any(len({example.inputs[axis.input].shape[axis.axis] for axis in axes}) > 1 for example in examples):
            notes.append(f"--equal-axes {equal} is not so in the examples, and was left out")
        else:
            found.append(axes)
    return ResolvedEqualAxes(found, notes)


def _axis(written: str, inputs: Sequence[Input], example: Example) -> Axis | None:
    """Find an axis such as "x.1" or "x.-1"."""
    name, _, number = written.rpartition(".")
    at = {given.name: at for at, given in enumerate(inputs)}.get(name)
    if at is None or not number.removeprefix("-").isdecimal():
        return None
    rank = len(example.inputs[at].shape)
    return Axis(at, int(number) % rank) if -rank <= int(number) < rank else None


def _within(bound: Bound, declared: DeclaredBound | None) -> Bound:
    if declared is None:
        return bound
    low = max((end for end in (bound.low, declared.low) if end is not None), default=None)
    high = min((end for end in (bound.high, declared.high) if end is not None), default=None)
    if declared.sizes is None:
        return Bound(bound.input, bound.axis, low, high)
    return SteppedBound(bound.input, bound.axis, low, high, declared.sizes)
