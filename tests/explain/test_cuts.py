"""Cutting a graph that has external weights, a sequence, a subgraph and a function."""

import json

import pytest


@pytest.fixture(scope="module")
def cuts(python_of, tmp_path_factory, pytestconfig):
    folder = tmp_path_factory.mktemp("cuts")
    return json.loads(python_of("onnx", "-m", "tests.explain.cut_graphs", folder, cwd=pytestconfig.rootpath))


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
