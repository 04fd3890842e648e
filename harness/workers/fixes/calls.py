"""The job that lists a model's torch calls, and what could stand in for each."""

from __future__ import annotations

import collections
import contextlib
import functools
import importlib
import itertools
from typing import Any, Callable, Iterator, Mapping, NamedTuple, Sequence

import torch

from harness.facts import CaseFunction, Feed
from harness.facts.workarounds import DECOMPOSITION, OTHER_AXES, RESTATED, TABLE, Equivalent, ModelCalls
from harness.workers.fixes.equivalents import EQUIVALENTS, FOR_DYNAMIC_SIZES
from harness.workers.fixes.equivalents.sizes import DynamicSizeError
from harness.workers.fixes.swapping import with_equivalents
from harness.workers.intercept import operators
from harness.workers.model import pytree
from harness.workers.model.subject import Subject

MOST_CHECKED = 64  # calls of one function, in each example


class _CallArguments(NamedTuple):
    arguments: Any
    keywords: Any


class Outermost(Mapping[str, Any]):
    """Stands in for a table of equivalents that never apply, and so knows which call is under way."""

    def __init__(self, heard: Callable[[str, _CallArguments], None] = lambda name, made: None) -> None:
        self.name, self._heard = "", heard

    def __getitem__(self, name: str) -> Callable[..., Any]:
        def decline(*arguments: Any, **keywords: Any) -> Any:
            self.name = ""
            self._heard(name, _CallArguments(arguments, keywords))
            self.name = name
            raise NotImplementedError

        return decline

    def __iter__(self) -> Iterator[str]:
        return iter(())

    def __len__(self) -> int:
        return 0


def can_swap(model: Any) -> bool:
    has_modes = hasattr(getattr(getattr(torch, "overrides", None), "TorchFunctionMode", None), "__enter__")
    return has_modes and not isinstance(model, torch.jit.ScriptModule)


def find(case: CaseFunction, examples: Sequence[Sequence[Feed]]) -> ModelCalls:
    subject, runs = Subject(case), []
    ran: dict[str, dict[str, None]] = collections.defaultdict(dict)
    writing: set[str] = set()
    if can_swap(subject.model):
        for example in examples:
            subject.renew()
            runs.append(_recorded(subject, example, ran, writing))
    found = []
    for name in dict.fromkeys(itertools.chain(*runs)):
        made = [run.get(name, []) for run in runs]
        listed = [table[name] for table in (EQUIVALENTS, FOR_DYNAMIC_SIZES) if name in table]
        function = next((function for function in listed if _applies(function, made)), None)
        if function:
            found.append(Equivalent(name, TABLE, _expression_of(function)))
        # It may be no operator that torch dispatches, as `size` is not, or torch may be from before 2.1.
        with contextlib.suppress(RuntimeError, AttributeError, TypeError):
            found += _of_torch(name, next(itertools.chain(*made)))
    return ModelCalls(found, {name: list(ran[name]) for name in dict.fromkeys(itertools.chain(*runs))}, bool(writing))


def _recorded(
    subject: Subject, example: Sequence[Feed], ran: dict[str, dict[str, None]], writing: set[str]
) -> dict[str, list[_CallArguments]]:
    """Note in `ran` the operators of each call, and in `writing` those that work in place."""
    calls: dict[str, list[_CallArguments]] = collections.defaultdict(list)

    def heard(name: str, made: _CallArguments) -> None:
        if len(calls[name]) < (MOST_CHECKED if name in EQUIVALENTS else 1):
            calls[name].append(made)

    def note(call: operators.TorchCall) -> Any:
        ran[outermost.name][call.name] = None
        if call.in_place:
            writing.add(call.name)
        return call.make()

    outermost = Outermost(heard)
    with torch.no_grad(), operators.intercepted(note):
        subject.examples.call(with_equivalents(subject.model, outermost), subject.examples.read(example))
    return calls


def _applies(equivalent: Callable[..., Any], runs: Sequence[Sequence[_CallArguments]]) -> bool:
    """It must take some of the calls, and must not build in a size that differs between the examples."""
    taken = False
    for same_call in zip(*(run for run in runs if run)):
        shapes = zip(*([tensor.shape for tensor in _tensors(made)] for made in same_call))
        arguments, keywords = copied = pytree.copied(same_call[0])
        for tensor, its_shapes in zip(_tensors(copied), shapes):
            tensor.dynamic_axes = [axis for axis, sizes in enumerate(zip(*its_shapes)) if len(set(sizes)) > 1]
        try:
            equivalent(*arguments, **keywords)
        except (NotImplementedError, TypeError) as error:
            if isinstance(error, DynamicSizeError):
                return False
        except (RuntimeError, IndexError, ValueError, AttributeError):
            return False
        else:
            taken = True
    return taken


def _expression_of(function: Any) -> str:
    if not isinstance(function, functools.partial):
        return str(function.__name__)
    arguments = [*map(repr, function.args), *(f"{name}={value!r}" for name, value in function.keywords.items())]
    return f"functools.partial({', '.join([function.func.__name__, *arguments])})"


def _of_torch(name: str, made: _CallArguments) -> Iterator[Equivalent]:
    """Yield the call with other axes, torch's own decompositions of it, and the call with its result restated."""
    overload = torch._C._jit_resolve_packet(f"aten::{name}", *made.arguments, **made.keywords)
    spelt, operator = f"torch.ops.aten.{name}.{overload}", getattr(getattr(torch.ops.aten, name), overload)
    given = {**dict(zip((argument.name for argument in operator._schema.arguments), made.arguments)), **made.keywords}
    axes = [axis for key, value in given.items() if "dim" in key for _, axis in pytree.leaves(value, "")]
    if any(isinstance(axis, int) and axis < 0 for axis in axes):
        yield Equivalent(name, OTHER_AXES, f"functools.partial(from_the_front, {spelt})")
    if operator in importlib.import_module("torch._decomp").decomposition_table:
        yield Equivalent(name, DECOMPOSITION, f"functools.partial(decomposed, {spelt})")
    if torch._C._dispatch_has_kernel_for_dispatch_key(operator.name(), "CompositeImplicitAutograd"):
        yield Equivalent(name, DECOMPOSITION, f"{spelt}.decompose")
    if [str(result.type) for result in operator._schema.returns] == ["Tensor"]:
        yield Equivalent(name, RESTATED, f"functools.partial(restated, {spelt})")


def _tensors(made: _CallArguments) -> list[Any]:
    return [leaf for _, leaf in pytree.leaves(tuple(made), "") if isinstance(leaf, torch.Tensor)]
