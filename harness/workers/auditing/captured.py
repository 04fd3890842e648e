"""The model that a snapshot holds, in place of one that a model function builds."""

from __future__ import annotations

import json
import os
from typing import Any, Sequence

import torch

from harness import wire
from harness.facts import CaseFunction
from harness.facts.script_exports import Argument, Observed
from harness.workers.auditing.calls import Call, is_exportable, is_program, positional_names
from harness.workers.model import caches, functions, pytree
from harness.workers.model.attributes import Attributes
from harness.workers.model.examples import Examples

_DTYPES = {bool: torch.bool, int: torch.int64, float: torch.float64}  # of the inputs that exporters make of numbers


class _Function(torch.nn.Module):
    def __init__(self, function: Any) -> None:
        super().__init__()
        self.forward = function


class _AsCalled(torch.nn.Module):
    """It takes keywords only, and calls the model as the script does. The tensors at `numbers` stand for numbers."""

    def __init__(self, model: Any, positional: Sequence[str], numbers: set[tuple[Any, ...]]) -> None:
        super().__init__()
        self.model, self._positional, self._numbers = model, positional, numbers

    def forward(self, **given: Any) -> Any:
        # The probes would take a call of Tensor.item for a decision of the model's.
        item = torch.Tensor.__base__.item
        given = pytree.rebuilt(given, lambda keys, leaf: item(leaf) if keys in self._numbers else leaf)
        arguments = [given.pop(name) for name in self._positional]
        return self.model(*arguments, **given)


class _Held:
    def __init__(self, call: Call, observed: str) -> None:
        self._call, self._observed = call, observed
        self._model: Any = None
        self._example: Any = None
        self._attributes: Attributes | None = None
        self.parameters: list[str] = []  # to which each of the call's tensors and numbers goes

    def build(self) -> tuple[Any, list[Any]]:
        """The script cannot be asked for a new model, so the one that there is gets its attributes back."""
        if self._attributes is None:
            self._model, self._example = self._shaped()
            self._attributes = Attributes(self._model)
        else:
            self._attributes.restore()
        return self._model, [self._example]

    def _shaped(self) -> tuple[Any, Any]:
        """Return a model and an example whose inputs and outputs are those that the exporter made."""
        call, observed = self._call, Observed({})
        if os.path.exists(self._observed):
            with open(self._observed, encoding="utf-8") as stream:
                observed = wire.unpacked(json.load(stream))
        if is_exportable(call.model) and not (call.arguments or call.keywords):
            functions.seed(functions.SEED)
            given, keywords = call.model.example_arguments()
            call = Call.of(call.model, given, keywords, call.exporter)
        model = _module(call)
        if call.exporter != "torchscript" and not (is_program(call.model) or isinstance(model, torch.jit.ScriptModule)):
            model.register_forward_hook(_as_flattened)
        names, leaves = positional_names(model)[: len(call.arguments)], call.leaves()
        tops = [leaf.keys[0] for leaf in leaves]
        self.parameters = [top if isinstance(top, str) else "".join(names[top : top + 1]) for top in tops]
        names += [f"input{at}" for at in range(len(names), len(call.arguments))]
        numbers = {
            (top if isinstance(top, str) else names[top], *leaf.keys[1:])
            for at, (top, leaf) in enumerate(zip(tops, leaves))
            if at in observed.inputs.values() and type(leaf.value) in _DTYPES and top not in call.defaults
        }
        if not numbers and not (call.arguments and call.keywords):
            return model, call.keywords or call.arguments
        example = pytree.rebuilt(
            {**dict(zip(names, call.arguments)), **call.keywords},
            lambda keys, leaf: torch.tensor(leaf, dtype=_DTYPES[type(leaf)]) if keys in numbers else leaf,
        )
        return _AsCalled(model, names, numbers), example


_held: list[_Held] = []


def hold(call: Call, observed: str) -> None:
    """`observed` is the file that will say what the exporter made of the call."""
    _held[:] = [_Held(call, observed)]
    functions.held_models[0] = _held[0].build


def arguments(case: CaseFunction) -> Sequence[Argument]:
    """The job that lists the tensors and numbers of the call, in the order of `Call.leaves`."""
    model, examples = functions.build(case)
    leaves = Examples(model, examples).named_leaves()
    return [
        Argument(name, parameter, isinstance(value, torch.Tensor))
        for (_, name, value), parameter in zip(leaves, _held[0].parameters)
    ]


def _module(call: Call) -> Any:
    if is_program(call.model):
        return call.model.module()
    if not isinstance(call.model, torch.nn.Module):
        return _Function(call.model)
    if call.training:
        call.model.train()
    elif call.training is not None:
        call.model.eval()
    return call.model


def _as_flattened(_model: Any, _arguments: Any, result: Any) -> Any:
    """Return the outputs in dynamo's order, which a class that is registered as a pytree chooses for itself.

    None leaves a result as it is.
    """
    flat = [value for value in torch.utils._pytree.tree_flatten(result)[0] if value is not None]
    ours = [leaf for leaf in pytree.keyed_leaves(result, "out") if leaf.value is not None]
    is_plain = all(isinstance(value, (torch.Tensor, *pytree.NUMBERS)) for value in flat)
    if not is_plain or [id(leaf.value) for leaf in ours] == list(map(id, flat)):
        return None
    named = {}
    for number, value in enumerate(flat):
        at = next((at for at, leaf in enumerate(ours) if leaf.value is value), None)
        keys = () if at is None else ours.pop(at).keys
        if caches.name_within(keys):
            named[f"present.{caches.name_within(keys)}"] = value
        elif any(isinstance(key, str) for key in keys):
            named[".".join(map(str, keys))] = value
        else:
            named[f"output_{number}"] = value
    return named
