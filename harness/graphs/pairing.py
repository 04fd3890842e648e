"""Pairing the inputs and outputs of someone else's graph with the model's: as told, by name, and else by position."""

import re
from collections.abc import Collection, Mapping, Sequence

from msgspec import Struct

from harness.errors import UsageError, unknown
from harness.facts import Constant, Layout
from harness.facts.eager import Eager
from harness.facts.flow import Flow, Switch
from harness.facts.graphs import Graph
from harness.graphs.feeding import NARROWINGS
from harness.graphs.file import Supplied, Wiring
from harness.results.wording import counted, listed

MOST_NAMED = 4
_NUMBERED = re.compile(r"input\d+|output_\d+")  # names of ours that only count, where a file may count from 1


class Paired(Struct, frozen=True):
    wiring: Wiring
    lines: tuple[str, ...]  # how it was done


class Side(Struct, frozen=True):
    """The inputs, or the outputs."""

    noun: str
    theirs: Sequence[str]  # the file's names
    ours: Sequence[str]  # the model's, in the order in which an exporter would take them
    pairs: dict[str, str] = {}
    lines: list[str] = []
    owner: str = "the model"  # of `ours`

    @property
    def left(self) -> tuple[list[str], list[str]]:
        taken = set(self.pairs.values())
        return [name for name in self.theirs if name not in self.pairs], [
            name for name in self.ours if name not in taken
        ]

    def pair(self, how: str, found: Mapping[str, str]) -> None:
        self.pairs.update(found)
        sides = ("the file's ", f"{self.owner}'s ") if how == "by position" else ("", "")
        named = [
            theirs if theirs == ours else f"{sides[0]}{theirs} = {sides[1]}{ours}" for theirs, ours in found.items()
        ]
        self.lines.extend([f"{self.noun}s {how}: {few(named)}"] if found else [])

    def pair_by_name(self) -> None:
        theirs, ours = self.left
        known = {_plain(name): name for name in ours if not _NUMBERED.fullmatch(name) or set(theirs) == set(ours)}
        found = {known[_plain(name)]: name for name in sorted(theirs, key=ours.__contains__) if _plain(name) in known}
        self.pair("by name", {name: own for name in theirs for own, its in found.items() if its == name})

    def ambiguity(self) -> UsageError:
        theirs, ours = self.left
        return UsageError(
            f"the file's {self.noun} {few(theirs)} cannot be paired with {self.owner}'s {few(ours) or 'arguments'}. "
            + (
                f"Say which is which, as in --bind {theirs[0]}={ours[0]}"
                if ours
                else f"Both must have the same {self.noun}s"
            )
        )


def paired(
    graph: Graph, flow: Flow, eager: Eager, told: Mapping[str, str], waived: Collection[str], *, as_exported: bool
) -> Paired:
    """`told` maps names of the file's to the model's. A graph `as_exported` must have eager's outputs and dtypes."""
    layout = eager.layout
    assert layout is not None
    in_order = sorted(layout.inputs, key=lambda given: given.parameter)
    inputs = Side("input", [wanted.name for wanted in graph.inputs], [given.name for given in in_order])
    outputs = Side("output", _flat_names(graph, flow, layout.output_names), layout.output_names)
    _pair_as_told(
        (inputs, outputs), told, layout, "in the order of the script's arguments" if as_exported else "as told"
    )
    places = _input_places(inputs, layout, flow.switch)
    branches = (flow.switch.if_true, flow.switch.if_false) if flow.switch else ()
    placeholders = {name for branch in branches for name in branch.placeholders}
    output_places = _output_places(outputs, waived, placeholders, as_exported=as_exported)
    wiring = Wiring(
        inputs=places,
        outputs=output_places,
        output_names=outputs.theirs,
        names={ours: theirs for theirs, ours in outputs.pairs.items()},
        unpaired=outputs.left[0] if output_places else (),
        converts=not as_exported,
        switch=flow.switch if Supplied.SWITCH in places else None,
    )
    fed = [(wanted, at) for wanted, at in zip(graph.inputs, places, strict=True) if isinstance(at, int)]
    if not as_exported:
        for narrowing in NARROWINGS:
            names = [
                wanted.name for wanted, at in fed if (eager.examples[0].inputs[at].dtype, wanted.dtype) == narrowing
            ]
            inputs.lines.extend([f"fed as {narrowing[1]}: {few(names)}"] if names else [])
    return Paired(wiring, (*inputs.lines, *outputs.lines))


def _flat_names(graph: Graph, flow: Flow, ours: Sequence[str]) -> list[str]:
    """A sequence counts as its members: the model's outputs under its key, or else all that the model has more."""
    sequences = [name for name, feed in zip(graph.outputs, flow.outputs, strict=True) if feed.is_sequence]
    lengths = {name: sum(own.rpartition(".")[0] == name for own in ours) for name in sequences}
    unknown_ones = [name for name in sequences if not lengths[name]]
    spare = len(ours) - sum(lengths.get(name, 1) for name in graph.outputs)
    lengths.update({name: len(range(at, spare, len(unknown_ones))) for at, name in enumerate(unknown_ones)})
    members = {name: [f"{name}.{at}" for at in range(length)] for name, length in lengths.items() if length}
    return [flat for name in graph.outputs for flat in members.get(name, [name])]


def _pair_as_told(sides: Sequence[Side], told: Mapping[str, str], layout: Layout, how: str) -> None:
    for theirs, ours in told.items():
        side = next((side for side in sides if theirs in side.theirs), None)
        if side is None:
            raise UsageError(
                f"--bind: {unknown('input or output of the file', theirs, [*sides[0].theirs, *sides[1].theirs])}"
            )
        choices = [*side.ours, *(constant.name for constant in layout.constants if side is sides[0])]
        if ours not in choices:
            raise UsageError(f"--bind: {unknown(f'{side.noun} of the model', ours, choices)}")
    for side in sides:
        side.pair(how, {theirs: ours for theirs, ours in told.items() if theirs in side.theirs})
    if len(set(sides[1].pairs.values())) < len(sides[1].pairs):
        raise UsageError("--bind pairs two outputs of the file with the same one of the model")


def _input_places(side: Side, layout: Layout, switch: Switch | None) -> list[int | Constant | Supplied]:
    places: dict[str, int | Constant] = {constant.name: constant for constant in layout.constants}
    side.pair_by_name()
    side.pair("that are constants in the examples", {name: name for name in side.left[0] if name in places})
    supplied = _supplied(side, switch) if switch and switch.input in side.left[0] else {}
    theirs, ours = [name for name in side.left[0] if name not in supplied], side.left[1]
    numbers = [name for name in places if name not in side.pairs.values()]
    if theirs and len(theirs) not in (len(ours), len(ours) + len(numbers)):
        raise side.ambiguity()
    side.pair("by position", dict(zip(theirs, [*ours, *numbers], strict=False)))
    places |= {given.name: at for at, given in enumerate(layout.inputs)}
    return [supplied.get(name) or places[side.pairs[name]] for name in side.theirs]


def _supplied(side: Side, switch: Switch) -> dict[str, Supplied]:
    """A merged file's switch follows the cache, and a branch whose inputs the model lacks is never taken."""
    theirs, ours = side.left
    if len(theirs) == len(ours):  # the model has an argument for the switch too
        return {}
    lacking = [[name for name in branch.own_inputs if name in theirs] for branch in (switch.if_true, switch.if_false)]
    stand_ins = [] if len(theirs) - 1 == len(ours) else lacking[0] or lacking[1]
    side.lines.append(f"{switch.input} chooses a branch of the file, and is true where there is a cache")
    return {switch.input: Supplied.SWITCH, **dict.fromkeys(stand_ins, Supplied.STAND_IN)}


def _output_places(
    side: Side, waived: Collection[str], placeholders: Collection[str], *, as_exported: bool
) -> list[int | None] | None:
    if len(set(side.theirs)) < len(side.theirs) or (as_exported and len(side.theirs) != len(side.ours)):
        side.lines.append("outputs by position")
        return None
    side.pair_by_name()
    theirs, ours = side.left
    if len(theirs) > len(ours) or not as_exported:
        theirs = [name for name in theirs if name not in waived]
    if len(theirs) > len(ours):  # a merged file has outputs that only its other branch computes
        theirs = [name for name in theirs if name not in placeholders]
    if len(theirs) == len(ours):
        side.pair("by position", dict(zip(theirs, ours, strict=True)))
    elif theirs and ours:
        raise side.ambiguity()
    elif ours:
        side.lines.append(f"the file lacks the model's {few(ours)}")
    places = {ours: side.theirs.index(theirs) for theirs, ours in side.pairs.items()}
    return [places.get(name) for name in side.ours]


def _plain(name: str) -> str:
    """An exporter may spell the dots of a name otherwise."""
    return re.sub(r"\W", "_", name)


def few(names: Sequence[str]) -> str:
    more = len(names) - MOST_NAMED
    return listed([*names[:MOST_NAMED], counted(more, "other")] if more > 1 else names)
