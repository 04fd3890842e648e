"""Finding the nodes to replace. Those that make the same call on the same shapes are one group, translated once."""

from __future__ import annotations

import collections
import dataclasses
import itertools
import json
from typing import Any, Sequence

import numpy as np
import onnx_ir as ir

from harness.facts import Example
from harness.facts.repair import Method, NodeGroup
from harness.workers import Json
from harness.workers.fixes.equivalents import EQUIVALENTS
from harness.workers.fixes.repair import PLACEHOLDERS, ObstacleError, bags, calls, nodes
from harness.workers.fixes.repair.binding import BoundCall
from harness.workers.fixes.repair.dependence import Dependence, DependsOn
from harness.workers.fixes.repair.evaluation import Scope, Scopes
from harness.workers.onnx import surgery
from harness.workers.process import tensors

# The exporters' Loop for this gives NaN for an empty bag, which the generated inputs may not hold.
BEFORE_EXPORTERS = ("embedding_bag",)
MOST_SAMPLES = 6
LARGEST_FOLDED = 4096  # elements


class NodeGroups:
    """Collects the groups in `found`, and counts in `folded` the nodes that became constants instead."""

    def __init__(self, bound: dict[Any, BoundCall], scopes: Scopes, dependence: Dependence) -> None:
        self._bound, self._scopes, self._dependence = bound, scopes, dependence
        self._found: dict[tuple[str, tuple[Method, ...]], NodeGroup] = {}
        self.folded: collections.Counter[str] = collections.Counter()

    @property
    def found(self) -> list[NodeGroup]:
        return list(self._found.values())

    def replace(self, graph: Any) -> None:
        """Put a constant or a placeholder in the place of each ATen node and each Loop over equal bags."""
        plans = [(node, self._plan(node)) for node in graph.all_nodes() if self._is_candidate(node)]
        # Values are looked up in the runs by identity, so nothing is rewired until all is known.
        replaced = [(node, plan) for node, plan in plans if plan]
        for node, (olds, news) in replaced:
            olds[0].producer().graph.insert_before(node, list(dict.fromkeys(new.producer() for new in news)))
        for _, (olds, news) in replaced:
            for old, new in zip(olds, news):
                new.name, new.type, new.shape = old.name, old.type, old.shape
                ir.convenience.replace_all_uses_with(old, new, replace_graph_outputs=True)

    def _is_candidate(self, node: Any) -> bool:
        ran = bool(self._scopes.get(node.graph))
        if surgery.aten_name(node) and not ran:
            raise ObstacleError(
                f"{nodes.place(node)} lies in a subgraph that no input ran. Give one that does with --inputs FILE.npz"
            )
        return ran and bool(surgery.aten_name(node) or node.op_type == "Loop")

    def _plan(self, node: Any) -> tuple[list[Any], list[Any]] | None:
        """Return the node's results and the values that will replace them, or None if the node stays."""
        scopes = self._scopes[node.graph]
        found = bags.find(node, self._bound, self._scopes)
        equal = bags.as_call(found, scopes, self._dependence) if found else None
        if found and equal:
            return self._placeholder(node, equal, [found.last.outputs[0]])
        if node not in self._bound:
            return None
        olds = [node.outputs[at] for at in self._bound[node].call["outputs"]]
        if all(self._dependence.content[old] is DependsOn.NOTHING and _is_small(scopes[0][old]) for old in olds):
            self.folded[nodes.title(node)] += 1
            made = [ir.node("Constant", [], {"value": ir.tensor(np.array(scopes[0][old]))}) for old in olds]
            return olds, [constant.outputs[0] for constant in made]
        return self._placeholder(node, self._bound[node], olds)

    def _placeholder(self, node: Any, bound: BoundCall, olds: list[Any]) -> tuple[list[Any], list[Any]]:
        """Add the node to its group. Return its results, and those of the placeholder that will replace it."""
        scopes = self._scopes[node.graph]
        if any(len({scope[value].ndim for scope in scopes}) > 1 for value in bound.sources):
            raise ObstacleError(f"{nodes.place(node)} takes a tensor whose number of axes changes with the input")
        bound = self._without_constants(bound, scopes[0])
        general, fixed = (self._call(bound, scopes, settled) for settled in (DependsOn.NOTHING, DependsOn.SIZES))
        key = (nodes.title(node), tuple(_methods(general, fixed)))
        group = self._found.get(key) or NodeGroup(
            name=f"group{len(self._found)}",
            title=nodes.title(node),
            place=nodes.place(node),
            count=0,
            computed=bool(calls.number_slots(general)),
            methods=key[1],
            samples=[
                Example(
                    inputs=[tensors.write(scope[value]) for value in bound.sources],
                    outputs=[tensors.write(scope[value]) for value in olds],
                )
                for scope in _varied(scopes, bound.sources)
            ],
            call=json.dumps(general),
        )
        free = {at for at, value in enumerate(bound.sources) if self._dependence.content[value] is DependsOn.DATA}
        free = {*group.free, *(free - calls.number_slots(general))}
        self._found[key] = dataclasses.replace(group, count=group.count + 1, free=sorted(free))
        made = ir.Node(PLACEHOLDERS, group.name, bound.sources, num_outputs=len(olds), name=node.name)
        made.metadata_props.update(node.metadata_props)
        return olds, list(made.outputs)

    def _without_constants(self, bound: BoundCall, scope: Scope) -> BoundCall:
        """Turn the numbers that the graph computes from constants into literals, which more exports accept."""
        sources = []

        def change(use: Json) -> Any:
            value = bound.sources[use["slot"]]
            if use["as"] != calls.TENSOR and self._dependence.content[value] is DependsOn.NOTHING:
                return _literal(scope[value], use)
            sources.append(value)
            return dict(use, slot=len(sources) - 1)

        arguments = {name: calls.map_slots(argument, change) for name, argument in bound.call["arguments"].items()}
        return BoundCall(dict(bound.call, arguments=arguments), sources)

    def _call(self, bound: BoundCall, scopes: Sequence[Scope], settled: DependsOn) -> Json:
        """Describe the call. What depends on at most `settled`, and was the same in every run, is taken as fixed."""

        def change(use: Json) -> Any:
            value = bound.sources[use["slot"]]
            first = scopes[0][value]
            fixed = use["as"] != calls.TENSOR and self._dependence.content[value] <= settled
            same = fixed and all(np.array_equal(first, scope[value]) for scope in scopes)
            return _literal(first, use) if same else use

        slots = []
        for value in bound.sources:
            axes = zip(*(scope[value].shape for scope in scopes))
            fixed = self._dependence.shape[value] <= settled
            shape = [sizes[0] if fixed and len(set(sizes)) == 1 else None for sizes in axes]
            slots.append({"dtype": scopes[0][value].dtype.name, "shape": shape})
        arguments = {name: calls.map_slots(argument, change) for name, argument in bound.call["arguments"].items()}
        return dict(bound.call, arguments=arguments, slots=slots)


def _methods(general: Json, fixed: Json) -> list[Method]:
    """Return the methods of translation to try, in order. TorchScript takes milliseconds, and dynamo seconds."""
    name = general["operator"]
    steps: list[tuple[str, Json]] = [("torchscript", {})]
    if name in EQUIVALENTS:
        steps.append(("torchscript", {"rule": True}))
    if any("float16" in slot["dtype"] for slot in general["slots"]):
        steps += [(exporter, dict(how, in_float32=True)) for exporter, how in steps]
    steps.append(("dynamo", {}))
    if name in BEFORE_EXPORTERS or general.get("rule"):
        steps = [("torchscript", {"rule": True}), ("dynamo", {"rule": True})]
    return [
        Method(exporter, assumes=call != general, call=json.dumps({**call, **how}), **how)
        for exporter, how in steps
        for call in ([general] if fixed == general else [general, fixed])
    ]


def _literal(array: Any, use: Json) -> Any:
    return array.tolist() if use["as"] == calls.NUMBERS else array.item()


def _is_small(array: Any) -> bool:
    """Tell whether the array is like a size, a position or a mask.

    Floats stay tied to the weights that they come from.
    """
    return bool(array.dtype.kind in "biu" and array.size <= LARGEST_FOLDED)


def _varied(scopes: Sequence[Scope], sources: Sequence[Any]) -> list[Scope]:
    """Choose a few of the node's runs, with as many different shapes as there are."""
    by_shape = collections.defaultdict(list)
    for scope in scopes:
        by_shape[tuple(scope[value].shape for value in sources)].append(scope)
    in_turn = [scope for row in itertools.zip_longest(*by_shape.values()) for scope in row if scope is not None]
    return in_turn[:MOST_SAMPLES]
