"""The harness anyone would write: one parametrized test that exports once and runs both runtimes in process."""

import copy
import importlib
import inspect
import os

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import numpy as np
import onnx
import onnxruntime
import pytest
import torch
import tvm
from tvm import relax
from tvm.relax.frontend.onnx import from_onnx

from harness.marks import ATTRIBUTE

MODELS = [
    pytest.param(function, arguments, id=f"{name}{at}")
    for family in os.environ["FAMILIES"].split(",")
    for name, function in inspect.getmembers(importlib.import_module(f"cases.{family}"), inspect.isfunction)
    for at, arguments in enumerate(getattr(function, ATTRIBUTE).variants if hasattr(function, ATTRIBUTE) else ())
]


def in_ort(path, feeds):
    session = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
    return session.run(None, {each.name: feeds[each.name] for each in session.get_inputs()})


def in_tvm(path, feeds):
    module = from_onnx(onnx.load(path), {name: list(array.shape) for name, array in feeds.items()})
    module = relax.transform.LegalizeOps()(relax.transform.DecomposeOpsForInference()(module))
    machine = relax.VirtualMachine(tvm.compile(module, target="llvm"), tvm.cpu())
    result = machine["main"](*map(tvm.runtime.tensor, feeds.values()))
    return [each.numpy() for each in ([result] if hasattr(result, "numpy") else result)]


def as_tuple(value):
    return value if isinstance(value, tuple) else (value,)


def export(model, examples, path, dynamo, export_type):
    """Returns the name of each tensor argument by its position."""
    first, last = examples[0], examples[-1]
    names = {at: f"x{at}" for at, each in enumerate(first) if each is not None}
    axes = {at: [n for n, size in enumerate(first[at].shape) if size != last[at].shape[n]] for at in names}
    dynamic = {}
    if any(axes.values()) and dynamo:
        dynamic = {"dynamic_shapes": [dict.fromkeys(each, torch.export.Dim.AUTO) for each in axes.values()]}
    elif any(axes.values()):
        dynamic = {"dynamic_axes": {names[at]: each for at, each in axes.items()}}
    kind = getattr(torch.onnx.OperatorExportTypes, export_type)
    torch.onnx.export(
        model, first, path, input_names=[*names.values()], dynamo=dynamo, operator_export_type=kind, **dynamic
    )
    return names


@pytest.mark.parametrize("export_type", ["ONNX", "ONNX_ATEN", "ONNX_ATEN_FALLBACK", "ONNX_FALLTHROUGH"])
@pytest.mark.parametrize("dynamo", [False, True])
@pytest.mark.parametrize(("function", "arguments"), MODELS)
def test_export(function, arguments, dynamo, export_type, tmp_path):
    np.random.seed(0)
    model, *examples = function(**arguments)
    examples, path, failures = [as_tuple(each) for each in examples], str(tmp_path / "model.onnx"), []
    names = export(copy.deepcopy(model.eval()), examples, path, dynamo, export_type)
    for runtime in (in_ort, in_tvm):
        try:
            for example in examples:
                actual = runtime(path, {name: example[at].numpy() for at, name in names.items()})
                for found, right in zip(actual, as_tuple(model(*example)), strict=True):
                    np.testing.assert_allclose(found, right.detach().numpy(), rtol=1e-4, atol=1e-5)
        except Exception as error:
            failures.append(f"{runtime.__name__}: {error}")
    assert not failures
