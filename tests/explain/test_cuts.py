"""Cutting a graph that has external weights, a sequence, a subgraph and a function."""

import json
import os
import subprocess
from pathlib import Path

import pytest

from harness.environments.build import ensure
from harness.environments.specs import named_spec


@pytest.fixture(scope="module")
def cuts(tmp_path_factory, pytestconfig):
    onnx = ensure(named_spec("onnx")[0])
    command = [onnx.python, "-X", f"pycache_prefix={onnx.bytecode}", Path(__file__).with_name("cut_graphs.py")]
    variables = {**os.environ, "PYTHONPATH": str(pytestconfig.rootpath)}
    return json.loads(subprocess.check_output(command, cwd=tmp_path_factory.mktemp("cuts"), env=variables))


def test_every_tensor_is_exposed_and_no_sequence(cuts):
    assert cuts["exposed"] == ["secret_product", "again", "one", "second", "yes", "chosen", "y"]


def test_two_pieces_can_read_one_external_weight(cuts):
    assert (cuts["weight"]["outputs"], cuts["weight"]["multiples"]) == ([["secret_product"], ["again"]], [2, 4])
    assert cuts["weight"]["functions"] == 0


def test_a_sequence_brings_the_node_that_makes_it(cuts):
    assert (cuts["sequence"]["operators"], cuts["sequence"]["multiples"]) == (["SequenceConstruct", "SequenceAt"], [4])


def test_a_subgraph_gets_the_values_around_it_and_a_call_its_function(cuts):
    assert (cuts["subgraph"]["outputs"], cuts["subgraph"]["multiples"]) == ([["y"]], [12])


def test_inputs_and_weights_are_cropped_alike(cuts):
    assert (cuts["cropped"]["shapes"], cuts["cropped"]["multiples"]) == ([[2, 4]], [2])


@pytest.mark.parametrize("piece", ["weight", "sequence", "subgraph", "cropped"])
def test_a_piece_holds_no_name_or_note_of_the_users(cuts, piece):
    assert not cuts[piece]["leaks"]
