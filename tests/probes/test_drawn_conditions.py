"""A condition of any form that the tracer freezes is caught, or else is named. None passes in silence."""

import random

import pytest

HEAD = """
import bisect, math, operator
import torch
from torch import nn


class Net(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, x):
        return self.function(x)


def check_size(n, limit):
    return n > limit


def validated(n):
    return int(n)
"""
SIZES = ["x.shape[1]", "x.size(-1)", "int(x.shape[1])", "len(x[0])", "x.numel() // x.shape[0]", "validated(x.size(1))"]
# Each is false for the examples, and true for some length of at least {c}.
CONDITIONS = [
    "{n} > {c}",
    "{c} <= {n}",
    "{n} == {c}",
    "not {n} < {c}",
    "operator.ge({n}, {c})",
    "check_size({n}, {c})",
    "{n} in ({c}, 2 * {c})",
    "{n} in {{{c}, 1 << 40}}",
    "{{{c}: True}}.get({n}, False)",
    "{n} // {c}",
    "{n} % {c} == {c} - 1",
    "max({n}, {c}) != {c}",
    "math.ceil({n} / {c}) > 1",
    "bisect.bisect([{c}], {n})",
    "len(range(0, {n}, {c})) > 1",
    "any({n} > limit for limit in [{c}])",
    "[0, 1][min({n} // {c}, 1)]",
]
USES = [
    "if {condition}:\n        x = -x",
    "x = x * (3 if {condition} else 1)",
    "if x.shape[0] > 1:\n        if {condition}:\n            x = x + 1",
    "if x.shape[0] > 4 and ({condition}):\n        x = x + 1",
    "for _ in range(2):\n        if {condition}:\n            x = x + 1",
    "while {condition}:\n        x = x + 1\n        break",
    "x = (lambda: x + 1 if {condition} else x)()",
]
LIMITS = [90, 777, 5000, 30011, 10**9]


def program(number, condition, draw):
    """Return its source, and whether an input that shows the fault is small enough to try."""
    limit = draw.choice(LIMITS)
    use = draw.choice(USES).format(condition=condition.format(n=f"({draw.choice(SIZES)})", c=limit))
    source = f"def f{number}(x):\n    {use}\n    return x.sum(1)\n\n\n"
    source += f"def model{number}():\n    return Net(f{number}), torch.randn(2, 16), torch.randn(3, 40)\n"
    return source, limit < 10**9


@pytest.mark.slow
@pytest.mark.parametrize(("torch", "seed"), [("1.12", 1), ("latest", 2)])
def test_none_passes_in_silence(project, torch, seed):
    draw = random.Random(seed)
    programs = [program(number, condition, draw) for number, condition in enumerate(CONDITIONS)]
    path = project.write("drawn.py", "\n\n".join([HEAD, *(source for source, _ in programs)]))
    flags = ("--torch", torch, "--exporter", "torchscript", "--runtime", "ort", "--no-workarounds")
    done = project.harness("check", path, *flags)
    missed = {}
    for number, (source, is_within_reach) in enumerate(programs):
        cell = done.cell(case=f"model{number}")
        is_named = cell["status"] == "pass" and cell.get("assumptions") and not is_within_reach
        if not (cell["status"] == "mismatch" or is_named):
            missed[source.partition("\n\n")[0]] = cell["status"], cell["detail"], len(cell.get("assumptions", ()))
    assert missed == {}
