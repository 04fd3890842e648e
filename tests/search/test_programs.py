"""Programs of several calls: how they are cut down, and what a search makes of their failures."""

import itertools
import json

import pytest

from harness.results.vocabulary import Status
from harness.search.discoveries import Degree, Discovery, Symptom
from harness.search.draws import of_program
from harness.search.families import load_families
from harness.search.programs import Program, Step
from harness.search.sampling import samples
from harness.search.tensors import Tensor

ROW = Tensor(shape=(3,))
HEAD = "from harness.search.building import Builder\nfrom harness.search.ordinary_calls import activation\n"
# ORT's optimizer takes the formula for an RMS norm, whatever `keepdim` is. The activations around it are harmless.
NORM = """
@strategy
def norm(draw):
    graph = Builder(draw)
    x = activation(graph, graph.input((3, 3), low=0.5))
    mean = graph.reduce("mean", graph.call("pow", "{0} ** 2", x), [-1], keepdim=False)
    root = graph.call("sqrt", "{0}.sqrt()", graph.arithmetic("add", mean, 0.01), positive=True)
    y = graph.arithmetic("mul", graph.arithmetic("div", x, root), graph.constant((3,), low=0.5))
    return graph.finish("norm", graph.arithmetic("add", graph.call("tanh", "{0}.tanh()", y), graph.input((3,))))
"""
# One call is wrong by itself, and half of the draws hold it.
ONE_CALL = """
@strategy
def mixed(draw):
    graph = Builder(draw)
    x = activation(graph, graph.input((graph.pick(2, 3, 4), 3)))
    if graph.pick(True, False):
        x = graph.call("planted", "{0} + float(torch.onnx.is_in_onnx_export())", x)
    return graph.finish("mixed", graph.arithmetic("add", x, 2.0))
"""
KNOWN = """
[[known]]
status = "mismatch"
reason = "It is planted."
where = [{ case = ["*: planted"] }]
"""
FLAGS = ("--cases", "mine", "--exporter", "torchscript", "--runtime", "ort", "--seed", "1", "-j", "1")
# Prints how many of these model functions eager takes, with finite outputs.
IN_EAGER = """
import json, sys, torch

def is_sound(function, source):
    names = {"torch": torch}
    exec(source, names)
    model, *examples = names[function]()
    try:
        answers = [model(*each if isinstance(each, tuple) else [each]) for each in examples]
    except (RuntimeError, IndexError):
        return False
    outputs = [out for each in answers for out in (each if isinstance(each, tuple) else [each])]
    return all(out.float().isfinite().all() for out in outputs)

print(sum(is_sound(*each) for each in json.load(sys.stdin)))
"""


def step(result, template, *operands):
    return Step(operator=result, result=result, template=template, operands=operands, like=ROW)


def test_each_smaller_program_lacks_a_call_and_uses_only_what_it_defines():
    steps = step("a", "-{0}", "x"), step("b", "{0} * {1}", "a", "c"), step("d", "{0} + {1}", "b", "a")
    whole = Program(tensors=(("x", ROW), ("c", Tensor(shape=(3,), constant=True))), steps=steps, outputs=("d",))
    assert whole.statements == ["a = -x", "b = a * self.c", "d = b + a"]
    smaller = whole.smaller()
    assert {program.operators for program in smaller} == {("a",), ("a", "b"), ("a", "d"), ("b", "d")}
    for program in smaller:
        defined = {*dict(program.tensors), *(each.result for each in program.steps)}
        assert {*program.outputs, *(name for each in program.steps for name in each.operands)} == defined


def test_nearly_every_drawn_program_is_valid_and_stays_finite(monkeypatch, python_of):
    monkeypatch.setattr("harness.search.sampling.BATCH", 12)  # drawing takes longer than eager does
    (family,) = load_families(["graphs"])
    draws = [each.draw for each in itertools.islice(samples(family, 1, non_finite=False), 100)]
    assert int(python_of("latest", "-c", IN_EAGER, input=json.dumps([(d.function, d.source) for d in draws]))) >= 97
    assert any(draw.dynamic for draw in draws)
    assert any(len(draw.program.outputs) > 1 for draw in draws)


@pytest.mark.slow
def test_a_fault_of_the_optimizer_is_cut_to_its_calls_and_reported_once_with_its_pass(project, strategies):
    strategies(project.folder, "norms", HEAD + NORM)
    done = project.harness("search", *FLAGS, "--torch", "latest", "--examples", "4")
    (heading,) = [line for line in done.out.splitlines() if line.startswith("norms: ")]
    assert "norm[]: pow mean add sqrt div mul in SimplifiedLayerNormFusion (party: optimizer" in heading
    cell = done.cell(status="mismatch")
    assert (done.code, cell["blame"]["passes"]) == (1, ["SimplifiedLayerNormFusion"])
    text = (done.folder / cell["explanation"]["repro"]["path"]).with_suffix(".md").read_text()
    assert "SimplifiedLayerNormFusion" in text


def test_a_failure_that_one_known_call_explains_is_not_new(project, strategies):
    (strategies(project.folder, "mixed", HEAD + ONE_CALL) / "_search" / "mixed.toml").write_text(KNOWN)
    done = project.harness("search", *FLAGS, "--torch", "1.12", "--examples", "3")
    assert (done.code, done.cell(status="mismatch")["known"]["reason"]) == (0, "It is planted.")
    assert "No new failure in 3 draws. 1 known." in done.out


def test_draws_avoid_a_call_that_is_wrong_by_itself():
    def drawn(*steps):
        return of_program("some", Program(tensors=(("x", ROW),), steps=steps, outputs=(steps[-1].result,)), {})

    symptom = Symptom(Status.MISMATCH, "wrong values", "", Degree.PLAIN, None)
    wrong = drawn(step("a", "{0} // 2", "x"))
    finding = Discovery(family="some", draw=wrong, symptom=symptom, cells=[], passing=[], shrunk=True)
    assert finding.spoils(drawn(step("a", "-{0}", "x"), step("b", "{0} // 2", "a")))
    assert not finding.spoils(drawn(step("a", "-{0}", "x"), step("b", "{0} / 2", "a")))
