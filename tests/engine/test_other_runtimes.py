"""ORT's C API, execution providers, Caffe2 and ORTModule."""

import shutil

import pytest

from harness.environments.build import ensure
from harness.environments.specs import constant_spec
from harness.results.rerun import rerun_in
from harness.results.storage import load

optional = pytest.mark.optional
OPENVINO = ("--runtime", "ort:OpenVINO", "--with", "onnxruntime-openvino")
PLAIN = ("--torch", "1.12", "--exporter", "torchscript", "--export-type", "ONNX")


@pytest.mark.slow
def test_the_c_api_gives_the_statuses_of_the_python_package(project):
    done = project.harness("run", "--tag", "founding", *PLAIN, "--runtime", "ort,ort-c")
    python, c = ([(cell["status"], cell["detail"]) for cell in done.cells(runtime=name)] for name in ("ort", "ort-c"))
    assert python == c
    assert ("pass", "") in c


@pytest.mark.slow
def test_a_library_of_ones_own_refuses_aten(project):
    (library,) = ensure(constant_spec("ort")).folder.glob("lib/*/site-packages/onnxruntime/capi/libonnxruntime.so*")
    shutil.copy(library, project.folder / "my build.so")
    flags = ("--exporter", "torchscript", "--export-type", "ONNX,ONNX_ATEN", "--runtime", "ort-c")
    done = project.harness("run", "maxpool_net", "--torch", "latest", *flags, "--ort-library", "my build.so")
    assert done.cell(export_type="ONNX", variant="my build.so")["status"] == "pass"
    assert done.cell(export_type="ONNX_ATEN")["status"] == "unsupported"
    assert "ATen is not a registered function/op" in done.cell(export_type="ONNX_ATEN")["detail"]
    results = load(done.folder / "results.json")
    assert rerun_in(results, results.cells[0]).endswith("--runtime ort-c --ort-library 'my build.so'")
    # The stored pass belongs to the library's content, not to its path.
    project.write("my build.so", "no library")
    done = project.harness("run", "maxpool_net", "--torch", "latest", *flags, "--ort-library", "my build.so")
    assert (done.code, "does not load as ONNX Runtime's shared library" in done.err) == (2, True)


def test_a_provider_that_the_build_lacks_is_an_error(project):
    done = project.harness("run", "maxpool_net", *PLAIN, "--runtime", "ort:cuda")
    assert done.code == 2
    assert "no provider 'cuda'. It has: " in done.err
    assert "cpu" in done.err


def test_a_provider_that_takes_no_node_gets_no_pass(project):
    done = project.harness("run", "maxpool_net", *PLAIN, "--runtime", "ort:azure,ort:cpu")
    idle, busy = done.cell(runtime="ort:azure"), done.cell(runtime="ort:cpu")
    assert (idle["status"], idle["placement"]["taken"]) == ("unsupported", 0)
    assert (busy["status"], busy["placement"]["taken"]) == ("pass", busy["placement"]["nodes"])


@optional
def test_openvino_says_how_much_it_ran(project):
    project.write(
        "m.py",
        """
        import torch

        class Distinct(torch.nn.Module):
            def forward(self, x):
                return x.det()

        def left_to_the_cpu():
            return Distinct(), torch.randn(2, 3, 3)
        """,
    )
    done = project.harness("check", "maxpool_net", "m.py", *PLAIN, *OPENVINO, "--no-workarounds")
    net, left = done.cell(case="maxpool_net"), done.cell(case="left_to_the_cpu")
    assert (net["status"], net["placement"]["provider"]) == ("pass", "OpenVINOExecutionProvider")
    assert net["placement"]["taken"] == net["placement"]["nodes"] > 0
    assert (left["status"], left["placement"]["taken"]) == ("unsupported", 0)


@optional
def test_caffe2_runs_the_aten_node_that_ort_refuses(project):
    flags = ("--export-type", "ONNX_ATEN_FALLBACK", "--opset", "default", "--runtime", "caffe2,ort")
    done = project.harness("run", "group_norm_64", "--torch", "torch110", *flags)
    assert {cell["runtime"]: cell["status"] for cell in done.cells(aten_ops=["group_norm"])} == {
        "caffe2": "pass",
        "ort": "unsupported",
    }
    assert any(record.get("caffe2") for record in done.results["environments"].values())


@optional
def test_max_pool_in_ortmodule(project):
    done = project.harness("run", "maxpool_net", "--exporter", "ortmodule,ortmodule-native,ortmodule-unregistered")
    default, native = done.cell(exporter="ortmodule"), done.cell(variant="ortmodule-native")
    assert (default["status"], default["runtime"], default["torch"]) == ("pass", "ort-training", "2.1.2")
    assert "max_pool2d_with_indices" in default["aten_ops"]
    assert (native["status"], native["aten_ops"], native["operators"]["MaxPool"]) == ("pass", [], 2)
    crashed = done.cell(exporter="ortmodule-unregistered")
    assert (crashed["status"], "in backward" in crashed["detail"]) == ("crash", True)


@optional
def test_ortmodule_compares_gradients_and_never_falls_back_to_eager(project):
    project.write(
        "m.py",
        """
        import torch

        class Detaches(torch.nn.Linear):
            def forward(self, x):
                bias = self.bias * 2 - self.bias.data if torch.onnx.is_in_onnx_export() else self.bias
                return x @ self.weight.t() + bias

        def wrong_gradient():
            return Detaches(3, 3), torch.randn(2, 3)

        def not_exportable():
            return torch.nn.AdaptiveMaxPool3d(3), torch.randn(1, 2, 8, 8, 8)
        """,
    )
    done = project.harness("check", "m.py", "--runtime", "ort-training", "--no-workarounds")
    wrong = done.cell(case="wrong_gradient")
    assert (wrong["status"], "the gradient of bias" in wrong["detail"]) == ("mismatch", True)
    assert done.cell(case="not_exportable")["status"] == "export_error"
