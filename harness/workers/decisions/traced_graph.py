"""Reading the graph that the tracer has recorded so far."""

from __future__ import annotations

import collections
import contextlib
import itertools
import re
import zlib
from typing import Any, Iterator, NamedTuple, Sequence

import torch

_READS_A_SIZE = re.compile(r"aten::(size|numel|_shape_as_tensor|.*_like|new_.*)")
_COUNTS_VALUES = re.compile(r"aten::(nonzero.*|argwhere|masked_select|_?unique.*|bincount)")
_HAS_NO_STEPS = re.compile(r"prim::.*|aten::(r?sub|add|mul|neg|detach|to|Int|[lg][te]|eq|ne)_?")
_UNKNOWN = itertools.count()
MOST_FOLLOWED = 200  # nodes behind one value
LARGEST_READ = 4096  # elements of a constant


class Origin(NamedTuple):
    """What a value was computed from."""

    sizes: tuple[Any, ...] = ()
    has_steps: bool = False  # it may stay the same for a while and then jump, as a quotient of integers does
    is_from_values: bool = False


class TracedGraph:
    def __init__(self, graph: Any, inputs: Sequence[Any]) -> None:
        """`inputs` are the graph's values for the model's inputs."""
        # A value of unknown origin equals no other, in this trace or in another.
        self._ids: dict[int, int] = collections.defaultdict(lambda: next(_UNKNOWN))
        self._ids.update((value.unique(), hash(("input", at))) for at, value in enumerate(graph.inputs()))
        self._writes: list[int] = []
        self._from_values = {value.unique() for value in inputs}
        counts: dict[
            int, frozenset[int]
        ] = {}  # for a value, the sizes that came from counting some of the inputs' values
        for node in _nodes(graph):
            kind, operands = node.kind(), [value.unique() for value in node.inputs()]
            results = [value.unique() for value in node.outputs()]
            attributes = [_attribute(node, name) for name in node.attributeNames()]
            identity = hash((kind, *attributes, *(self._ids[operand] for operand in operands)))
            self._ids.update((result, hash((identity, at, len(results)))) for at, result in enumerate(results))
            if kind.endswith("_") and not kind.endswith("__"):  # through a view, it may change what is returned
                self._writes.append(identity)
            inherited = frozenset(count for operand in operands for count in counts.get(operand, ()))
            if _READS_A_SIZE.fullmatch(kind):
                size = _size_read_by(node) if inherited else ()
                if not inherited.isdisjoint(size if isinstance(size, tuple) else [size]):
                    self._from_values.update(results)
            elif not self._from_values.isdisjoint(operands):
                self._from_values.update(results)
                inherited |= _counts_made_by(node)
            if inherited:  # a tensor keeps a count only as one of its sizes
                for value in node.outputs():
                    sizes = _sizes_of(value)
                    counts[value.unique()] = inherited.intersection(sizes) if sizes else inherited

    def signature(self, outputs: Sequence[Any]) -> int:
        """Two traces with one signature are one program, whatever the sizes that they ran on."""
        ids = [self._ids[output.unique()] if isinstance(output, torch._C.Value) else repr(output) for output in outputs]
        return hash((*ids, *self._writes))

    def origin(self, value: Any) -> Origin:
        waiting, sizes, has_steps = [value], [], False
        seen: set[int] = set()
        while waiting and len(seen) < MOST_FOLLOWED:
            node = waiting.pop().node()
            if _READS_A_SIZE.fullmatch(node.kind()):
                sizes.append(_size_read_by(node))
                continue
            has_steps |= not _HAS_NO_STEPS.fullmatch(node.kind())
            waiting += [operand for operand in node.inputs() if operand.unique() not in seen]
            seen.update(operand.unique() for operand in node.inputs())
        return Origin(tuple(sizes), has_steps, value.unique() in self._from_values)


def _size_read_by(node: Any) -> Any:
    tensor, *rest = node.inputs()
    with contextlib.suppress(RuntimeError, AttributeError, IndexError, TypeError):  # a value whose type has no sizes
        sizes = tuple(tensor.type().sizes())
        return sizes[rest[0].toIValue()] if node.kind() == "aten::size" and rest else sizes
    return None


def _nodes(body: Any) -> Iterator[Any]:
    """The newer tracers put each submodule's call in a block."""
    for node in body.nodes():
        for block in node.blocks():
            yield from _nodes(block)
        yield node


def _attribute(node: Any, name: str) -> Any:
    kind = node.kindOf(name)
    if kind == "ival":  # a list of numbers
        return repr(next(node.outputs()).toIValue())
    value = getattr(node, kind)(name) if kind in ("f", "fs", "i", "is", "s", "t") else kind
    if not isinstance(value, torch.Tensor):
        return repr(value)
    if value.layout != torch.strided or value.is_quantized or value.numel() > LARGEST_READ:
        return tuple(value.shape)
    return tuple(value.shape), zlib.crc32(repr(value.tolist()).encode())


def _counts_made_by(node: Any) -> set[int]:
    """Return the sizes of a node's result that depend on its operands' values."""
    kind, operands = node.kind(), list(node.inputs())
    if kind == "aten::index":
        indices = [index.type() for index in operands[1].node().inputs() if str(index.type()) != "NoneType"]
        is_counting = any(index.scalarType() == "Bool" for index in indices)
    elif kind == "aten::repeat_interleave":
        is_counting = len(operands) < 3 or operands[1].type().kind() == "TensorType"
    else:
        is_counting = bool(_COUNTS_VALUES.fullmatch(kind)) or (kind == "aten::where" and len(operands) == 1)
    if not is_counting:
        return set()
    result = next(node.outputs())
    if result.type().kind() == "ListType":  # which the tracer has unpacked
        result = next(result.uses()[0].user.outputs())
    sizes = _sizes_of(result)
    return set(sizes).difference(_sizes_of(operands[0])) or set(sizes[:1])


def _sizes_of(value: Any) -> tuple[int, ...]:
    return tuple(value.type().sizes() or ()) if value.type().kind() == "TensorType" else ()


def goes_into_a_slice(value: Any) -> bool:
    """The tracer follows a size that bounds a tensor's slice, though Python asks for its number too."""
    casts = [use.user for use in value.uses() if use.user.kind() == "aten::Int"]
    return any(use.user.kind() == "aten::slice" for cast in casts for use in cast.output().uses())
