"""Running the original graph: torch computes its ATen nodes, and ONNX's reference evaluator the standard ones."""

from __future__ import annotations

import collections
import contextlib
import functools
import itertools
from typing import Any, Callable, Dict, List, MutableMapping, Sequence

import numpy as np
import onnx
import onnx_ir as ir
import torch
from onnx.reference import ReferenceEvaluator

from harness.facts.graphs import RANDOM_PREFIXES
from harness.workers.fixes.repair import BadFileError, ObstacleError, calls, limits, nodes
from harness.workers.fixes.repair.binding import BoundCall, bind
from harness.workers.inputs.fitting import Accepted, InputsRejectedError
from harness.workers.onnx import surgery
from harness.workers.process import failures

Scope = MutableMapping[Any, Any]  # what each value held in one run of a graph
Scopes = Dict[Any, List[Scope]]  # by graph, since a body may run often or never
_RANDOM = "it is random, so no run can show that two graphs are equal"


class Evaluator:
    """Runs a graph node by node, and keeps every value. `bound` holds the call that each ATen node stands for."""

    def __init__(self, model: Any, change: Callable[[Any], Any] = lambda value: value, around: Any = None) -> None:
        """`change` is applied to every value that the graph holds or computes, constants apart.

        `around(operator, feeds, compute)` runs each standard node, where plain `compute(feeds)` would.
        """
        self.graph, self._change, self._around = model.graph, change, around
        self._opsets = [onnx.helper.make_opsetid(*opset) for opset in model.opset_imports.items()]
        self.bound: dict[Any, BoundCall] = {}
        self._references: dict[Any, Any] = {}
        self._scopes: Scopes = {}
        self._loop_turns = 0

    def run(self, feeds: dict[str, Any]) -> Accepted:
        self._scopes, self._loop_turns = collections.defaultdict(list), 0
        given = {value: feeds[value.name] for value in self.graph.inputs if value.name in feeds}
        with np.errstate(all="ignore"), torch.no_grad():
            outputs = self._graph(self.graph, given, collections.ChainMap())
        flat = [member for output in outputs for member in (output if isinstance(output, list) else [output])]
        return Accepted(feeds, [member for member in flat if member is not None], self._scopes)

    def _graph(self, graph: Any, given: Scope, outer: Any) -> list[Any]:
        scope = outer.new_child({value: value.const_value.numpy() for value in graph.initializers.values()})
        scope.update(given)
        scope.update({value: self._change(held) for value, held in scope.maps[0].items()})
        for node in graph:
            try:
                results = self._node(node, scope)
            except (ObstacleError, InputsRejectedError) as error:
                raise type(error)(f"{nodes.place(node)}: {error}") from None
            except Exception as error:
                if isinstance(error, BadFileError) or failures.out_of_memory(error):
                    raise
                kind = ObstacleError if isinstance(error, NotImplementedError) else InputsRejectedError
                reason = failures.clean(str(error.__cause__ or error)).strip().partition("\n")[0][:200]
                raise kind(f"{nodes.place(node)}: {reason or type(error).__name__}") from None
            for value, held in zip(node.outputs, results):
                held = np.asarray(held) if isinstance(held, np.generic) else held
                scope[value] = held if nodes.is_constant(node) and not np.ndim(held) else self._change(held)
        self._scopes[graph].append(scope)
        return [scope[value] for value in graph.outputs]

    def _node(self, node: Any, scope: Scope) -> Sequence[Any]:
        inputs = [None if value is None else scope[value] for value in node.inputs]
        if surgery.aten_name(node):
            return self._aten(node, scope)
        if nodes.is_constant(node):
            return [nodes.constant_of(node)]
        if nodes.is_list(node):
            return [inputs]
        if node.domain not in ("", "ai.onnx.ml"):
            raise ObstacleError("it is neither standard ONNX nor a torch operator, so what it computes is unknown")
        if node.op_type == "If":
            return self._if(node, bool(np.all(inputs[0])), scope)
        if node.op_type == "Loop":
            return self._loop(surgery.attribute(node, "body"), inputs, scope)
        if node.op_type.startswith(RANDOM_PREFIXES):
            raise ObstacleError(_RANDOM)
        return self._standard(node, scope)

    def _aten(self, node: Any, scope: Scope) -> list[Any]:
        if node not in self.bound:
            self.bound[node] = bind(node, scope)
        call, sources = self.bound[node]
        before = torch.get_rng_state()
        slots = [calls.to_torch(scope[value]) for value in sources]
        results = dict(zip(call["outputs"], calls.run(call, slots)))
        if not torch.equal(before, torch.get_rng_state()):
            raise ObstacleError(_RANDOM)
        return [calls.to_numpy(results[at]) if at in results else None for at in range(len(node.outputs))]

    def _if(self, node: Any, condition: bool, scope: Scope) -> list[Any]:
        branches = [surgery.attribute(node, name) for name in ("else_branch", "then_branch")]
        other = branches[not condition]
        # Its nodes need translations too, and those need values to be proven on.
        if any(map(surgery.aten_name, other.all_nodes())):
            with contextlib.suppress(InputsRejectedError):
                self._graph(other, {}, scope)
        return self._graph(branches[condition], {}, scope)

    def _loop(self, body: Any, inputs: list[Any], scope: Scope) -> list[Any]:
        count, going, *carried = inputs
        going, turns = np.array(True) if going is None else going, []
        for turn in itertools.count() if count is None else range(count.item()):
            if not going.all():
                break
            self._loop_turns += 1
            if self._loop_turns > limits.MOST_LOOP_TURNS:
                raise limits.past_limit(f"its loops make more than {limits.MOST_LOOP_TURNS:,} turns on one input")
            given = dict(zip(body.inputs, [np.array(turn, np.int64), going, *carried]))
            going, *results = self._graph(body, given, scope)
            carried = results[: len(carried)]
            turns.append(results[len(carried) :])
        if not turns and len(body.outputs) > len(carried) + 1:
            raise InputsRejectedError("it makes no turn, so the shape of its result is unknown")
        return [*carried, *map(np.stack, zip(*turns))]

    def _standard(self, node: Any, scope: Scope) -> list[Any]:
        read = [value for inner in surgery.with_inner_nodes(node) for value in inner.inputs]
        feeds = {value.name: scope[value] for value in read if value is not None and value in scope}
        if node not in self._references:
            # Operators that ONNX defines as functions are expanded for their inputs' types.
            inputs = [_described(name, held) for name, held in feeds.items()]
            outputs = [onnx.ValueInfoProto(name=value.name) for value in node.outputs if value.name]
            graph = onnx.helper.make_graph([ir.serde.serialize_node(node)], "node", inputs, outputs)
            self._references[node] = ReferenceEvaluator(onnx.helper.make_model(graph, opset_imports=self._opsets))
        compute = functools.partial(self._references[node].run, None)
        results = iter(self._around(node.op_type, feeds, compute) if self._around else compute(feeds))
        return [next(results) if value.name else None for value in node.outputs]


def _described(name: str, held: Any) -> Any:
    if not isinstance(held, np.ndarray):
        return onnx.ValueInfoProto(name=name)
    dtype = onnx.helper.np_dtype_to_tensor_dtype(held.dtype)
    return onnx.helper.make_tensor_value_info(name, dtype, [None] * held.ndim)
