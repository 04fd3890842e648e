from pathlib import Path

import pytest

DRAWING = Path(__file__).parents[1] / "models" / "drawing.py"
FLAGS = ("--torch", "1.12", "--exporter", "torchscript", "--runtime", "ort")
PROBED = ("sizes_from_noise", "wrong_when_long", "unpaired_beside_a_fault", "unpaired_of_a_wrong_shape")
EDITS = """
import onnx
from onnx import helper, numpy_helper

def edited(name, edit):
    model = onnx.load("two.onnx")
    edit(model.graph, [node for node in model.graph.node if node.op_type == "RandomNormalLike"])
    onnx.save(model, name + ".onnx")

def weight(graph, nodes):
    first = graph.initializer[0]
    first.CopyFrom(numpy_helper.from_array(numpy_helper.to_array(first) * -10, first.name))

def merged(graph, nodes):
    nodes[1].CopyFrom(helper.make_node("Identity", nodes[0].output, nodes[1].output))

def dropout(graph, nodes):
    name, graph.node[-1].output[0] = graph.node[-1].output[0], "kept"
    graph.initializer.append(helper.make_tensor("ratio", onnx.TensorProto.FLOAT, [], [0.5]))
    graph.initializer.append(helper.make_tensor("on", onnx.TensorProto.BOOL, [], [True]))
    graph.node.append(helper.make_node("Dropout", ["kept", "ratio", "on"], ["dropped"]))
    graph.node.append(helper.make_node("Max", ["dropped", "dropped"], [name]))

edited("weight", weight)
edited("merged", merged)
edited("dropout", dropout)
edited("scale", lambda graph, nodes: nodes[1].attribute.append(helper.make_attribute("scale", 1.01)))
edited("seed", lambda graph, nodes: [node.attribute.append(helper.make_attribute("seed", 1.0)) for node in nodes])
print([node.op_type for node in onnx.load("two.onnx").graph.node])
"""


@pytest.mark.parametrize(
    ("case", "status", "words"),
    [
        ("sizes_from_noise", "pass", ""),
        ("other_distributions", "pass", ""),
        ("drawn_in_another_order", "pass", ""),
        ("an_unused_draw", "pass", ""),
        ("uniform_for_normal", "mismatch", "RandomUniformLike draws uniform noise"),
        ("merged_draws", "mismatch", "2 times, at `return x * randn_like(x) + randn_like(x)`"),
        ("wrong_chance_of_a_rare_event", "mismatch", "values differ"),
        ("wrong_when_long", "mismatch", "wrong from 9"),
        ("unpaired", "inconclusive", "same noise as `dropped = F.dropout(x, 0.5, training=True)`, drawing.py:"),
        ("unpaired_beside_a_fault", "mismatch", "on that probe, output 2"),
        ("normal_made_of_uniforms", "inconclusive", "same noise as `return Drawing(lambda x: x + randn_like(x)"),
        ("unpaired_of_a_wrong_shape", "mismatch", "got shape [9, 4], PyTorch gives [8, 4]"),
    ],
)
def test_the_verdict_is_right(project, case, status, words):
    flags = ("--no-workarounds", "--probes", 6 if case in PROBED else 0)
    cell = project.harness("check", f"{DRAWING}:{case}", *FLAGS, *flags).cell()
    assert cell["status"] == status, cell["detail"]
    assert words in cell["detail"]


@pytest.fixture(scope="module")
def shipped(new_project, python_of):
    project = new_project()
    assert project.harness("export", f"{DRAWING}:two_draws", *FLAGS, "--probes", 0, "--out", "two.onnx").code == 0
    return project, python_of("onnx", "-c", EDITS, cwd=project.folder)


def test_the_shipped_file_keeps_its_random_nodes(shipped):
    assert shipped[1].count("RandomNormalLike") == 2
    assert "NonZero" not in shipped[1]


@pytest.mark.parametrize(
    ("file", "words"),
    [
        ("weight", "values differ"),
        ("scale", "values differ"),
        ("merged", "the graph has 1 random node"),
        ("seed", "do not draw independently"),
        ("dropout", "Dropout that is still on"),
    ],
)
def test_a_changed_file_is_caught(shipped, file, words):
    flags = ("--onnx", f"{file}.onnx", "--torch", "1.12", "--probes", 0)
    cell = shipped[0].harness("check", f"{DRAWING}:two_draws", *flags).cell()
    assert cell["status"] == "mismatch", cell["detail"]
    assert words in cell["detail"]


def test_the_runtimes_own_node_must_draw_rightly(project):
    """ONNX Runtime's Bernoulli gives 1 where it should give 0, which no copy of the graph shows."""
    flags = ("--torch", "latest", *FLAGS[2:], "--probes", 0)
    cell = project.harness("check", f"{DRAWING}:coins", *flags).cell()
    assert cell["status"] == "mismatch"
    assert "of its draws where the probability is 20%" in cell["detail"]
    assert "rand_like" in cell["workarounds"][0]["call"]


def test_a_stream_runs_on_shared_noise(project):
    cell = project.harness("check", f"{DRAWING}:wandering", *FLAGS, "--probes", 2, "--steps", 20).cell()
    assert cell["status"] == "pass", cell["detail"]
    assert cell["drift"]["ends"][-1] == 20
