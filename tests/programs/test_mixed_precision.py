"""In a program whose files have several precisions, each is held to its own."""

import shutil

import pytest

from harness.facts.programs import Piece, ProgramCall, ProgramRun, Sketch
from harness.programs.calls import Where, agreement, tolerance_of

SCRIPT = """
    import torch
    from torch import nn

    class Smoother(nn.Module):
        def __init__(self):
            super().__init__()
            self.gain = nn.Parameter(torch.ones(16))
            self.register_buffer("level", torch.zeros(16))

        def forward(self, x):
            self.level = 0.5 * self.level + x.mean(0)
            return self.gain * (x + self.level)

    front, smoother = nn.Linear(8, 16).eval(), Smoother().eval()
    with torch.no_grad():
        for _ in range(3):
            smoother(front(torch.randn(4, 8)) - 0.125)
"""
EDIT = """
import sys, numpy as np, onnx
from onnx import helper, numpy_helper
model = onnx.load(sys.argv[1])
for weight in model.graph.initializer:
    name, values = weight.name, numpy_helper.to_array(weight)
    if sys.argv[2] == "halve":
        weight.CopyFrom(numpy_helper.from_array(values.astype(np.float16), name + "16"))
        model.graph.node.insert(0, helper.make_node("Cast", [name + "16"], [name], to=1))
    elif name.endswith("gain"):
        weight.CopyFrom(numpy_helper.from_array(values * np.float32(1.01), name))
onnx.save(model, sys.argv[1])
"""


def test_a_float16_file_neither_hides_a_fault_of_its_sibling_nor_lays_one_to_it(project, python_of):
    project.write("infer.py", SCRIPT)
    done = project.harness("export", "--script", "infer.py", "--out", "files", "--torch", "1.12", "--probes=0", "-j1")
    assert done.code == 0, done.out + done.err
    python_of("onnx", "-c", EDIT, project.folder / "files/front.onnx", "halve")
    shutil.copytree(project.folder / "files", project.folder / "wrong")
    python_of("onnx", "-c", EDIT, project.folder / "wrong/smoother.onnx", "spoil")

    right = project.harness("compare", "infer.py", "files", "--torch", "1.12", "-j1")
    assert right.code == 0, right.out + right.err
    wrong = project.harness("compare", "infer.py", "wrong", "--torch", "1.12", "-j1")
    cell = wrong.cell(case="the whole program")
    assert (wrong.code, cell["status"]) == (1, "mismatch")
    assert cell["detail"].startswith("smoother.onnx answers call 2")


def run(half_error, own_error):
    """A float16 module feeds a float32 one."""
    pieces = [Piece(name, name, "", "", ["x"], ["y"], 1) for name in ("half", "full")]

    def sketch(dtype, error):
        return Sketch(dtype, (4,), "", 1.0, [1 - error])

    first = ProgramCall(0, [sketch("float16", 0)], [sketch("float16", half_error)], "")
    second = ProgramCall(1, [sketch("float32", half_error)], [sketch("float32", half_error + own_error)], "")
    return ProgramRun(pieces, [first, second])


@pytest.mark.parametrize(
    ("half_error", "own_error", "parts"), [(0, 0.01, True), (0.0005, 0.01, True), (0.004, 0, False), (0, 0.001, False)]
)
def test_a_float32_call_is_only_excused_what_it_inherits_from_a_float16_module(half_error, own_error, parts):
    reference = run(0, 0)
    half, full = (tolerance_of(reference, name) for name in ("half", "full"))
    parting = agreement(reference, run(half_error, own_error), full, looser={"half": half}).parting
    assert (parting and (parting.call, parting.where)) == ((1, Where.OUTPUT) if parts else None)
