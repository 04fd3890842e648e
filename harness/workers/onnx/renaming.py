"""Giving a graph's outputs and dynamic axes other names."""

from __future__ import annotations

import collections
import re
from typing import Any, Iterator, Mapping, Sequence

import onnx_ir as ir

from harness.facts.graphs import Renaming


def rename(model: Any, names: Renaming) -> None:
    if names.axes:
        _rename_axes(model, names.axes)
    if names.outputs:
        _rename_outputs(model.graph, names.outputs)


def _rename_axes(model: Any, axes: Mapping[str, Sequence[str]]) -> None:
    """Inner values follow the inputs. One that happens to hold a new name gives it up, or it would claim that size."""
    ports = [value for value in (*model.graph.inputs, *model.graph.outputs) if value.name in axes]
    successors = collections.defaultdict(set)
    for value in ports:
        for size, name in zip(value.shape, axes[value.name]):
            if name and value.is_graph_input() and size.value:
                successors[size.value].add(name)
    table = {name: f"inner_{name}" for names in axes.values() for name in names if name}
    table.update({old: next(iter(new)) for old, new in successors.items() if len(new) == 1})

    def followed(size: Any) -> Any:
        if isinstance(size, int) or not size.value:
            return size
        return table.get(size.value) or re.sub(r"\w+", lambda word: table.get(word[0], word[0]), size.value)

    for value in dict.fromkeys(_values([model.graph, *model.functions.values()])):
        if value.shape is not None and not value.shape.is_static():
            value.shape = ir.Shape(map(followed, value.shape))
    for value in ports:
        value.shape = ir.Shape(name or size for size, name in zip(value.shape, axes[value.name]))


def _rename_outputs(graph: Any, outputs: Mapping[str, str]) -> None:
    values = list(dict.fromkeys(_values([graph])))
    taken = {*(value.name for value in values), *outputs.values()}
    for value in [value for value in values if value.name in outputs.values()]:
        name = value.name
        while name in taken:
            name = f"inner_{name}"
        taken.add(name)
        value.name = name
    for place, value in enumerate(list(graph.outputs)):
        if value.name in outputs and value.producer() is None:  # an input or a weight, which keeps its name
            copy = ir.Value(name=outputs[value.name], type=value.type, shape=value.shape)
            graph.append(ir.node("Identity", [value], outputs=[copy]))
            graph.outputs[place] = copy
        elif value.name in outputs:
            value.name = outputs[value.name]


def _values(bodies: Sequence[Any]) -> Iterator[Any]:
    for body in bodies:
        for graph in (body, *body.subgraphs()):
            yield from graph.inputs
            yield from getattr(graph, "initializers", {}).values()
            for node in graph:
                yield from node.outputs
