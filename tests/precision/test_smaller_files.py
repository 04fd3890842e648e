"""`harness export --precision`, with each file that it writes also run without the harness."""

import json
import re
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness.fixes.precision.widening import _least

MODELS = Path(__file__).with_name("shrinkable.py")
QUICK = ("--torch", "latest", "--exporter", "torchscript", "--probes", 4)
INSPECT = """
import json, sys
import numpy as np, onnx, onnxruntime

model = onnx.load(sys.argv[1])
onnx.checker.check_model(model, full_check=True)
typed = onnx.shape_inference.infer_shapes(model).graph
types = {value.name: value.type.tensor_type.elem_type for value in (*typed.value_info, *typed.input, *typed.output)}
feeds = {model.graph.input[0].name: np.random.default_rng(0).random(json.loads(sys.argv[2]), np.float32)}
feeds.update({value.name: np.zeros((2, 1), np.float32) for value in model.graph.input[1:]})
output = onnxruntime.InferenceSession(sys.argv[1]).run(None, feeds)[0]
print(json.dumps({
    "in_float32": sorted(n.op_type for n in typed.node if types.get(n.output[0]) == 1 and n.op_type != "Cast"),
    "operators": [node.op_type for node in typed.node],
    "weights": sorted({onnx.TensorProto.DataType.Name(w.data_type) for w in typed.initializer if len(w.dims) > 1}),
    "ends": [types[value.name] for value in (*typed.input, *typed.output)],
    "last_column": np.ptp(output[..., -1]).item(),
    "record": json.loads(model.metadata_props[0].value),
}))
"""


@pytest.fixture
def shrink(project, python_of):
    def run(name, precision, shape, *flags):
        done = project.harness("export", f"{MODELS}:{name}", "--precision", precision, "--out", "m.onnx", *flags)
        assert done.code == 0, done.out + done.err
        return done, json.loads(python_of("ort", "-c", INSPECT, project.folder / "m.onnx", json.dumps(shape)))

    return run


def test_a_model_that_float16_suits_has_no_wide_node(shrink):
    done, file = shrink("plain", "FLOAT16", [2, 32], "--torch", "latest", "--exporter", "dynamo", "--probes", 4)
    assert (file["in_float32"], file["weights"], file["ends"]) == ([], ["FLOAT16"], [1, 1])
    assert file["record"]["precision"] == {"dtype": "float16", "method": "float16", "wide": {}}
    assert re.search(r"Size: .*, [56]\d% of float32's .*\nSpeed: .*\nAt worst, .*\nIn float32, ", done.out)


def test_only_the_product_that_overflows_and_its_reader_stay_wide(shrink):
    done, file = shrink("attention", "float16", [2, 6, 32], *QUICK, "--bound", "x=-5..5")
    assert (file["in_float32"], file["weights"]) == (["Div", "MatMul"], ["FLOAT16"])
    assert "/MatMul (MatMul): its result overflows float16" in done.out


def test_the_nodes_that_carry_a_drifting_state_stay_wide(shrink):
    _, file = shrink("level", "float16", [2, 160], *QUICK)
    assert (file["in_float32"], file["weights"]) == (["Add", "Mul", "Sub"], ["FLOAT16"])


def test_a_sum_that_overflows_on_the_target_stays_wide(shrink):
    _, file = shrink("long_mean", "float16", [1, 8192, 64], *QUICK[:-1], 0, "--runtime", "ort:webgpu")
    assert file["in_float32"] == ["ReduceMean"]


def test_scores_beside_boxes_survive_calibration_and_need_no_vnni(shrink):
    flags = ("--inputs", f"{MODELS}:images", "--min-snr", 30, "--runtime", "ort,ort-avx2")
    done, file = shrink("boxes_beside_scores", "int8", [1, 3, 64, 64], *QUICK, *flags)
    assert [name.partition("_")[0] for name in file["record"]["precision"]["wide"]] == ["/Concat"]
    assert file["weights"] == ["UINT8"]
    assert 0.01 < file["last_column"] < 1
    assert file["record"]["runtimes"]["ort"]["inputs"] == 6
    assert "on 6 real inputs" in done.out
    assert "6 real inputs that it passed played no part" in done.out


def test_the_one_layer_that_reads_an_outlier_stays_wide(shrink):
    _, file = shrink("outlier", "int8", [2, 48], *QUICK, "--inputs", f"{MODELS}:rows", "--min-cosine", 0.995)
    assert list(file["record"]["precision"]["wide"]) == ["/third/Gemm"]
    assert file["operators"].count("MatMulInteger") == 3


def test_recurrent_weights_are_unsigned_or_listed(shrink):
    _, file = shrink("recurrent", "int8", [1, 5, 32], *QUICK[:-1], 0, "--min-snr", 30)
    assert list(file["record"]["precision"]["wide"]) == ["/gru/GRU"]
    assert file["weights"] == ["FLOAT", "UINT8"]


def test_angles_of_positions_stay_wide_though_no_example_is_long(shrink):
    _, file = shrink("positions", "float16", [2, 16], *QUICK[:-1], 0)
    assert {"Mul", "Sin"} <= set(file["in_float32"]) <= {"Mul", "Sin", "Unsqueeze"}


def test_where_nothing_smaller_passes_the_old_file_stays(project):
    old = project.write("m.onnx", "earlier")
    done = project.harness("export", f"{MODELS}:plain", "--precision", "int8", "--min-snr", 90, "--out", old, *QUICK)
    assert (done.code, old.read_text()) == (1, "earlier")
    assert "misses --min-snr 90" in done.out
    assert "Nothing smaller passed" in done.out


@pytest.mark.parametrize(
    ("flags", "said"),
    [(("int8",), "--min-cosine 0.99"), (("float16", "--min-snr", 30), "NAME=DB"), (("fp8",), "float16")],
)
def test_what_could_not_be_judged_is_refused(project, flags, said):
    done = project.harness("export", f"{MODELS}:plain", "--out", "m.onnx", "--precision", *flags)
    assert (done.code, said in done.err, (project.folder / "m.onnx").exists()) == (2, True, False)


def test_a_given_file_that_overflows_gets_the_list(project, python_of):
    assert project.harness("export", f"{MODELS}:attention", "--out", "m.onnx", *QUICK[:-1], 0).code == 0
    halving = (
        "import onnx; from onnxruntime.transformers.float16 import convert_float_to_float16 as halved\n"
        "onnx.save(halved(onnx.load('m.onnx'), keep_io_types=True), 'half.onnx')"
    )
    python_of("ort", "-c", halving, cwd=project.folder)
    done = project.harness("check", f"{MODELS}:attention", "--onnx", "half.onnx", "--torch", "latest", "--probes", 0)
    (workaround,) = done.cell(status="mismatch")["workarounds"]
    assert "2 of its 8 nodes kept in float32" in workaround["summary"]
    assert "--precision float16" in workaround["command"]
    assert workaround["command"] in done.out


def test_a_file_whose_nodes_are_out_of_order_is_run_node_by_node(python_of, pytestconfig, tmp_path):
    source = """
import sys
sys.path.insert(0, sys.argv[1])
import numpy as np, onnx, onnx.parser
from harness.workers.comparing.stepping import Stepper

graph = "g (float[1] x) => (float[1] y) { y = Neg(h) h = Add(x, x) }"
onnx.save(onnx.parser.parse_model('<ir_version: 9, opset_import: ["": 18]>' + graph), "m.onnx")
print(Stepper("m.onnx").run({"x": np.ones(1, np.float32)})["y"])
"""
    assert python_of("ort", "-c", source, pytestconfig.rootpath, cwd=tmp_path) == "[-2.]\n"


def test_a_script_does_the_same_on_smaller_files(project):
    script = """
        import torch
        from torch import nn

        torch.manual_seed(0)
        model = nn.Sequential(nn.Embedding(50, 32), nn.Linear(32, 50)).eval()
        ids = torch.tensor([[3, 1]])
        for _ in range(4):
            ids = torch.cat([ids, model(ids)[:, -1:].argmax(-1)], 1)
        print(ids.tolist())
    """
    project.write("infer.py", script)
    done = project.harness("export", "--script", "infer.py", "--precision", "float16", "--out", "files", *QUICK)
    assert done.code == 0, done.out + done.err
    assert "It was converted to float16" in done.out
    assert (project.folder / "files" / "model.onnx").stat().st_size < 0.8 * 4 * (2 * 50 * 32 + 50)
    assert project.harness("compare", "infer.py", "files", "--torch", "latest").code == 0


@given(st.integers(0, 40), st.integers(1, 45))
def test_the_least_count_that_suffices_is_found_in_few_tries(most, needed):
    tried = []
    found = _least(most, lambda count: tried.append(count) or count >= needed)
    assert found == (needed if needed <= most else None)
    assert len(tried) <= 2 * needed.bit_length()
