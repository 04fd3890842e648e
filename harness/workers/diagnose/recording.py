"""The job that writes down one eager run as a list of steps, with the tensors that went into each."""

from __future__ import annotations

import contextlib
import functools
from typing import Any, Callable, Iterator, Sequence

import torch

from harness.facts import CaseFunction, Feed, SavedTensor
from harness.facts.explain import RecordedStep, RecordedValue, Recording, Site
from harness.workers.diagnose.call_source import CallWriter, NoSourceError, constant
from harness.workers.diagnose.sites import SiteFinder
from harness.workers.intercept import outermost
from harness.workers.intercept.operators import TorchCall
from harness.workers.model import functions, pytree
from harness.workers.model.examples import Examples
from harness.workers.process import tensors
from harness.workers.process.failures import CannotCarryError

MOST_NUMBERS = 16  # of one step's result, that later steps may be found to use


def record(case: CaseFunction, example: Sequence[Feed], modules: bool) -> Recording:
    """Run the model on one example, and return its steps and the names of its outputs.

    A step is an outermost torch call. With `modules`, it is the call of a submodule at any depth.
    """
    sites = SiteFinder(case)
    examples = Examples(sites.model, sites.examples)
    values = examples.read(example)
    inputs = [value for value in values if isinstance(value, torch.Tensor)]
    recorder = _Recorder(sites, inputs)
    weights = [*sites.model.parameters(), *sites.model.buffers()]
    functions.seed(functions.SEED)
    with recorder.of_modules() if modules else outermost.intercepted(recorder.call, inputs + weights):
        output = examples.call(sites.model, values)
    return Recording(recorder.steps, [recorder.name(tensor) for _, tensor in _tensors(output)])


class _Recorder:
    """Collects the steps of one run, and names each tensor that they touch."""

    def __init__(self, sites: SiteFinder, inputs: list[Any]) -> None:
        self.steps: list[RecordedStep] = []
        self._sites, self._writer = sites, CallWriter(self.name)
        self._names: dict[int, tuple[str, Any]] = {}  # holding each tensor keeps its id its own
        self._saved: dict[tuple[str, int], SavedTensor] = {}
        self._from_inputs = set(map(self._memory, inputs))

    def name(self, tensor: Any) -> str:
        return self._names.setdefault(id(tensor), (f"${len(self._names)}", tensor))[0]

    def call(self, made: TorchCall) -> Any:
        function, arguments, keywords = made.function, made.arguments, made.keywords
        write_source = functools.partial(self._writer.call, function, arguments, keywords)
        return self._step(
            self._writer.function(function), write_source, self._sites.here(), function, arguments, keywords
        )

    @contextlib.contextmanager
    def of_modules(self) -> Iterator[None]:
        def called(name: str, forward: Any) -> Any:
            def step(*arguments: Any, **keywords: Any) -> Any:
                title, site = type(self._sites.modules[name]).__name__, self._sites.entering(name)
                write_source = lambda: ["$module", *self._writer.arguments(arguments, keywords)]  # noqa: E731
                return self._step(title, write_source, site, forward, arguments, keywords)

            return step

        for name, module in self._sites.modules.items():
            if name:
                vars(module)["forward"] = called(name, module.forward)
        yield

    def _step(
        self,
        title: str,
        write_source: Callable[[], list[str]],
        site: Site,
        function: Any,
        arguments: Any,
        keywords: Any,
    ) -> Any:
        given = {self.name(tensor): tensor for _, tensor in _tensors((arguments, keywords))}
        versions = {name: _version(tensor) for name, tensor in given.items()}
        try:
            parts, reads = write_source(), [self._read(name, tensor) for name, tensor in given.items()]
        except (NoSourceError, CannotCarryError):
            parts, reads = [], [RecordedValue(name, self._memory(tensor)) for name, tensor in given.items()]
        result = function(*arguments, **keywords)
        changed = [tensor for name, tensor in given.items() if _version(tensor) != versions[name]]
        made = [(access, tensor) for access, tensor in _tensors(result) if self.name(tensor) not in given]
        if self._from_inputs.intersection(map(self._memory, given.values())):
            self._from_inputs.update(map(self._memory, [*changed, *(tensor for _, tensor in made)]))
        numbers = {} if made or changed else _numbers(result)
        if made or changed or numbers or title == ".numpy":
            self.steps.append(
                RecordedStep(
                    title=title,
                    parts=parts,
                    site=site,
                    reads=reads,
                    makes=[RecordedValue(self.name(t), self._memory(t), access=at) for at, t in made],
                    changes=[RecordedValue(self.name(tensor), self._memory(tensor)) for tensor in changed],
                    numbers=numbers,
                )
            )
        return result

    def _read(self, name: str, tensor: Any) -> RecordedValue:
        key, memory = (name, _version(tensor)), self._memory(tensor)
        if key not in self._saved:
            self._saved[key] = tensors.write_torch(tensor)
        return RecordedValue(name, memory, tensor=self._saved[key], from_inputs=memory in self._from_inputs)

    def _memory(self, tensor: Any) -> str:
        """Return a name for the tensor's memory, which it shares with its views."""
        return self.name(tensor if tensor._base is None else tensor._base)


def _tensors(nest: Any) -> list[tuple[str, Any]]:
    return [(access, leaf) for access, leaf in pytree.leaves(nest, "") if isinstance(leaf, torch.Tensor)]


def _numbers(result: Any) -> dict[str, str]:
    found = [(access, leaf) for access, leaf in pytree.leaves(result, "") if isinstance(leaf, pytree.NUMBERS)]
    return {access: constant(leaf) for access, leaf in found[:MOST_NUMBERS]}


def _version(tensor: Any) -> int:
    """Return a number that rises with each change in place, also one made through a view."""
    return 0 if tensor.is_inference() else int(tensor._version)
