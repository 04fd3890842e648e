"""A script for an exporter's tracker: a torch model, the export call, and a comparison with eager."""

import re
import textwrap

from harness.diagnose.repro import literals
from harness.diagnose.repro.script import EXPORT, MAIN, Script, comparison, runner
from harness.engine.trial import Trial
from harness.facts import Input
from harness.facts.graphs import GraphInput
from harness.graphs import feeding
from harness.judge.finding import Finding
from harness.models.export_options import ExportOptions
from harness.results.vocabulary import Stage

_IMPORTS = ("import os", "import random", "import tempfile", "import numpy as np", "import torch")
_BUILD = """\
def build():
    random.seed(0)
    np.random.seed(0)
    torch.manual_seed(0)
    model, *examples = {function}()
    return model.eval(), examples
"""
_ARRAY = """\
def as_array(tensor):
    tensor = torch.view_as_real(tensor.resolve_conj()) if tensor.is_complex() else tensor
    return tensor.detach().numpy().copy()
"""


def export_script(
    trial: Trial, options: ExportOptions, runtime: str, finding: Finding, source: str, function: str
) -> Script:
    """The script of one of a trial's cells. `source` defines its model function, named `function`."""
    exported = trial.exported(options)
    export = f"def {EXPORT}(model, example):\n{textwrap.indent(exported.call, '    ')}\n"
    parts = [_BUILD.format(function=function), export]
    steps = ["model, examples = build()", f"{EXPORT}(model, examples[0])"]
    runs = finding.stage is not Stage.EXPORT
    if runs:
        dtypes = [output.dtype for output in trial.reference.eager.examples[0].outputs]
        parts += filter(None, [trial.reference.layout.helpers.strip()])
        parts += [runner(runtime), _ARRAY, comparison(dtypes, trial.tolerance, finding.difference)]
        steps += ["", *_checking(trial, options, finding.example)]
    parts += ["def reproduce():\n" + textwrap.indent("\n".join(steps), "    ") + "\n", MAIN]
    driver = "\n\n".join(parts)
    return Script(
        body=_joined(source, driver),
        finding=finding,
        exporter=options.exporter,
        runtime=runtime if runs else None,
        expected="what the model gives in PyTorch" if runs else "a graph",
    )


def _checking(trial: Trial, options: ExportOptions, index: int) -> list[str]:
    """The lines that run one example in the runtime and in eager."""
    examples, graph = trial.examples, trial.exported(options).graph
    assert graph is not None
    layout, scaled = trial.reference.layout, examples.calls[index].derived
    lines = ["model, examples = build()", f"example = examples[{0 if scaled else index}]"]
    for given, feed in zip(layout.inputs, examples.feeds[index], strict=True):
        literal = literals.of_torch([feed])[0] + ("" if given.kind == "tensor" else ".item()") if scaled else None
        lines.append(f"{given.variable} = {literal or given.access}")
    # An input that the exporter dropped is offered too, since a fix may bring it back.
    wanted = dict(zip(feeding.positions(graph.facts, layout.inputs) or (), graph.facts.inputs, strict=False))
    feeds = ", ".join(_feed(given, wanted.get(at)) for at, given in enumerate(layout.inputs))
    return [
        *lines,
        f"actual = run_graph({{{feeds}}})",
        f"out = model({', '.join(layout.arguments)})",
        f"compare([{', '.join(f'as_array({access})' for access in layout.outputs)}], actual)",
    ]


def _feed(given: Input, wanted: GraphInput | None) -> str:
    number = f"np.array({given.variable}, {wanted and wanted.dtype!r})"
    return f"{(wanted or given).name!r}: {f'as_array({given.variable})' if given.kind == 'tensor' else number}"


def _joined(source: str, driver: str) -> str:
    """The model's source comes whole, after any imports from __future__, which must stay first."""
    future = re.compile(r"^from __future__ import .*\n", re.MULTILINE)
    own = literals.preamble(driver).strip() if "unpack(" in driver else ""
    imports = "".join(f"{line}\n" for line in _IMPORTS if f"{line}\n" not in source.splitlines(keepends=True))
    head = "".join(future.findall(source)) + imports
    return "\n\n\n".join(filter(None, (head + future.sub("", source).strip(), own, driver)))
