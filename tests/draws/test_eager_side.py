"""Eager must draw the same shared noise while another interceptor adds rounding noise, at either depth."""

import pytest

SCRIPT = """
import sys
sys.path.insert(0, sys.argv[1])
import torch
from harness.facts.draws import SharedNoise
from harness.workers.draws.in_eager import drawing
from harness.workers.intercept import operators
from harness.workers.noise.rounding import Rounding

def model(x):
    drawn = [torch.randn_like(x), torch.normal(x, 2.0), torch.empty(50).uniform_(-1, 3), torch.randint(9, (50,))]
    drawn += [torch.empty(50).exponential_(2), torch.bernoulli(x), torch.multinomial(x, 50, True), torch.rand(50)]
    return torch.stack([one.float() for one in drawn]).sin()

x = torch.rand(50)
with drawing(SharedNoise()):
    plain = model(x)
for depth in (operators.intercepted, operators.by_replacing_functions):
    with depth(Rounding(0)), drawing(SharedNoise()) as draws:
        noisy = model(x)
    print(len(draws), 0 < float((noisy - plain).abs().max()) < 1e-3)
"""


@pytest.mark.parametrize("torch", ["1.12", "latest"])
def test_rounding_noise_leaves_the_draws_as_they_are(python_of, pytestconfig, torch):
    assert python_of(torch, "-c", SCRIPT, pytestconfig.rootpath) == "8 True\n8 True\n"
