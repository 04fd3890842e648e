"""What stands on either side of a comparison, and how the names of two graphs pair."""

from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

from msgspec import Struct

from harness.errors import UsageError, unknown
from harness.facts.graphs import Graph
from harness.graphs.file import Wiring
from harness.graphs.pairing import Side
from harness.models.catalogue import relative


class Compared(Struct, frozen=True):
    path: Path
    shown: str

    @classmethod
    def at(cls, given: Path) -> "Compared":
        path = given.expanduser()
        if not path.exists():
            raise UsageError(f"{given}: no such file or folder")
        if path.suffix.lower() == ".npz" and path.is_file():
            raise UsageError(f"{given} is no ONNX file, recording or script. Give it to --inputs")
        return cls(path.absolute(), relative(path))

    @property
    def is_recording(self) -> bool:
        return self.path.is_dir()


class PairedGraphs(Struct, frozen=True, kw_only=True):
    wiring: Wiring
    outputs: Sequence[str]  # the reference's that have a partner, in the other graph's order
    missing: Sequence[str]  # and those that have none
    other_names: Mapping[str, str]  # for the reference's inputs and outputs, the other graph's
    lines: Sequence[str]  # how it was done


def paired_graphs(
    reference: Graph, graph: Graph, shown: str, told: Mapping[str, str], waived: Collection[str]
) -> PairedGraphs:
    """Pair as told, then by name, and the rest by position. `shown` names the reference."""
    input_names = [wanted.name for wanted in reference.inputs]
    inputs = Side("input", [wanted.name for wanted in graph.inputs], input_names, owner=shown)
    outputs = Side("output", graph.outputs, reference.outputs, owner=shown)
    for name, other in told.items():
        if not (sides := [side for side in (inputs, outputs) if name in side.theirs]):
            raise UsageError(
                f"--bind: {unknown('input or output of the file', name, [*inputs.theirs, *outputs.theirs])}"
            )
        if other not in sides[0].ours:
            raise UsageError(f"--bind: {unknown(f'{sides[0].noun} of {shown}', other, sides[0].ours)}")
        sides[0].pair("as told", {name: other})
    for side in (inputs, outputs):
        side.pair("by name", {name: name for name in side.left[0] if name in side.left[1]})
        side.pair_by_name()
        theirs, ours = side.left
        if side is outputs and len(theirs) != len(ours):
            theirs, ours = ([name for name in names if name not in waived] for names in (theirs, ours))
        if len(theirs) == len(ours):
            side.pair("by position", dict(zip(theirs, ours, strict=True)))
        elif theirs and (ours or side is inputs):
            raise side.ambiguity()
    if inputs.left[1]:
        inputs.lines.append(f"the file does without {shown}'s {', '.join(inputs.left[1])}")
    places = [at for at, name in enumerate(graph.outputs) if name in outputs.pairs]
    wiring = Wiring(
        inputs=[input_names.index(inputs.pairs[name]) for name in inputs.theirs],
        outputs=places if outputs.left[0] else None,
        output_names=graph.outputs,
        names={ours: theirs for theirs, ours in outputs.pairs.items()},
        unpaired=outputs.left[0],
        converts=True,
    )
    return PairedGraphs(
        wiring=wiring,
        outputs=[outputs.pairs[graph.outputs[at]] for at in places],
        missing=outputs.left[1],
        other_names={ours: theirs for side in (inputs, outputs) for theirs, ours in side.pairs.items()},
        lines=(*inputs.lines, *outputs.lines),
    )
