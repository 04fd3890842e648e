"""A script for a runtime's tracker: a few ONNX nodes, their inputs and the right answer. It needs no torch."""

from msgspec import Struct

from harness.diagnose.repro import literals
from harness.diagnose.repro.script import MAIN, Script, comparison, runner
from harness.environments.matrix import matrix
from harness.facts import Feed
from harness.judge.finding import Finding
from harness.judge.tolerance import AUTOMATIC


class GraphRepro(Struct, frozen=True):
    source: str  # sets `model`, without its weights
    weights: dict[str, Feed]
    feeds: dict[str, Feed]
    expected: list[Feed]
    witness: str  # the runtime that gave `expected`
    finding: Finding


def graph_script(repro: GraphRepro, runtime: str) -> Script:
    witness = f"what {matrix().runtime_named(repro.witness).title} gives"
    if repro.witness == "ort-noopt":
        witness += " with its optimizer off"
    data = "".join(
        f"{name} = {{\n" + "".join(f'    "{key}": {literals.of_numpy(feed)},\n' for key, feed in feeds.items()) + "}\n"
        for name, feeds in (("weights", repro.weights), ("feeds", repro.feeds))
    )
    data += (
        f"expected = [  # {witness}\n" + "".join(f"    {literals.of_numpy(feed)},\n" for feed in repro.expected) + "]\n"
    )
    imports = ["import numpy as np", "import onnx", "from onnx import helper, numpy_helper"]
    head = "import os\nimport tempfile\n"
    if "base64." in repro.source and "unpack(" not in data:
        head = f"import base64\n{head}"
    body = f"""\
{head}{literals.preamble(data, *imports)}{repro.source}{data}

{runner(runtime)}

{comparison([feed.dtype for feed in repro.expected], AUTOMATIC)}

def reproduce():
    model.graph.initializer.extend(numpy_helper.from_array(array, name) for name, array in weights.items())
    onnx.save(model, "model.onnx")
    compare(expected, run_graph(feeds))


{MAIN}"""
    return Script(body=body, finding=repro.finding, exporter=None, runtime=runtime, expected=witness)
