"""Watching an exporter, to learn which value of the script's call each input of the graph was made from.

Both exporters flatten the call into a list, and make the graph's inputs from that list in order. The tensors in it are
the script's own objects, so each is recognised wherever the exporter has moved it, and whatever it is named.
"""

from __future__ import annotations

import contextlib
import functools
import inspect
import json
import os
from dataclasses import replace
from typing import Any, Callable, Iterator, Mapping, NamedTuple, Sequence

import torch

from harness import wire
from harness.facts.script_exports import DeclaredAxis, Observed, Weight
from harness.workers.auditing import declaring
from harness.workers.auditing.calls import Call, is_exportable, is_program
from harness.workers.process import failures

_NOT_INPUTS = (
    "the graph neither holds its weights nor takes them as inputs. "
    "With export_params=False, also pass keep_initializers_as_inputs=True"
)


class ProgramRequest(NamedTuple):
    """What torch.export.export was given."""

    model: Any
    arguments: tuple[Any, ...]
    keywords: dict[str, Any]
    dynamic_shapes: Any

    @classmethod
    def of(cls, given: Mapping[str, Any]) -> ProgramRequest:
        model = next(iter(given.values()))
        return cls(model, tuple(given["args"]), dict(given.get("kwargs") or {}), given.get("dynamic_shapes"))


class _Flat(NamedTuple):
    """One value of the flattened call."""

    value: Any
    input: str | None  # None if the graph has none for it
    keyword: str | None = None  # under which the exporter passed it


class Observer:
    """It watches one call of an exporter. `given` holds that call's arguments by name."""

    def __init__(self, call: Call, given: Mapping[str, Any], request: ProgramRequest | None) -> None:
        self._call, self._given = call, given
        self._requests = [request] if request else []
        self._traced: tuple[Any, Any, Any] | None = None  # TorchScript's arguments, graph and weights
        self._inputs: list[int] = []  # the numbers of that graph's inputs, before the unused ones were dropped

    @contextlib.contextmanager
    def watching(self) -> Iterator[None]:
        torchscript = inspect.unwrap(torch.onnx.utils.export).__globals__
        with contextlib.ExitStack() as stack:
            stack.enter_context(_replaced(torchscript, "_model_to_graph", self._tracing))
            stack.enter_context(_replaced(torchscript, "_set_input_and_output_names", self._naming))
            if self._call.exporter != "torchscript" and hasattr(torch, "export"):
                stack.enter_context(_replaced(vars(torch.export), "export", self._capturing))
            yield

    def save(self, result: Any, paths: Sequence[str]) -> None:
        """Write what was observed. A fault of ours goes into the record, and not into the script."""
        try:
            observed = self._observed(result, os.path.dirname(paths[0]))
        except Exception as error:
            observed = Observed({}, failure=failures.observed(error))
        for path in paths:
            with open(path, "w", encoding="utf-8") as stream:
                json.dump(wire.packed(observed), stream)

    def _tracing(self, function: Callable[..., Any], model: Any, args: Any, *more: Any, **keywords: Any) -> Any:
        made = function(model, args, *more, **keywords)
        self._traced = args, made[0], made[1]
        return made

    def _naming(self, function: Callable[..., Any], graph: Any, *more: Any, **keywords: Any) -> Any:
        self._inputs = [value.unique() for value in graph.inputs()]
        return function(graph, *more, **keywords)

    def _capturing(self, function: Callable[..., Any], *arguments: Any, **keywords: Any) -> Any:
        self._requests.append(ProgramRequest.of(inspect.signature(function).bind(*arguments, **keywords).arguments))
        return function(*arguments, **keywords)

    def _observed(self, result: Any, folder: str) -> Observed:
        call = self._call
        if self._traced:
            observed = self._of_trace(folder, *self._traced)
        elif hasattr(result, "adapt_torch_inputs_to_onnx"):  # the first dynamo_export
            values = result.adapt_torch_inputs_to_onnx(*call.arguments, **call.keywords)
            flat = [_Flat(value, named.name) for value, named in zip(values, result.model_proto.graph.input)]
            observed = Observed(_places(call, flat))
        else:
            observed = self._of_program(folder, result)
        if self._given.get("dynamic_shapes") is None:
            axes = declaring.of_dynamic_axes(self._given.get("dynamic_axes") or {})
            observed = replace(observed, axes=[*observed.axes, *axes])
        return observed

    def _of_trace(self, folder: str, arguments: Any, graph: Any, weights: Mapping[str, Any]) -> Observed:
        names = {value.unique(): value.debugName() for value in graph.inputs()}
        tensors = {id(leaf.value) for leaf in self._call.leaves()}
        flat = []
        for tensor, number in zip(torch.jit._flatten((arguments,))[0], self._inputs):
            is_number = id(tensor) not in tensors and tensor.dim() == 0  # of which the tracer has made a tensor
            flat.append(_Flat(tensor.item() if is_number else tensor, names.get(number)))
        left_out = {} if self._given.get("export_params", True) else weights
        saved = _saved(folder, {name: left_out[name] for name in names.values() if name in left_out})
        return Observed(_places(self._call, flat), weights=saved)

    def _of_program(self, folder: str, result: Any) -> Observed:
        call, graph, signature = self._call, result.model.graph, result.exported_program.graph_signature
        # The exporter tries again with narrower shapes, so the first request is the one that the script made.
        request = self._requests[0] if self._requests else ProgramRequest(None, call.arguments, call.keywords, None)
        if is_exportable(call.model) and not (call.arguments or call.keywords):
            call = Call.of(call.model, request.arguments, request.keywords, call.exporter)
        flat, names = [], iter([value.name for value in graph.inputs])
        specs = [spec for spec in signature.input_specs if spec.kind.name == "USER_INPUT"]
        kept = (type(spec.arg).__name__ != "ConstantArgument" for spec in specs)
        for keyword, given in [(None, request.arguments), *request.keywords.items()]:
            for value in torch.utils._pytree.tree_flatten(given)[0]:
                flat.append(_Flat(value, next(names) if next(kept) else None, keyword))
        observed = Observed(_places(call, flat), self._axes(request, flat))
        if self._given.get("export_params", True) or self._given.get("f") is None or not graph.initializers:
            return observed
        if not self._given.get("keep_initializers_as_inputs"):
            return replace(observed, notes=[_NOT_INPUTS])
        weights = {name: value.const_value for name, value in graph.initializers.items()}
        return replace(observed, weights=_saved(folder, weights))

    def _axes(self, request: ProgramRequest, flat: Sequence[_Flat]) -> list[DeclaredAxis]:
        is_converted = self._given.get("dynamic_axes") and self._given.get("dynamic_shapes") is None
        if is_converted and not is_program(self._given["model"]):
            return []  # the exporter wrote these shapes itself, and the script's own are read by name
        left, axes = [one for one in flat if one.input], []
        for value, specification in declaring.specifications(*request):
            at = next((at for at, one in enumerate(left) if one.value is value), None)
            if at is not None:
                axes += declaring.of_specification(str(left.pop(at).input), value, specification)
        return axes


@contextlib.contextmanager
def _replaced(namespace: dict[str, Any], name: str, around: Callable[..., Any]) -> Iterator[None]:
    function = namespace[name]
    namespace[name] = functools.partial(around, function)
    try:
        yield
    finally:
        namespace[name] = function


def _places(call: Call, flat: Sequence[_Flat]) -> dict[str, int]:
    """Find each value among the call's. One that was passed twice is told apart by its keyword, or else by its turn."""
    left, places = dict(enumerate(call.leaves())), {}
    for one in flat:
        same = [at for at, leaf in left.items() if _is_same(leaf.value, one.value)]
        if not same:
            continue
        place = next((at for at in same if left[at].keys[0] == one.keyword), same[0])
        del left[place]
        if one.input is not None:
            places[one.input] = place
    return places


def _is_same(one: Any, other: Any) -> bool:
    if isinstance(one, torch.Tensor):
        return one is other
    return isinstance(one, type(other)) and isinstance(one, bool) == isinstance(other, bool) and one == other


def _saved(folder: str, weights: Mapping[str, Any]) -> list[Weight]:
    """Save torch's tensors, or those of an ONNX program."""
    saved = []
    for number, (name, weight) in enumerate(weights.items()):
        path = os.path.join(folder, f"weight{number}")
        with open(path, "wb") as stream:
            stream.write(_bytes(weight))
        saved.append(Weight(name, path, tuple(map(int, weight.shape))))
    return saved


def _bytes(weight: Any) -> Any:
    if not isinstance(weight, torch.Tensor):
        return weight.tobytes()
    return (weight.view(torch.int16) if weight.dtype == torch.bfloat16 else weight).detach().numpy().tobytes()
