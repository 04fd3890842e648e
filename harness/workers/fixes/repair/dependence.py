"""Working out what each value of a graph depends on. A number that was the same in every run may still vary."""

from __future__ import annotations

import enum
from typing import Any, Mapping

import torch

from harness.facts.graphs import READS_NO_VALUE
from harness.workers import Json
from harness.workers.fixes.repair import calls, operators, reading
from harness.workers.fixes.repair.binding import BoundCall
from harness.workers.onnx import surgery


class DependsOn(enum.IntEnum):
    """What can change a value. Each member includes those before it."""

    NOTHING = 0
    SIZES = 1  # of the graph's dynamic axes
    DATA = 2


# Standard operators whose result's shape depends on the content of their inputs, from this input on.
_SHAPED_BY = {
    **dict.fromkeys(["ConstantOfShape", "NonMaxSuppression", "NonZero", "Range", "Unique"], 0),
    **dict.fromkeys(["Compress", "Expand", "OneHot", "Pad", "Reshape", "Resize", "Slice", "Split"], 1),
    **dict.fromkeys(["SequenceAt", "SplitToSequence", "Squeeze", "Tile", "TopK", "Unsqueeze", "Upsample"], 1),
    **dict.fromkeys(["AffineGrid", "CenterCropPad", "Col2Im", "DFT", "MaxUnpool", "STFT"], 1),
}


class Dependence:
    """Says for each value what its `content` depends on, and what its `shape` depends on."""

    def __init__(self, graph: Any, bound: Mapping[Any, BoundCall], scopes: Mapping[Any, Any]) -> None:
        self._bound, self._scopes = bound, scopes
        self.content: dict[Any, DependsOn] = {}
        self.shape: dict[Any, DependsOn] = {}
        for value in reading.fed_inputs(graph):
            sizes = reading.declared_sizes(value)
            fixed = sizes is not None and all(isinstance(size, int) for size in sizes)
            self.content[value], self.shape[value] = DependsOn.DATA, DependsOn.NOTHING if fixed else DependsOn.SIZES
        self._follow(graph)

    def _follow(self, graph: Any) -> None:
        for value in graph.initializers.values():
            self.content[value] = self.shape[value] = DependsOn.NOTHING
        for node in graph:
            for body in surgery.subgraphs(node):
                for value in body.inputs:
                    self.content[value] = self.shape[value] = DependsOn.DATA
                self._follow(body)
            content, shape = self._of(node)
            for value in node.outputs:
                self.content[value], self.shape[value] = content, shape

    def _of(self, node: Any) -> tuple[DependsOn, DependsOn]:
        """Return what the content and the shape of the node's results depend on."""
        inputs = [value for value in node.inputs if value is not None]
        if surgery.subgraphs(node) or (surgery.aten_name(node) and node not in self._bound):
            return DependsOn.DATA, DependsOn.DATA
        if node.op_type in READS_NO_VALUE or surgery.aten_name(node) in operators.SIZE_OPERATORS:
            return max([self.shape[inputs[0]], *(self.content[value] for value in inputs[1:])]), DependsOn.NOTHING
        shape = max(
            [
                DependsOn.NOTHING,
                *map(self.shape.__getitem__, inputs),
                *map(self.content.__getitem__, self._shaping(node)),
            ]
        )
        return max([shape, *map(self.content.__getitem__, inputs)]), shape

    def _shaping(self, node: Any) -> list[Any]:
        """Return the inputs whose content decides the shape of the node's results."""
        if node not in self._bound:
            first = 1 if node.op_type.startswith("Reduce") else _SHAPED_BY.get(node.op_type, len(node.inputs))
            return [value for value in node.inputs[first:] if value is not None]
        call, sources = self._bound[node]
        scope = next(iter(self._scopes.get(node.graph, ())), None)
        if scope is None or not _shape_is_known(call, [scope[value] for value in sources]):
            return sources
        return [sources[at] for at in calls.number_slots(call)]


def _shape_is_known(call: Json, arrays: list[Any]) -> bool:
    """Tell whether the shape of the call's result follows from those of its tensors, as it nearly always does."""
    name = call["operator"]
    if name == "index":
        return not any(array.dtype.name in ("bool", "uint8") for array in arrays[1:])
    if name in ("where", "one_hot"):
        return len(arrays) > 1 or "other" in call["arguments"] or call["arguments"].get("num_classes", -1) != -1
    tags = getattr(operators.find(name, call["overload"]).function, "tags", ())
    by_content = ("nonzero", "argwhere", "unique", "repeat_interleave", "tensor_split", "packed", "_pack")
    return torch.Tag.dynamic_output_shape not in tags and not any(word in name for word in by_content)
