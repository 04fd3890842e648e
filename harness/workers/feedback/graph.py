"""The job that runs a graph on its own state, in any runtime."""

from __future__ import annotations

from typing import Any, Sequence

from harness.facts import Failure, File
from harness.facts.feedback import Plan, Trace
from harness.facts.runs import RuntimeModule
from harness.workers import runtimes
from harness.workers.feedback.loop import Machine, traced
from harness.workers.onnx.running import flat
from harness.workers.process import failures


def run(
    module: RuntimeModule,
    graph: File,
    names: Sequence[str],
    places: Sequence[int | None] | None,
    plans: Sequence[Plan],
    is_reference: bool,
) -> Sequence[Trace]:
    """`names` are those of its inputs. `places` give each of the reference's outputs its place among the graph's."""
    machine = _Graph(module, graph.path, names, places)
    return [traced(machine, plan, is_reference) for plan in plans]


class _Graph(Machine):
    def __init__(
        self, module: RuntimeModule, path: str, names: Sequence[str], places: Sequence[int | None] | None
    ) -> None:
        self._module, self._path, self._names, self._places = module, path, names, places
        self._runtime = runtimes.imported(module.name)
        self._loaded: dict[object, Any] = {}

    def call(self, inputs: Sequence[Any]) -> Sequence[Any]:
        feeds = dict(zip(self._names, inputs))
        shapes = tuple(array.shape for array in inputs) if self._module.compiles else ()
        if shapes not in self._loaded:
            self._loaded = {shapes: self._runtime.load(self._path, feeds, **self._module.options)}
        outputs = list(flat(self._loaded[shapes](feeds)))
        return outputs if self._places is None else [None if at is None else outputs[at] for at in self._places]

    def failure(self, error: Exception) -> Failure:
        return runtimes.unwrapped(self._runtime, failures.observed_in_library(error))
