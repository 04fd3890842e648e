"""The call of its model that a script asks an exporter for."""

from __future__ import annotations

import inspect
from typing import Any, Mapping, NamedTuple, Sequence

import torch

from harness.workers.model import pytree
from harness.workers.model.examples import POSITIONAL, parameters_of

_MODES = {"TRAINING": True, "PRESERVE": None, True: True}  # the oldest releases take a bool


class Call(NamedTuple):
    model: Any
    arguments: tuple[Any, ...]
    keywords: dict[str, Any]  # in the order of the model's parameters
    exporter: str
    training: bool | None = False  # the mode in which the model is exported. None leaves it as it is
    defaults: tuple[int | str, ...] = ()  # the positions and keywords that the script left to the model

    @classmethod
    def of(cls, model: Any, arguments: Sequence[Any], keywords: Mapping[str, Any] | None, exporter: str) -> Call:
        names = [parameter.name for parameter in parameters(model)]
        in_order = sorted((keywords or {}).items(), key=lambda item: [*names, item[0]].index(item[0]))
        return cls(model, tuple(arguments), dict(in_order), exporter)

    def leaves(self) -> list[pytree.Leaf]:
        """Return its tensors and numbers. The first key of each is a position or a keyword."""
        given: dict[int | str, Any] = dict([*enumerate(self.arguments), *self.keywords.items()])
        found = pytree.keyed_leaves(given, "call")
        return [leaf for leaf in found if isinstance(leaf.value, (torch.Tensor, *pytree.NUMBERS))]


def of_export(given: Mapping[str, Any]) -> Call:
    """Read the arguments of torch.onnx.export by the rules that torch documents for them."""
    model, arguments, keywords = given["model"], given["args"], given.get("kwargs")
    is_script = isinstance(model, torch.jit.ScriptModule)
    if not isinstance(arguments, tuple):
        arguments = tuple(arguments) if is_script and isinstance(arguments, list) else (arguments,)
    if is_program(model):
        arguments, keywords = model.example_inputs or (arguments, keywords)
        return Call.of(model, arguments, keywords, "dynamo")
    is_dynamo = bool(given.get("dynamo")) or is_exportable(model)
    # A last dict holds the keywords. Only TorchScript lets `kwargs={}` say that it is an argument.
    if arguments and isinstance(arguments[-1], dict) and (keywords is None or (is_dynamo and not keywords)):
        arguments, keywords = arguments[:-1], arguments[-1]
    if is_dynamo:
        return Call.of(model, arguments, keywords, "dynamo")
    training = given.get("training")
    call = Call.of(model, arguments, keywords, "torchscript")
    return _with_defaults(call)._replace(training=_MODES.get(getattr(training, "name", training), False))


def is_program(model: Any) -> bool:
    return type(model).__name__ == "ExportedProgram"


def is_exportable(model: Any) -> bool:
    return isinstance(model, getattr(torch.onnx, "ExportableModule", ()))


def positional_names(model: Any) -> list[str]:
    return [parameter.name for parameter in parameters(model) if parameter.kind in POSITIONAL]


def _with_defaults(call: Call) -> Call:
    """Spell out the defaults that hold tensors or numbers, since TorchScript makes inputs of those too."""
    left = [parameter for parameter in parameters(call.model) if parameter.kind in POSITIONAL][len(call.arguments) :]
    left = [parameter for parameter in left if parameter.name not in call.keywords]
    holders = (torch.Tensor, tuple, list, *pytree.NUMBERS)
    wanted = {parameter.name: parameter.default for parameter in left if isinstance(parameter.default, holders)}
    if not wanted or any(parameter.default is parameter.empty for parameter in left):
        return call
    if call.keywords:
        spelled = Call.of(call.model, call.arguments, {**call.keywords, **wanted}, call.exporter)
        return spelled._replace(defaults=tuple(wanted))
    arguments = (*call.arguments, *(parameter.default for parameter in left))
    return call._replace(arguments=arguments, defaults=tuple(range(len(call.arguments), len(arguments))))


def parameters(model: Any) -> list[inspect.Parameter]:
    return parameters_of(model) or []
