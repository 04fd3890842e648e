"""Exporting a model that keeps state between calls, with that state as inputs and outputs."""

import dataclasses
import re
import tempfile
from collections.abc import Collection, Sequence
from pathlib import Path

from msgspec.structs import replace

from harness.engine.trial import Trial
from harness.facts import Carried, Layout
from harness.fixes.fix import Failing, Fix, Obstacle, Proven, Solution
from harness.models.catalogue import Case, FunctionFile
from harness.references.eager import EagerReference
from harness.results.records import Cell
from harness.results.wording import listed
from harness.results.workaround import Remedy
from harness.runner.calls import call, workers
from harness.sources.exporter import ExporterSource

_WRAPPER = '''\
class WithState(torch.nn.Module):
    """Takes the model's state as inputs, and returns the next state. Feed that to the next call."""

    def __init__(self, model):
        super().__init__()
        self.model = model

    def forward(self, {inputs}):
        {before} = {places}
        {places} = {taken}
        try:
            return {{"output": self.model({arguments}), "{state}": {returned}}}
        finally:
            {places} = {before}


state = {initial}
model, example = WithState(model).eval(), {example}
'''
_CASE = """\
import torch

from harness.facts import CaseFunction, ModelFile
from harness.workers.model.functions import build


def with_state():
    unchanged, examples = build({case!r})
    scopes = [{{"torch": torch, "model": unchanged, "example": example}} for example in examples]
    for scope in scopes:
        exec({prelude!r}, scope)
    return (scopes[0]["model"], *(scope["example"] for scope in scopes))
"""


class ThreadedState:
    def applies(self, failing: Failing, helped: Collection[Fix]) -> bool:
        return failing.obstacle is Obstacle.STATE

    def solve(self, failing: Failing) -> Sequence[Solution]:
        attributes = failing.finding.attributes
        if (prelude := _prelude_of(failing.trial, attributes)) is None:
            return []
        if (trial := failing.once(prelude, lambda: _threaded_trial(failing.trial, prelude))) is None:
            return []
        cells = [trial.cell(failing.plain, runtime, in_full=False) for runtime in failing.runtimes]
        if not all(cell.works and _was_stepped(cell) for cell in cells):
            return []
        cells = [replace(cell, call=prelude + cell.call) for cell in cells]
        summary = f"export {listed(attributes)} as inputs and outputs, and feed each call the last one's state"
        return [Solution.of(Remedy.STATE, Proven(trial, failing.plain, cells, summary, attributes))]


class _WrappedSource(ExporterSource):
    """Exports of the wrapped model. What is known of the unchanged one's inputs holds for it too."""

    def __init__(self, model: Trial, unchanged: EagerReference) -> None:
        super().__init__(model, not model.session.settings.bulk)
        self._unchanged = unchanged

    def reference(self) -> EagerReference:
        """The unchanged model's outputs keep their places."""
        usual, own = super().reference(), self._unchanged.layout
        places = {given.name: at for at, given in enumerate(usual.inputs)}
        named = [(pair.output, own.inputs[pair.input].variable) for pair in own.carried]
        return usual.carrying([Carried(output, places[name]) for output, name in named if name in places])

    def owner_of_inputs(self, reference: EagerReference) -> EagerReference:
        return self._unchanged


def _was_stepped(cell: Cell) -> bool:
    return any(run and run.steps > 1 for run in (cell.probes, cell.drift))


def _free_name(name: str, layout: Layout) -> str:
    """Return a name for the wrapper's own use that none of the model's inputs has."""
    while any(given.variable == name or given.variable.startswith(f"{name}_") for given in layout.inputs):
        name = f"kept_{name}"
    return name


def _prelude_of(trial: Trial, attributes: Sequence[str]) -> str | None:
    """Return the source that wraps the model, or None if some of its state lies outside it."""
    if not all(name.startswith("self.") for name in attributes):
        return None
    layout = trial.reference.layout
    state = _free_name("state", layout)
    paths = {name[5:].replace(".", "_"): re.sub(r"\.(\d+)", r"[\1]", name[4:]) for name in attributes}

    def table(values: dict[str, str]) -> str:
        return "{" + ", ".join(f'"{name}": {value}' for name, value in values.items()) + "}"

    return layout.helpers + _WRAPPER.format(
        inputs=", ".join([*(given.variable for given in layout.inputs), state]),
        state=state,
        before=_free_name("before", layout),
        places=", ".join(f"self.model{path}" for path in paths.values()),
        taken=", ".join(f'{state}["{name}"].clone()' for name in paths),
        arguments=", ".join(layout.arguments),
        returned=table({name: f"self.model{path}" for name, path in paths.items()}),
        initial=table({name: f"torch.as_tensor(model{path})" for name, path in paths.items()}),
        example=table({**{given.variable: given.access for given in layout.inputs}, state: "state"}),
    )


def _threaded_trial(parent: Trial, prelude: str) -> Trial | None:
    """Return a trial of the wrapped model, if in eager it answers a series of calls just as the unchanged one does."""
    path = Path(tempfile.mkdtemp(dir=parent.scratch)) / "with_state.py"
    path.write_text(_CASE.format(case=parent.function, prelude=prelude), encoding="utf-8")
    function = dataclasses.replace(parent.case.listed, function="with_state", variant=0)
    case = Case(FunctionFile(path=path, file=parent.case.source.file), function, role=parent.case.role)
    state = _free_name("state", parent.reference.layout)
    if not parent.job(call(workers.fixes.threading_state.agrees, parent.function, case.for_worker, state)).value:
        return None
    trial = Trial(parent.session, parent.release, case)
    trial.source = _WrappedSource(trial, parent.reference)
    return trial
