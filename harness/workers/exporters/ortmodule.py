"""ORTModule, a host: it exports a model for itself, and runs forward and backward in ONNX Runtime."""

from __future__ import annotations

import copy
import glob
import os
import tempfile
from typing import Any, Sequence

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ["ORTMODULE_FALLBACK_POLICY"] = "FALLBACK_DISABLE"  # or a failure would quietly run eager, and pass

import torch
from onnxruntime.training.ortmodule import DebugOptions, ORTModule

from harness.facts import CaseFunction, Feed
from harness.facts.exports import ExportAttempt
from harness.facts.runs import Run, Runs
from harness.workers.exporters import exporting
from harness.workers.model import functions, gradients, pytree
from harness.workers.model.examples import Examples
from harness.workers.process import failures, jobs, processes, tensors
from harness.workers.runtimes._ort_errors import lacks


def warm(call: str) -> None:
    """The canary runs in a copy of the process, since a session's threads would not survive a fork."""

    def train() -> None:
        model = torch.nn.Linear(2, 2)
        _wrap(call, model)[0](torch.ones(2, 2)).sum().backward()
        if model.bias.grad.tolist() != [2, 2]:
            raise RuntimeError(f"a linear layer's bias got the gradient {model.bias.grad.tolist()}")

    torch.set_num_threads(1)
    if processes.CAN_FORK:
        jobs.value_of(jobs.isolated(train))
    else:
        train()


def export(case: CaseFunction, call: str) -> ExportAttempt:
    """Leave the graph that the session really runs, gradients and optimisations included, or else torch's."""
    model, examples = _build(case)
    jobs.enter_stage("export")
    failure, folder = None, jobs.folder()
    with exporting.exporter_warnings() as warned:
        try:
            wrapped, folder = _wrap(call, model)
            examples.call(wrapped, gradients.tracked(examples.values(0))[1])
        except Exception as error:
            failure = failures.observed_in_library(error)
    path = _saved(folder, "execution_model") or _saved(folder, "torch_exported")
    if path:
        os.replace(path, os.path.join(jobs.folder(), exporting.GRAPH))
        failure = None  # any came after torch's export, so it is the runtime's, and the run will meet it
    return ExportAttempt(failure, warned)


def run(case: CaseFunction, call: str, inputs: Sequence[Sequence[Feed]]) -> Runs:
    """As running.run. The outputs of an example are followed by its gradients."""
    model, examples = _build(case)
    jobs.enter_stage("load")
    untouched = copy.deepcopy(model.state_dict())
    runs: list[Run] = []
    wrapped, folder = _wrap(call, model)
    for example in inputs:
        model.load_state_dict(untouched)
        leaves, values = gradients.tracked(examples.read(example))
        try:
            jobs.enter_stage("run", "forward")
            outputs = [leaf.value for leaf in pytree.output_leaves(examples.call(wrapped, values))]
            jobs.enter_stage("run", "backward")
            outputs += gradients.of(outputs, model, dict(zip(examples.inputs.values(), leaves))).values()
        except Exception as error:
            loaded = bool(_saved(folder, "execution_model"))
            runs.append(Run(failure=failures.observed_in_library(error), loaded=loaded, lacks=lacks(str(error))))
        else:
            runs.append(Run([tensors.write_torch(value) for value in outputs]))
    return Runs(runs)


def _build(case: CaseFunction) -> tuple[Any, Examples]:
    jobs.enter_stage("eager")
    model, examples = functions.build(case)
    gradients.train_without_dropout(model)
    return model, Examples(model, examples)


def _wrap(call: str, model: Any) -> tuple[Any, str]:
    """The wrapped model, and the folder in which it saves its graphs."""
    folder = os.environ["ORTMODULE_SAVE_ONNX_PATH"] = tempfile.mkdtemp(dir=jobs.folder())
    names = {"torch": torch, "ORTModule": ORTModule, "debug_options": DebugOptions(save_onnx=True, onnx_prefix="model")}
    names["model"] = model
    exec(compile(call, failures.EXPORT_CALL, "exec"), names)
    return names["model"], folder


def _saved(folder: str, graph: str) -> str | None:
    return next(iter(glob.glob(os.path.join(glob.escape(folder), f"*_{graph}_training.onnx"))), None)
