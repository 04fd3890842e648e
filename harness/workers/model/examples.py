"""Examples bound to a model's parameters by name, and which of their values are graph inputs."""

from __future__ import annotations

import inspect
import keyword
import math
import re
from collections.abc import Mapping
from typing import Any, Callable, Sequence, Tuple

import torch

from harness.facts import Carried, Constant, Example, Feed, Input, Layout
from harness.workers.model import caches, distributions, pytree
from harness.workers.model.functions import WrongModelError
from harness.workers.process import tensors
from harness.workers.process.failures import CannotCarryError

Keys = Tuple[Any, ...]  # a parameter's name, then the keys down to one leaf
_RESERVED = ("self", "torch", "example", "out", "type", "float", "copy", "refilled")  # names that the export call uses


class Examples:
    """The first example gives the form of the call. All of them say what varies."""

    def __init__(self, model: Any, examples: list[Any]) -> None:
        self._parameters = parameters_of(model)
        self._bound = [self._bind(example) for example in examples]
        self._by_keyword = isinstance(examples[0], Mapping)
        self._leaves = [_leaves(bound) for bound in self._bound]
        self._check_alike()
        arguments = [value for _, value in self._bound[0].values()]
        self._filled = [_is_filled(node) for node in pytree.nodes(arguments) if caches.is_cache(node)]
        first = self._leaves[0]
        varying = [keys for keys in first if isinstance(first[keys][1], torch.Tensor) or self._varies(keys)]
        # dynamo drops numbers other than ints, and hands out input names by position.
        varying.sort(key=lambda keys: {int: 1, float: 2, bool: 2}.get(type(first[keys][1]), 0))
        self.inputs = _names(varying, {*_RESERVED, *model.state_dict()})

    def __len__(self) -> int:
        return len(self._bound)

    def values(self, index: int) -> list[Any]:
        """The graph inputs of one example."""
        return [self._leaves[index][keys][1] for keys in self.inputs]

    def read(self, saved: Sequence[Feed]) -> list[Any]:
        """Graph inputs that another job saved."""
        pairs = zip(self.values(0), map(tensors.read_torch, saved))
        return [value if isinstance(first, torch.Tensor) else value.item() for first, value in pairs]

    def named(self, example: Any) -> dict[str, Any]:
        """Take a further example apart. What is no graph input is only kept if it differs from the first's."""
        first, found = self._leaves[0], {}
        for keys, (_, value) in _leaves(self._bind(example)).items():
            if keys in self.inputs or keys not in first or repr(value) != repr(first[keys][1]):
                found[self.inputs.get(keys, ".".join(map(str, keys)))] = value
        return found

    def call(self, model: Any, values: list[Any]) -> Any:
        """Run the model on these graph inputs, with the first example's other arguments."""
        given = dict(zip(self.inputs, values))
        arguments = {
            name: pytree.rebuilt(value, lambda keys, leaf: given.get(keys, leaf), (name,))
            for name, (_, value) in self._bound[0].items()
        }
        copies = filter(caches.is_cache, pytree.nodes(arguments))
        filled = [(cache, caches.python_state(cache)) for cache, is_filled in zip(copies, self._filled) if is_filled]
        result = model(**arguments) if self._by_keyword else model(*arguments.values())
        for cache, before in filled:
            caches.check_unchanged(cache, before)
        return result

    def layout(self, model: Any, first_call: Example) -> Layout:
        """Return what the controller needs to write the export call."""
        arguments = []
        for name, (access, value) in self._bound[0].items():
            text = pytree.written(value, access, self._write, (name,))
            if self._by_keyword:
                text = f"{name}={text}" if _is_name(name) else f"**{{{name!r}: {text}}}"
            arguments.append(text)
        first, inputs = self._leaves[0], self.described()
        cache_names = [name for name, (_, value) in self._bound[0].items() if caches.is_cache(value)]
        helpers = caches.refilling_source() if self._holds(caches.is_cache) else ""
        if first_call.holds_distribution:
            helpers += distributions.WITHOUT_VALIDATION
        scripted = isinstance(model, torch.jit.ScriptModule)
        names = output_names(first_call.keys, {*self.inputs.values(), *model.state_dict()})
        return Layout(
            inputs=inputs,
            arguments=arguments,
            direct=self._direct(arguments),
            outputs=first_call.accesses,
            output_names=names,
            helpers=helpers,
            constants=self._constants(),
            carried=[
                Carried(output, at)
                for output, keys in enumerate(first_call.keys)
                for at, given in enumerate(self.inputs)
                if _is_carried(keys, given, cache_names == [given[0]]) and isinstance(first[given][1], torch.Tensor)
            ],
            # A scripted list would become one output of the graph, which takes one name.
            plain_outputs=first_call.plain and not (scripted and first_call.holds_list),
            stock=type(model).__module__.startswith("torch."),
            scripted=scripted,
        )

    def described(self) -> list[Input]:
        """Describe the graph inputs. One that goes to no named parameter ranks after all that do."""
        first, names = self._leaves[0], self.parameter_names
        return [
            Input(name, first[keys][0], _kind(first[keys][1]), (*names, keys[0]).index(keys[0]))
            for keys, name in self.inputs.items()
        ]

    def named_leaves(self) -> list[tuple[Keys, str, Any]]:
        """Return the first example's tensors and numbers, each with its keys and its name as an input or a constant."""
        return [
            (keys, self.inputs.get(keys, "_".join(map(str, keys))), value)
            for keys, (_, value) in self._leaves[0].items()
            if isinstance(value, (torch.Tensor, *pytree.NUMBERS))
        ]

    @property
    def parameter_names(self) -> list[str]:
        gathering = (inspect.Parameter.VAR_POSITIONAL, inspect.Parameter.VAR_KEYWORD)
        return [parameter.name for parameter in self._parameters or () if parameter.kind not in gathering]

    def _holds(self, is_wanted: Callable[[Any], object]) -> bool:
        return any(pytree.holds(value, is_wanted) for _, value in self._bound[0].values())

    def _constants(self) -> list[Constant]:
        """Return the numbers that are the same in every example, and the defaults. TorchScript makes inputs of both."""
        numbers = {keys: value for keys, (_, value) in self._leaves[0].items() if keys not in self.inputs}
        defaults = [parameter for parameter in self._parameters or () if parameter.name not in self._bound[0]]
        numbers.update({(parameter.name,): parameter.default for parameter in defaults})
        return [
            Constant("_".join(map(str, keys)), repr(value))
            for keys, value in numbers.items()
            if type(value) in pytree.NUMBERS
        ]

    def _direct(self, arguments: list[str]) -> bool:
        """Whether the model takes the graph inputs as they are. TorchScript makes inputs of defaults too."""
        if self._parameters is None or arguments != list(self.inputs.values()):
            return False
        given, rest = self._parameters[: len(arguments)], self._parameters[len(arguments) :]
        return all(parameter.kind in POSITIONAL for parameter in given) and all(
            parameter.default is None for parameter in rest
        )

    def _bind(self, example: Any) -> dict[str, tuple[str, Any]]:
        """For each parameter, the Python that reaches its value from `example`, and the value."""
        if isinstance(example, Mapping):
            return {name: (f"example[{name!r}]", value) for name, value in example.items()}
        names = [parameter.name for parameter in self._parameters or () if parameter.kind in POSITIONAL]
        if isinstance(example, torch.Tensor):
            return {names[0] if names else "input0": ("example", example)}
        names += [f"input{index}" for index in range(len(names), len(example))]
        return {name: (f"example[{index}]", value) for index, (name, value) in enumerate(zip(names, example))}

    def _check_alike(self) -> None:
        first = self._leaves[0]
        for name, (access, value) in self._bound[0].items():
            if pytree.holds(value, pytree.is_output_only):
                raise CannotCarryError(
                    f"the harness cannot carry the argument {name} ({access}), since an object of "
                    "torch.distributions can only be an output: pass its parameters as tensors"
                )
        for keys, (access, value) in first.items():
            if not (value is None or isinstance(value, (torch.Tensor, str, torch.dtype, *pytree.NUMBERS))):
                raise CannotCarryError(
                    f"the harness cannot carry the argument {keys[0]} ({access}), a {type(value).__name__}: "
                    "pass tensors, numbers, text and None, in tuples, lists, dicts, dataclasses or registered pytrees"
                )
        if self._holds(caches.counts_in_python) and "position_ids" not in self._bound[0]:
            raise CannotCarryError(
                "a cache with a sliding window counts its tokens in Python, where no graph can follow. "
                "Give position_ids in each example"
            )
        for number, other in enumerate(self._leaves[1:], 2):
            for keys in {**first, **other}:
                one, two = (_form(leaves[keys][1]) if keys in leaves else "absent" for leaves in (first, other))
                if one != two:
                    name = ".".join(map(str, keys))
                    raise WrongModelError(
                        f"{name} is {one} in example 1 and {two} in example {number}. One graph serves all "
                        "examples, so they may differ only in sizes and values: use two model functions"
                    )

    def _varies(self, keys: Keys) -> bool:
        return len({repr(leaves[keys][1]) for leaves in self._leaves}) > 1

    def _write(self, keys: Keys, value: Any) -> str:
        if keys in self.inputs:
            return self.inputs[keys].replace(".", "_")
        if isinstance(value, float):
            return repr(float(value)) if math.isfinite(value) else f"float('{value}')"
        return repr(value) if type(value).__module__ in ("builtins", "torch") else self._leaves[0][keys][0]


POSITIONAL = (inspect.Parameter.POSITIONAL_ONLY, inspect.Parameter.POSITIONAL_OR_KEYWORD)


def parameters_of(model: Any) -> list[inspect.Parameter] | None:
    """Return those of its call, or None if it does not tell."""
    forward = getattr(model, "forward", model)
    try:
        return list(inspect.signature(forward).parameters.values())
    except (TypeError, ValueError):  # it is scripted, a program, or built into torch
        declared = getattr(getattr(forward, "schema", None), "arguments", None)
        kind = inspect.Parameter.POSITIONAL_OR_KEYWORD
        return declared and [inspect.Parameter(argument.name, kind) for argument in declared if argument.name != "self"]


def _leaves(bound: dict[str, tuple[str, Any]]) -> dict[Keys, tuple[str, Any]]:
    trees = (pytree.keyed_leaves(value, access, (name,)) for name, (access, value) in bound.items())
    return {leaf.keys: (leaf.access, leaf.value) for tree in trees for leaf in tree}


def _names(inputs: list[Keys], taken: set[str]) -> dict[Keys, str]:
    names = {}
    for keys in inputs:
        name = re.sub(r"\W", "_", "_".join(map(str, keys)), flags=re.ASCII)
        name = name if name.isidentifier() else "input_" + name
        cached = caches.name_within(keys)
        name = f"past_key_values.{cached}" if cached else name
        while name.replace(".", "_") in taken or not _is_name(name.replace(".", "_")):
            name += "_"
        taken.add(name.replace(".", "_"))
        names[keys] = name
    return names


def output_names(outputs: Sequence[Sequence[Any]], taken: set[str]) -> list[str]:
    """An output is named by its keys where it has any that are text, and otherwise by its number."""
    names = []
    for number, keys in enumerate(outputs):
        plain = "output" if len(outputs) == 1 else f"output_{number}"
        name = ".".join(map(str, keys)) if any(isinstance(key, str) and key for key in keys) else plain
        name = f"present.{caches.name_within(keys)}" if caches.name_within(keys) else name
        while name in taken:
            name += "_out"
        taken.add(name)
        names.append(name)
    return names


def _is_carried(output: Sequence[Any], given: Keys, in_only_cache: bool) -> bool:
    """An output feeds the next call if it has an input's place in a cache, or that input's own keys."""
    cached = caches.name_within(output)
    if cached:
        return cached == caches.name_within(given)
    return tuple(output[1 - len(given) :]) == given[1:] if in_only_cache else tuple(output) == given


def _is_filled(cache: Any) -> bool:
    """Whether a cache or a layer has tensors of its own, other than a count."""
    own = [child.value for child in pytree.children(cache) or ()]
    leaves = [leaf for part in own if not pytree.holds(part, caches.is_cache) for leaf in pytree.nodes(part)]
    return any(isinstance(leaf, torch.Tensor) and leaf.dim() for leaf in leaves)


def _is_name(name: str) -> bool:
    return name.isidentifier() and not keyword.iskeyword(name)


def _kind(value: Any) -> str:
    return next((kind.__name__ for kind in pytree.NUMBERS if isinstance(value, kind)), "tensor")


def _form(value: Any) -> str:
    """What must be the same in every example."""
    if isinstance(value, torch.Tensor):
        return f"a {value.dim()}-d {value.dtype} tensor"
    return f"a Python {_kind(value)}" if isinstance(value, pytree.NUMBERS) else repr(value)
