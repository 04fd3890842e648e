"""Finding the inputs and axes that a user's bounds name."""

from collections.abc import Sequence

from msgspec import Struct

from harness.facts import Example, Layout, NamedBound
from harness.facts.probes import Bound
from harness.results.wording import listed


class Bounds(Struct, frozen=True):
    found: Sequence[Bound]
    notes: Sequence[str]  # on those that name nothing. One setting may serve several models, so that is no error


def resolved(named: Sequence[NamedBound], layout: Layout, example: Example) -> Bounds:
    """Of two bounds on the same thing, the later one holds."""
    places = {given.name: at for at, given in enumerate(layout.inputs)}
    found, notes = {}, []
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
        found[place] = Bound(*place, bound.low, bound.high)
    return Bounds(list(found.values()), notes)
