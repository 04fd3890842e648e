"""The inputs and outputs of a graph that passed, with the sizes that they had, and that graph under other names."""

from collections.abc import Iterable, Sequence

from msgspec import Struct
from msgspec.structs import replace

from harness.facts.graphs import Renaming
from harness.fixes.fix import Proven
from harness.graphs import feeding
from harness.settings import Settings
from harness.shipping.naming import Interface, Port, Wishes
from harness.sources.export_call import export_call

_SIZED_BY_VALUES = {"NonZero", "Unique", "Compress", "NonMaxSuppression"}
Shape = tuple[int, ...]


class Shapes(Struct, frozen=True):
    """Those of one call, in the model's order. Either may end early, as before a state that the call does not show."""

    inputs: tuple[Shape | None, ...]
    outputs: tuple[Shape, ...]


def wishes_of(settings: Settings) -> Wishes:
    return Wishes(settings.axis_names, settings.output_names)


def interface_of(proven: Proven, file: str, calls: Iterable[Shapes] = ()) -> Interface:
    """`calls` are any beyond the inputs on which the graph was judged."""
    trial, graph = proven.trial, proven.graph.facts
    results = [
        result
        for cell in proven.cells
        for result in trial.verified(proven.options, cell.runtime, proven.graph).all_results
    ]
    judged = [Shapes(result.input_shapes, tuple(output.shape for output in result.expected)) for result in results]
    seen, layout = list(dict.fromkeys([*judged, *calls])), trial.reference.layout
    inputs = [
        Port(
            name=wanted.name,
            declared=[
                name if size is None else size
                for size, name in zip(wanted.shape or (), wanted.axis_names, strict=False)
            ],
            seen=[_at(shapes.inputs, place) for shapes in seen],
            is_float="float" in str(wanted.dtype),
        )
        for wanted, place in zip(graph.inputs, feeding.positions(graph, layout.inputs) or (), strict=True)
    ]
    is_in_order = len(graph.outputs) == len(layout.output_names)  # a sequence stands for several
    outputs = [
        Port(
            name=name, declared=declared, seen=[_at(shapes.outputs, place) if is_in_order else None for shapes in seen]
        )
        for place, (name, declared) in enumerate(zip(graph.outputs, graph.output_shapes, strict=True))
    ]
    follows_values = bool(_SIZED_BY_VALUES & graph.operators.keys())
    return Interface(file=file, inputs=inputs, outputs=outputs, sizes_follow_values=follows_values)


def with_more_seen(interface: Interface, other: Interface) -> Interface:
    def joined(ports: Sequence[Port], others: Sequence[Port]) -> list[Port]:
        return [replace(port, seen=[*port.seen, *its.seen]) for port, its in zip(ports, others, strict=True)]

    return replace(
        interface, inputs=joined(interface.inputs, other.inputs), outputs=joined(interface.outputs, other.outputs)
    )


def renamed(proven: Proven, names: Renaming) -> Proven:
    """Its cells show the export call that gives these names. The graph itself gets them when it is packed."""
    trial = proven.trial
    reference = trial.reference
    given = proven.options, trial.release.abilities, reference.layout, reference.eager.examples
    plain, named = (export_call(*given, trial.case.listed.auto_axes, its) for its in (None, names))
    return replace(
        proven, names=names, cells=[replace(one, call=one.call.replace(plain, named)) for one in proven.cells]
    )


def _at(shapes: Sequence[Shape | None], place: int) -> Shape | None:
    return shapes[place] if place < len(shapes) else None
