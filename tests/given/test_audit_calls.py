"""`harness audit` on each way to call an exporter."""

import pytest

from harness.facts import Example, Input, Layout, NamedBound, SavedTensor
from harness.facts.probes import Bound
from harness.facts.script_exports import DeclaredBound
from harness.inputs.probes.bounds import resolved

MODELS = """
import dataclasses
import torch
from torch import nn

class Encoder(nn.Module):
    def forward(self, ids, mask=None, types=None):
        return (ids + (0 if types is None else 2 * types)) * (1 if mask is None else mask)

class Decoder(nn.Module):
    def forward(self, input_ids=None, decoder_input_ids=None):
        return decoder_input_ids * 2

class Scaled(nn.Module):
    def forward(self, x, steps, y):
        return x * steps + y

class Branching(nn.Module):
    def forward(self, x, steps):
        return x * steps if steps > 2 else x - steps

class Defaults(nn.Module):
    def forward(self, x, unused, flag=True, line=(2, 3)):
        return x * line[0] + line[1] if flag else x

class Nested(nn.Module):
    def forward(self, pair, batch):
        return pair[0] - 2 * pair[1][1] + batch["b"] * batch["a"].exp()

class Starred(nn.Module):
    def forward(self, *terms, scale=None):
        return (terms[0] - 2 * terms[1]) * (1 if scale is None else scale)

def convolution():
    norm = nn.BatchNorm2d(2)
    norm.running_mean.fill_(0.5)
    return nn.Sequential(nn.Conv2d(2, 2, 1), norm, nn.Linear(4, 3, bias=False)).eval()

torch.manual_seed(0)
a, b, c, d = torch.randn(4, 2, 5).unbind()
image = torch.randn(3, 2, 4, 4) * 3 + 1
NAMES = ["ids", "mask", "types"]
"""
TORCHSCRIPT = """
import inspect
from models import *

NEW = "dynamo" in inspect.signature(torch.onnx.export).parameters

class Typed(nn.Module):
    def forward(self, x, unused, steps: int, y):
        return x * steps - y

def export(name, model, arguments, **options):
    torch.onnx.export(model, arguments, name + ".onnx", **options, **({"dynamo": False} if NEW else {}))

export("keywords", Encoder(), (a, {"types": b, "mask": c}), input_names=NAMES)
export("swapped", Encoder(), (a, b, c), input_names=["ids", "types", "mask"])
export("swapped twins", Encoder(), (a, b, b), input_names=["ids", "types", "mask"])
export("not passed", Decoder(), ({"decoder_input_ids": a},), input_names=["input_ids"])
export("none", Encoder(), (a, None, b))
export("twice", Encoder(), (a, b, a), input_names=NAMES)
export("number", Scaled(), (a, 3, b), input_names=["x", "steps", "y"])
export("frozen number", Branching(), (a, 3))
export("defaults", Defaults(), (a, b))
nested = ([a, (b, c)], {"b": d, "a": a + 1})
export("nested", Nested(), *([nested] if NEW else [(*nested, {})]), **({"kwargs": {}} if NEW else {}))
export("starred", Starred(), (a, b), input_names=["input1", "input2"])
if hasattr(torch.jit, "trace"):
    export("traced", torch.jit.trace(Encoder(), (a, b, c)), (a, b, c), input_names=["p", "q", "r"])
    export("scripted", torch.jit.script(Typed()), (a, b, 3, c))
export("weightless", convolution(), image, export_params=False, input_names=["x"], dynamic_axes={"x": [0]})
export("training", convolution(), image, training=torch.onnx.TrainingMode.TRAINING, do_constant_folding=False)
"""
DYNAMO = """
from torch.export import Dim
from models import *

def export(name, model, arguments=(), **options):
    torch.onnx.export(model, arguments, name + ".onnx", **options, dynamo=True, verbose=False)

class Own(torch.onnx.ExportableModule):
    def forward(self, x, y):
        return x - 2 * y if x.shape[0] <= 8 else x
    def example_arguments(self):
        return (torch.randn(2, 5),), {"y": torch.randn(5)}
    def input_names(self):
        return ["p", "q"]
    def dynamic_shapes(self):
        return {"x": {0: Dim("n", max=8)}, "y": None}

class Short(nn.Module):
    def forward(self, x):
        return x * 2 if x.shape[1] > 16 else x + 1

class Even(nn.Module):
    def forward(self, x, y):
        return x.sum() + y.sum() if x.shape[0] % 2 == 0 and y.shape[0] == x.shape[0] + 1 else x.sum()

class WrongWhenShort(nn.Module):
    def forward(self, x):
        return x if x.shape[1] < 4 and not torch.onnx.is_in_onnx_export() else x + 1

class Five(nn.Module):
    def forward(self, x):
        return x + torch.ones(5)

@dataclasses.dataclass
class Result:
    low: torch.Tensor
    high: torch.Tensor

torch.utils._pytree.register_pytree_node(
    Result,
    lambda result: ([result.high, result.low], None),
    lambda values, _: Result(*list(values)[::-1]),
    serialized_type_name="Result",
)

class Outputs(nn.Module):
    def forward(self, x):
        return Result(x - 1, x + 1), None, x * 2

keywords = {"ids": a, "types": b, "mask": c}
export("keywords", Encoder().eval(), kwargs=keywords, input_names=NAMES, dynamic_axes={name: [0] for name in NAMES})
export("swapped", Encoder().eval(), kwargs=keywords, input_names=NAMES)
export("number", Scaled().eval(), (a, 3, b), input_names=["x", "steps", "y"], dynamic_shapes=(None, Dim.DYNAMIC, None))
export("constant", Scaled().eval(), (a, 3, b), input_names=["p", "q"])
export("frozen number", Branching().eval(), (a, 3), dynamic_shapes=(None, Dim.DYNAMIC))
export("nested", Nested().eval(), ([a, (b, c)],), kwargs={"batch": {"b": d, "a": a + 1}})
export("starred", Starred().eval(), (a, b), kwargs={"scale": c})
export("exportable", Own().eval())
program = torch.export.export(Encoder().eval(), (a,), {"types": b, "mask": c})
export("program", program, input_names=["p", "q", "r"])
export("changed program", program.run_decompositions(), input_names=["p", "q", "r"])
export("weightless", convolution(), image, export_params=False, keep_initializers_as_inputs=True)
export("dangling", convolution(), image, export_params=False)
export("range", Short().eval(), (a,), dynamic_shapes=({1: Dim("n", min=2, max=16)},))
export("past its range", Short().eval(), (a,), dynamic_shapes=({1: Dim("n", min=2, max=32)},))
export("at its end", WrongWhenShort().eval(), (a,), dynamic_shapes=({1: Dim("n", min=2, max=5)},))
n = Dim("n", min=1, max=20)
export("derived", Even().eval(), (torch.randn(4), torch.randn(5)), dynamic_shapes=({0: 2 * n}, {0: 2 * n + 1}))
export("fixed", Five().eval(), (a,), dynamic_shapes={"x": {0: Dim("batch"), 1: Dim("width")}})
export("auto", Five().eval(), (a,), dynamic_shapes={"x": {0: Dim.STATIC, 1: Dim.AUTO}})
export("outputs", Outputs().eval(), (a,))
"""


def audited(project, script, torch, *flags):
    project.write("models.py", MODELS)
    return project.harness("audit", project.write("script.py", script), "--torch", torch, *flags)


def failures(done):
    return {cell["case"].removesuffix(".onnx"): cell for cell in done.cells() if cell["status"] != "pass"}


def assert_only_these_fail(done, count, wanted):
    found = failures(done)
    assert sorted(found) == sorted(wanted), {name: cell["detail"] for name, cell in found.items()}
    for name, (status, said) in wanted.items():
        assert found[name]["status"] == status, found[name]["detail"]
        assert said in found[name]["detail"]
    assert (len(done.cells()), done.code) == (count, 1)


@pytest.mark.slow
@pytest.mark.parametrize("torch", ["1.12", pytest.param("2.5", marks=pytest.mark.history), "latest"])
def test_torchscript_inputs_get_the_values_that_they_were_made_from(project, torch):
    swapped = ("mismatch", "input types goes to the parameter mask")
    wanted = {"swapped": swapped, "swapped twins": swapped, "frozen number": ("mismatch", "steps")}
    count = 13 if torch == "latest" else 15  # which can neither trace nor script
    assert_only_these_fail(audited(project, TORCHSCRIPT, torch, "--probes", "12"), count, wanted)


@pytest.mark.slow
def test_dynamo_is_held_to_what_the_call_declares(project):
    done = audited(project, DYNAMO, "latest", "--probes", "12")
    wanted = {
        "swapped": ("mismatch", "input mask goes to the parameter types"),
        "frozen number": ("mismatch", "steps"),
        "dangling": ("invalid_graph", "0.weight"),
        "past its range": ("mismatch", "wrong from 17"),
        "at its end": ("mismatch", "wrong at 3 and below"),
        "fixed": ("runtime_error", "declared axis 1 of x dynamic, and the exporter froze it at 5"),
    }
    assert_only_these_fail(done, 19, wanted)
    sizes = done.cell(case="derived.onnx")["probes"]["sizes"]
    assert len(sizes["x"][0]) > 2
    assert [size + 1 for size in sizes["x"][0]] == sizes["y"][0]


def test_axes_that_are_declared_under_no_name_of_the_graph_are_no_pass(project):
    script = """
        import torch
        for name, keys in (("stray", ["input"]), ("stray output", ["x", "output"])):
            axes = dict.fromkeys(keys, [0])
            torch.onnx.export(torch.nn.ReLU(), torch.randn(2, 3), f"{name}.onnx", input_names=["x"], dynamic_axes=axes)
    """
    wanted = {"stray": ("runtime_error", "axes of input dynamic, but the graph calls its inputs x")}
    assert_only_these_fail(audited(project, script, "1.12", "--probes", "2"), 2, wanted)


def test_a_bound_narrows_a_declared_range_and_cannot_widen_it():
    layout = Layout([Input("x", "example", "tensor")], ["x"], True, ["out"], ["output"], True)
    example = Example(inputs=[SavedTensor("float32", (2, 6), "")])
    named = [DeclaredBound("x.1", 2, 16), NamedBound("x.-1", 4, 100)]
    assert resolved(named, layout.inputs, example).found == [Bound(0, 1, 4, 16)]
