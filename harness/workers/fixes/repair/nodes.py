"""Questions about the nodes and values of an exported graph, and the removal of dead nodes."""

from __future__ import annotations

from typing import Any

import numpy as np
import onnx_ir as ir

from harness.workers.onnx.surgery import aten_name, subgraphs

PLAIN_FORMS = {
    "value_int": np.int64,
    "value_ints": np.int64,
    "value_float": np.float32,
    "value_floats": np.float32,
}


def is_constant(node: Any) -> bool:
    return node.op_type == "Constant" and node.domain in ("", "prim")


def is_list(node: Any) -> bool:
    return node is not None and (node.domain, node.op_type) in (("prim", "ListConstruct"), ("", "SequenceConstruct"))


def is_literal(value: Any) -> bool:
    return bool(value.is_initializer() or (value.producer() is not None and is_constant(value.producer())))


def constant_of(node: Any) -> Any:
    """Return what a Constant holds: an array, or for an ATen node's argument also text, a list or None."""
    for name, held in node.attributes.items():
        if name in PLAIN_FORMS:
            return np.array(held.value, PLAIN_FORMS[name])
        if held.type == ir.AttributeType.TENSOR:
            return held.value.numpy()
        return held.value if isinstance(held.value, str) else list(held.value or ())
    return None


def made_by(value: Any, *op_types: str) -> Any:
    """Return the node that produces the value if it is a standard one of these types, and else None."""
    node = None if value is None else value.producer()
    return node if node is not None and node.domain == "" and node.op_type in op_types else None


def is_used(value: Any) -> bool:
    return bool(value.uses() or value.is_graph_output())


def drop_dead(graph: Any) -> None:
    """Remove the nodes that no output needs. onnx-ir's own pass keeps whatever a removed subgraph used."""
    live = set(graph.outputs)

    def sweep(body: Any) -> None:
        for node in reversed(body):
            if live.isdisjoint(node.outputs):
                body.remove(node)
                continue
            live.update(node.inputs)
            for inner in subgraphs(node):
                live.update(inner.outputs)
                sweep(inner)

    sweep(graph)
    kept = set(graph.all_nodes())
    held = [value for body in (graph, *graph.subgraphs()) for value in (*body.inputs, *body.initializers.values())]
    for value in [*held, *(value for node in kept for value in node.outputs)]:
        for user, at in tuple(value.uses()):
            if user not in kept:
                user.replace_input_with(at, None)


def title(node: Any) -> str:
    name = aten_name(node)
    prefix = f"{node.domain}::" if node.domain else ""
    return f"ATen {name}" if name else f"{prefix}{node.op_type}"


def place(node: Any) -> str:
    """Name a node so that a user can find it in the file."""
    return f"{title(node)} (node {node.name or next((value.name for value in node.outputs), '')!r})"
