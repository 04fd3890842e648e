"""The inputs on which a shared name would make a file worse than its exporter made it.

Probes keep two axes equal unless PyTorch takes either above the other. But many models also take one of them at size 1,
and broadcast it. The exporter's graph often does too, until the two have one name and the runtime reuses memory by it.
"""

import collections

from harness.facts.graphs import Renaming
from harness.facts.probes import Axis, Recipe, Resize
from harness.fixes.fix import Proven
from harness.graphs import feeding
from harness.graphs.file import GraphFile
from harness.inputs.probes.prober import AnsweredProbe
from harness.shipping.interface import Shapes


def broken_by_names(proven: Proven, names: Renaming, named: GraphFile) -> list[Shapes]:
    """Return the shapes of those inputs. `proven` still has the exporter's names."""
    trial = proven.trial
    recipes = _with_one_axis_at_one(proven, names)
    prober = trial.source.prober(trial.reference, proven.graph) if recipes else None
    if prober is None:
        return []
    made, broken = prober.made(recipes), list[AnsweredProbe]()
    for runtime in dict.fromkeys(cell.runtime for cell in proven.cells):
        tried = prober.tried(named, runtime, (), made, to_the_end=True)
        failed = [one.made for one in tried if one.finding.status.failed]
        before = prober.tried(proven.graph, runtime, (), failed, to_the_end=True)
        broken += [one.made for one in before if not one.finding.status.failed]
    calls = [one.probe.example for one in broken]
    return [Shapes(tuple(one.shape for one in call.inputs), tuple(one.shape for one in call.outputs)) for call in calls]


def _with_one_axis_at_one(proven: Proven, names: Renaming) -> list[Recipe]:
    graph, reference = proven.graph.facts, proven.trial.reference
    sharing: dict[str, list[Axis]] = collections.defaultdict(list)
    for wanted, place in zip(graph.inputs, feeding.positions(graph, reference.layout.inputs) or (), strict=True):
        for number, name in enumerate(names.axes.get(wanted.name, ())):
            if name:
                sharing[name].append(Axis(place, number))
    recipes = []
    for axis in (axis for axes in sharing.values() if len(axes) > 1 for axis in axes):
        sizes = [example.inputs[axis.input].shape[axis.axis] for example in reference.eager.examples]
        if above_one := [size for size in sizes if size > 1]:
            recipes.append(Recipe(sizes.index(min(above_one)), (Resize((axis,), 1),)))
    return recipes
