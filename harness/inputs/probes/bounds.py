"""Finding the inputs and axes that bounds name."""

from collections.abc import Sequence

from msgspec import Struct

from harness.facts import Example, Input, NamedBound
from harness.facts.probes import Bound
from harness.facts.script_exports import DeclaredBound, SteppedBound
from harness.results.wording import listed


class ResolvedBounds(Struct, frozen=True):
    found: Sequence[Bound]
    notes: Sequence[str]  # on those that name nothing. One setting may serve several models, so that is no error


def resolved(named: Sequence[NamedBound], inputs: Sequence[Input], example: Example) -> ResolvedBounds:
    """Of two bounds on the same thing, the later one holds, within any that an export script declared."""
    places = {given.name: at for at, given in enumerate(inputs)}
    found, declared, notes = {}, {}, []
    for bound in named:
        name, _, number = bound.name.rpartition(".")
        rank = len(example.inputs[places[name]].shape) if name in places else 0
        if bound.name in places:
            place: tuple[int, int | None] = places[bound.name], None
        elif number.removeprefix("-").isdecimal() and -rank <= int(number) < rank:
            place = places[name], int(number) % rank
        else:
            notes.append(f"the bound on {bound.name} names no input or axis. The inputs are {listed(list(places))}")
            continue
        if isinstance(bound, DeclaredBound):
            declared[place] = bound
        found[place] = Bound(*place, bound.low, bound.high)
    return ResolvedBounds([_within(bound, declared.get(place)) for place, bound in found.items()], notes)


def _within(bound: Bound, declared: DeclaredBound | None) -> Bound:
    if declared is None:
        return bound
    low = max((end for end in (bound.low, declared.low) if end is not None), default=None)
    high = min((end for end in (bound.high, declared.high) if end is not None), default=None)
    if declared.sizes is None:
        return Bound(bound.input, bound.axis, low, high)
    return SteppedBound(bound.input, bound.axis, low, high, declared.sizes)
