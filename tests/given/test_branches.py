"""Which branch of a merged decoder an input takes."""

import numpy as np
import pytest

from harness.facts import Input
from harness.facts.flow import Branch, Switch
from harness.facts.graphs import Graph, GraphInput
from harness.graphs import feeding
from harness.graphs.file import GraphFile, Supplied, Wiring

NAMES = ("states", "past", "encoder_past")
SWITCH = Switch("use_cache", Branch(NAMES[1:], ()), Branch(NAMES[:1], ()))
INPUTS = [*(GraphInput(name, "float32", (None,)) for name in NAMES), GraphInput("use_cache", "bool", (1,))]


@pytest.mark.parametrize(
    ("places", "has_own_model", "branches"),
    [
        ((0, 1, 2), False, [True, False]),
        ((0, 1, 2), True, [True, True]),
        ((0, Supplied.STAND_IN, Supplied.STAND_IN), True, [False, False]),
    ],
)
def test_an_empty_cache_never_leaves_the_branch_of_its_own_model(tmp_path, places, has_own_model, branches):
    wiring = Wiring(inputs=[*places, Supplied.SWITCH], outputs=None, switch=SWITCH, other_branch_judged=has_own_model)
    graph = GraphFile(tmp_path, Graph(18, INPUTS, {}, (), (), (), ""), {}, wiring)
    examples = [[feeding.saved(np.ones(size, "float32"), tmp_path) for size in (4, past, 4)] for past in (2, 0)]
    bound = feeding.bind(graph, [Input(name, "", "tensor") for name in NAMES], examples, tmp_path)
    assert bound.branches == branches
