"""Sort the wrong answers that NNSmith reported, and print for each what could have caused it.

python nnsmith_causes.py FOLDER...

Each call of a reported model is exported alone, and run on the values that it met in eager. If every call is right,
and the optimizer changes nothing by more than rounding, the report is rounding that a later call has magnified.
"""

import collections
import io
import sys
import warnings
from pathlib import Path

import numpy as np
import onnxruntime
import torch
from nnsmith.materialize import TestCase
from nnsmith.materialize.onnx import ONNXModelCPU

LEVELS = onnxruntime.GraphOptimizationLevel


class Call(torch.nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, *inputs):
        return self.function(*inputs)


def run(graph, feeds, level=LEVELS.ORT_DISABLE_ALL):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level, options.log_severity_level, options.intra_op_num_threads = level, 4, 1
    session = onnxruntime.InferenceSession(graph, options)
    return session.run(None, {value.name: feeds[value.name] for value in session.get_inputs()})


def close(got, wanted):
    size = np.abs(wanted[np.isfinite(wanted)].astype(float)).max(initial=1)
    share = 4e-3 if wanted.dtype == np.float16 else 1e-5
    return got.shape == wanted.shape and np.allclose(got, wanted, rtol=0, atol=share * size, equal_nan=True)


def causes(case):
    graph = case.model.native_model.SerializeToString()
    if not all(map(close, run(graph, case.oracle.input, LEVELS.ORT_ENABLE_ALL), run(graph, case.oracle.input))):
        yield "the optimizer"
    values = {name: torch.from_numpy(np.asarray(array)) for name, array in case.oracle.input.items()}
    for function, input_names, [output_name], operator in case.model.torch_model.native_model.instructions:
        inputs = tuple(values[name] for name in input_names)
        values[output_name] = wanted = function(*inputs).detach()
        if inputs:
            feeds = {f"x{at}": value.numpy() for at, value in enumerate(inputs)}
            file, apart = io.BytesIO(), tuple(value.clone() for value in inputs)
            torch.onnx.export(Call(function), apart, file, input_names=list(feeds), opset_version=14, dynamo=False)
            if not close(run(file.getvalue(), feeds)[0], wanted.numpy()):
                yield f"{type(operator).__name__} of {inputs[0].dtype}"


warnings.simplefilter("ignore")
torch.set_num_threads(1)
reports = collections.defaultdict(list)
for folder in (folder for parent in sys.argv[1:] for folder in sorted(Path(parent).iterdir())):
    found = " and ".join(sorted(set(causes(TestCase.load(ONNXModelCPU, str(folder)))))) or "rounding"
    reports[found].append(f"{folder.parent.name}/{folder.name}")
for found, names in reports.items():
    print(f"- {found}: {len(names)}, such as {', '.join(names[:10])}")
