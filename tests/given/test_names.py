"""The names of an exported file's axes and outputs."""

import json

import pytest

from harness.errors import HarnessError, UsageError
from harness.settings import read_settings
from harness.shipping import run
from harness.shipping.interface import wishes_of
from harness.shipping.naming import Interface, Port, chosen_names, refuse_unmet

MODEL = """
    import torch

    class Match(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.table = torch.nn.Embedding(9, 4)

        def forward(self, ids, mask, keys):
            hidden = self.table(ids) * mask[..., None]
            return hidden @ keys.transpose(1, 2), hidden[:, 1:]

    def match():
        sizes = (2, 5), (3, 7)  # the keys are as long as the ids, by chance
        return Match(), *[(torch.randint(9, size), torch.ones(size), torch.randn(*size, 4)) for size in sizes]

    def _real():
        for keys in (5, 6, 5):
            yield torch.randint(9, (2, 5)), torch.ones(2, 5), torch.randn(2, keys, 4)
"""
SHAPES = """
import json, sys, onnx
def shapes(path):
    onnx.checker.check_model(path)
    graph = onnx.load(path).graph
    dims = {value.name: value.type.tensor_type.shape.dim for value in (*graph.input, *graph.output)}
    return {name: [axis.dim_param or axis.dim_value for axis in axes] for name, axes in dims.items()}
print(json.dumps(list(map(shapes, sys.argv[1:]))))
"""
CLASHES = """
import onnx, onnx_ir as ir
from harness.facts.graphs import Renaming
from harness.workers.onnx.renaming import rename
model = ir.from_proto(onnx.parser.parse_model('''<ir_version: 8, opset_import: ["": 17]>
main (float[s0] x) => (float[s0] y, float[s0] x) <float[s0] a, float[n] b> { a = Neg(x) b = Unique(a) y = Abs(a) }'''))
rename(model, Renaming({"x": ["n"], "y": ["n"]}, {"y": "a"}))
onnx.checker.check_model(ir.to_proto(model))
print([f"{value.name}{value.shape}" for node in model.graph for value in node.outputs])
"""


def port(name, *seen, is_float=True):
    """An axis is dynamic where the shapes differ."""
    declared = [
        sizes[0] if len(set(sizes)) == 1 else f"{name}_{at}" for at, sizes in enumerate(zip(*seen, strict=True))
    ]
    return Port(name=name, declared=declared, seen=seen, is_float=is_float)


TEXT = Interface(
    file="text.onnx",
    inputs=[port("mask", (2, 5), (3, 7), (3, 2)), port("ids", (2, 5), (3, 7), (3, 2), is_float=False)],
    outputs=[port("output_0", (2, 5, 8), (3, 7, 8), (3, 2, 8)), port("output_1", (10,), (21,), (6,))],
)


def named(interface, **flags):
    wishes = wishes_of(read_settings(flags))
    refuse_unmet([interface], wishes)
    return chosen_names(interface, wishes)


@pytest.mark.parametrize(
    ("name", "seen", "names"),
    [
        ("x", [(1, 3, 8, 8), (2, 3, 9, 9)], ["batch", "", "height", "width"]),
        ("x", [(1, 8, 6, 3), (1, 9, 7, 3)], ["", "height", "width", ""]),
        ("x", [(1, 3, 2, 8, 8), (1, 3, 4, 8, 9)], ["", "", "depth", "", "width"]),
        ("x", [(1, 80, 20), (1, 80, 30)], ["", "", "length"]),
        ("x", [(2, 5, 8), (3, 6, 8)], ["batch", "sequence", ""]),
        ("past_key_values.0.key", [(1, 2, 5, 8), (1, 2, 6, 8)], ["", "", "past_sequence", ""]),
    ],
)
def test_an_axis_is_named_by_the_usual_layouts(name, seen, names):
    assert named(Interface(file="", inputs=[port(name, *seen)], outputs=[])).axes == {name: names}


def test_equal_axes_share_a_name_and_an_unknown_one_has_its_own():
    both = ["batch", "sequence"]
    assert named(TEXT).axes == {"ids": both, "mask": both, "output_0": [*both, ""], "output_1": ["output_1_axis_0"]}


def test_one_input_on_which_sizes_differ_keeps_their_names_apart():
    inputs = [port("x", (2, 4), (3, 4), (5, 4)), port("y", (2, 4), (3, 4), (6, 4))]
    assert named(Interface(file="", inputs=inputs, outputs=[])).axes == {"x": ["batch", ""], "y": ["y_batch", ""]}


def test_sizes_that_never_varied_or_that_values_decide_are_not_taken_for_equal():
    steady = [Port(name=name, declared=["s"], seen=[(4,), (4,)]) for name in "xy"]
    assert named(Interface(file="", inputs=steady[:1], outputs=steady[1:])).axes["y"] == ["y_axis_0"]
    x, y = (port(name, (2,), (3,)) for name in "xy")
    assert named(Interface(file="", inputs=[x], outputs=[y], sizes_follow_values=True)).axes["y"] == ["y_axis_0"]


def test_a_given_name_goes_to_all_equal_axes_and_one_for_a_file_wins():
    axes = {"mask.-1": "batch", "flat.0": "tokens"}
    names = named(TEXT, axis_name=axes, output_name=["text.onnx:output_1=flat", "output_1=other"])
    assert names.outputs == {"output_1": "flat"}
    assert (names.axes["ids"], names.axes["output_1"]) == (["ids_batch", "batch"], ["tokens"])


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ({"axis_name": "idz.0=n"}, "Did you mean 'ids'"),
        ({"axis_name": "other.onnx:ids.0=n"}, "unknown input or output"),
        ({"axis_name": "ids.2=n"}, "has no axis 2"),
        ({"axis_name": "output_0.2=n"}, "fixed at 8"),
        ({"axis_name": "ids.0=n,mask.1=n"}, "cannot both be n"),
        ({"axis_name": "ids.1=n,ids.-1=m"}, "two names"),
        ({"axis_name": "ids.1=a+b"}, "INPUT.AXIS=NAME"),
        ({"axis_name": {"ids": {"1": "n"}}}, "INPUT.AXIS=NAME"),
        ({"output_name": "output=y"}, "unknown output"),
        ({"output_name": "output_0=ids"}, "taken by the input ids"),
        ({"output_name": "output_0=y,output_1=y"}, "taken by the output output_0"),
        ({"output_name": "output_0=y,output_0=z"}, "two names"),
    ],
)
def test_a_name_that_cannot_be_given_is_refused(flags, cause):
    with pytest.raises(UsageError, match=cause):
        named(TEXT, **flags)


def test_an_inner_value_gives_up_a_name_that_it_had_by_chance(python_of, pytestconfig):
    said = python_of("onnx", "-c", CLASHES, cwd=pytestconfig.rootpath)
    assert said == "['inner_a[n]', 'b[inner_n]', 'a[n]']\n"


def test_the_file_and_the_call_that_is_shown_share_no_name_that_a_probe_disproves(project, python_of):
    project.write("model.py", MODEL)
    project.write("pyproject.toml", '[tool.harness]\noutput-name = { output_0 = "scores" }')
    flags = ("--torch", "1.12", "--axis-name", "mask.1=tokens", "--probes", "16", "-j1")
    done = project.harness("export", "model.py", "--out", "m.onnx", *flags)
    assert done.code == 0, done.out + done.err
    read = "import onnx; print(onnx.load('m.onnx').metadata_props[0].value)"
    call = json.loads(python_of("onnx", "-c", read, cwd=project.folder))["call"]
    source = f"from model import *\nmodel, example, _ = match()\n{call}"
    python_of("1.12", "-c", source, cwd=project.folder)
    shipped, by_hand = json.loads(python_of("onnx", "-c", SHAPES, "m.onnx", "model.onnx", cwd=project.folder))
    assert shipped["ids"] == shipped["mask"] == ["batch", "tokens"]
    assert shipped["scores"] == ["batch", "tokens", "sequence"] == ["batch", "tokens", shipped["keys"][1]]
    assert shipped["output_1"][:2] == ["batch", "output_1_axis_1"]
    assert by_hand == shipped


def test_real_inputs_part_names_too_and_a_graph_that_fails_with_them_keeps_the_exporters(project, monkeypatch):
    tried, packed = [], run.packed

    def failing_with_plain_names(proven, *rest):
        tried.append(proven.names.axes)
        if proven.names.axes:
            raise HarnessError("the graph passed, but not once it was packed")
        return packed(proven, *rest)

    monkeypatch.setattr(run, "packed", failing_with_plain_names)
    project.write("model.py", MODEL)
    flags = ("--torch", "1.12", "--probes", "0", "--inputs", "model.py:_real", "-j1")
    done = project.harness("export", "model.py:match", "--out", "m.onnx", *flags)
    assert (done.code, "keeps the exporter's names" in done.err) == (0, True), done.out + done.err
    assert (tried[0]["ids"], tried[0]["keys"]) == (["batch", "sequence"], ["batch", "keys_sequence", ""])
    assert b"ids_0" in (project.folder / "m.onnx").read_bytes()


BROADCAST = """
    import torch

    class Scaled(torch.nn.Module):
        def forward(self, x, scale, other):
            factor = torch.sigmoid(torch.tanh(scale) * 2).exp().sum(1, keepdim=True)
            return torch.cat([(x * factor).sin().cos() + x, other], 1)

    def scaled():
        return Scaled(), *[tuple(torch.randn(batch, 8) for _ in range(3)) for batch in (2, 5)]
"""


def test_an_axis_that_broadcasts_keeps_doing_so_under_its_new_name(project, python_of):
    project.write("model.py", BROADCAST)
    done = project.harness("export", "model.py", "--out", "m.onnx", "--torch", "1.12", "--probes", "4")
    assert done.code == 0, done.out + done.err
    run_it = """
import numpy, onnxruntime
session = onnxruntime.InferenceSession("m.onnx")
feeds = {name: numpy.ones((batch, 8), "f") for name, batch in dict(x=4, scale=1, other=4).items()}
print(*[one.shape[0] for one in session.get_inputs()], session.run(None, feeds)[0].shape)
"""
    assert python_of("ort", "-c", run_it, cwd=project.folder).strip() == "batch scale_batch batch (4, 16)"
