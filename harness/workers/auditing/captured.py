"""The model that a snapshot holds, in place of one that a model function builds."""

from __future__ import annotations

import copy
import inspect
from typing import Any, NamedTuple

import torch

from harness.facts import CaseFunction
from harness.facts.script_exports import Argument, Arguments
from harness.workers import functions
from harness.workers.examples import Examples
from harness.workers.failures import CannotCarryError


class Call(NamedTuple):
    """What a script gave an exporter."""

    model: Any
    arguments: tuple[Any, ...]
    keywords: dict[str, Any]
    exporter: str
    keeps_mode: bool  # the script asked for an export in training mode


class _Function(torch.nn.Module):
    def __init__(self, function: Any) -> None:
        super().__init__()
        self.forward = function


class _Held:
    def __init__(self, call: Call) -> None:
        self.call = call
        self._model: Any = None
        self._states: list[tuple[Any, dict[str, Any]]] = []

    def build(self) -> tuple[Any, list[Any]]:
        """The script cannot be asked for a new model, so the one that there is gets its attributes back."""
        if self._model is None:
            self._model = self._module()
            own = [module for module in self._model.modules() if not isinstance(module, torch.jit.ScriptModule)]
            self._states = [(module, _copied(vars(module))) for module in own]
        else:
            for module, state in self._states:
                vars(module).clear()
                vars(module).update(_copied(state))
        return self._model, [self._example()]

    def _module(self) -> Any:
        model = self.call.model
        if type(model).__name__ == "ExportedProgram":
            return model.module()
        if not isinstance(model, torch.nn.Module):
            return _Function(model)
        return model if self.call.keeps_mode else model.eval()

    def _example(self) -> Any:
        arguments, keywords = self.call.arguments, self.call.keywords
        if type(self.call.model).__name__ == "ExportedProgram" and not (arguments or keywords):
            arguments, keywords = self.call.model.example_inputs
        if not keywords:
            return tuple(arguments)
        parameters = inspect.signature(self._model.forward).parameters.values()
        names = [parameter.name for parameter in parameters if parameter.kind is parameter.POSITIONAL_OR_KEYWORD]
        if len(arguments) > len(names):
            raise CannotCarryError("the harness cannot carry keywords beside arguments that go to *args")
        return {**dict(zip(names, arguments)), **keywords}


_held: list[_Held] = []


def hold(call: Call) -> None:
    _held[:] = [_Held(call)]
    functions.held_model[:] = [_held[0].build]


def arguments(case: CaseFunction) -> Arguments:
    """The job that lists the values which the exporter turns into inputs, in the order in which it names them."""
    model, (example,) = functions.build(case)
    examples = Examples(model, [example])
    leaves = [(Argument(name, keys[0]), value) for keys, name, value in examples.named_leaves()]
    parameters = examples.parameter_names
    if _held[0].call.exporter == "torchscript":
        leaves.sort(key=lambda leaf: (*parameters, leaf[0].parameter).index(leaf[0].parameter))
        return Arguments([argument for argument, _ in leaves], parameters)
    in_order = []
    for tensor in torch.utils._pytree.tree_flatten(example)[0]:
        if isinstance(tensor, torch.Tensor):
            at = next((at for at, (_, value) in enumerate(leaves) if value is tensor), None)
            in_order.append(Argument("", "") if at is None else leaves.pop(at)[0])
    return Arguments(in_order, parameters)


def _copied(attributes: dict[str, Any]) -> dict[str, Any]:
    """Copy what a call may change. Parameters are large, and no call in eval mode writes to them."""

    def copied(value: Any) -> Any:
        if isinstance(value, torch.Tensor) and not isinstance(value, torch.nn.Parameter):
            return value.detach().clone()
        return copy.copy(value) if isinstance(value, (dict, list, set)) else value

    found = {name: copied(value) for name, value in attributes.items()}
    found["_buffers"].update({name: copied(value) for name, value in found["_buffers"].items()})
    return found
