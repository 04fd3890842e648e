"""The reports that the project began with, on the real releases."""

import pytest

history = pytest.mark.history
ATEN = ("--exporter", "torchscript", "--export-type", "ONNX_ATEN", "--opset", "default")


@pytest.mark.parametrize(
    ("torch", "mode", "status"),
    [
        pytest.param("1.11.0", "honoured", "unsupported", marks=history),
        ("1.12.0", "ignored", "pass"),
        pytest.param("1.13.0", "ignored", "pass", marks=history),
        pytest.param("1.13.1", "honoured", "unsupported", marks=history),
    ],
)
def test_onnx_aten_is_ignored_for_three_releases(project, torch, mode, status):
    done = project.harness("run", "embedding_bag_10x3", "maxpool_net", "--torch", torch, *ATEN, "--runtime", "ort")
    assert {(cell["torch"], cell["mode"], cell["status"]) for cell in done.cells()} == {(torch, mode, status)}
    assert done.code == 0


@pytest.mark.parametrize(
    ("torch", "mode", "status", "aten_ops"),
    [
        pytest.param("1.11.0", "needless_aten", "unsupported", ["group_norm"], marks=history),
        ("1.12.0", "honoured", "pass", []),
    ],
)
def test_group_norm_under_fallback(project, torch, mode, status, aten_ops):
    flags = ("--export-type", "onnx_aten_fallback", "--opset", "default", "--runtime", "ORT")
    cell = project.harness("run", "GROUP_NORM_64", "--torch", torch, *flags).cell()
    assert (cell["mode"], cell["status"], cell["aten_ops"]) == (mode, status, aten_ops)


@history
@pytest.mark.parametrize("torch", ["2.5.1", "2.6.0", "2.11.0", "2.13.0"])
def test_adaptive_max_pool_under_dynamo(project, torch):
    flags = ("--exporter", "dynamo", "--export-type", "ONNX", "--runtime", "ort")
    done = project.harness("run", "adaptive*[size=1]", "amax", "--torch", torch, *flags)
    for dims in (1, 2, 3):
        cell = done.cell(case=f"adaptive_max_pool{dims}d[size=1]")
        assert cell["status"] == ("pass" if torch == "2.13.0" else "export_error")
    assert ("aten.adaptive_max_pool3d" in cell["detail"]) == (torch != "2.13.0")
    assert (
        done.cell(case="global_amax3d")["status"] == done.cell(case="adaptive_avg_pool3d[size=1]")["status"] == "pass"
    )


@history
def test_a_failed_export_leaves_no_report_in_the_users_folder(project):
    flags = ("--torch", "2.4", "--exporter", "dynamo,dynamo_export", "--export-type", "ONNX", "--runtime", "ort")
    done = project.harness("run", "adaptive_max_pool3d[size=1]", *flags, "--opset", "default", "--no-cache")
    assert [cell["status"] for cell in done.cells()] == ["export_error"] * 2
    assert list(project.folder.glob("*.sarif")) == []


def test_dynamo_ignores_onnx_aten_and_an_opset_that_it_cannot_reach(project):
    flags = ("--exporter", "dynamo", "--export-type", "ONNX,ONNX_ATEN", "--runtime", "ort", "--no-workarounds")
    done = project.harness("check", "embedding_bag_10x3", "--torch", "latest", *flags, "--verbose")
    cell = done.cell(export_type="ONNX_ATEN", opset_requested=None)
    assert (cell["mode"], cell["status"]) == ("ignored", "pass")
    assert done.cell(export_type="ONNX", opset_requested=10)["opset"] == 18
    assert done.code == 1
    assert "opset_version=10" not in done.out


def test_embedding_bag_is_a_loop_that_tvm_lacks(project):
    done = project.harness("run", "embedding_bag_10x3", "--torch", "torch112", "--export-type", "ONNX")
    assert done.values("status", runtime="ort") == {"pass"}
    cell = done.cell(runtime="tvm", opset_requested=None)
    assert (cell["status"], cell["opset"]) == ("unsupported", 13)
    assert "Loop" in cell["detail"]


@history
def test_tvm_lacks_the_aten_form_of_embedding_bag_too(project):
    cell = project.harness("run", "embedding_bag_10x3", "--torch", "1.11", *ATEN, "--runtime", "tvm").cell()
    assert cell["status"] == "unsupported"
    assert "embedding_bag" in cell["aten_ops"]


@history
def test_torch_1_2_leaks_group_norm(project):
    flags = ("--export-type", "ONNX", "--opset", "default", "--runtime", "ort")
    cell = project.harness("run", "group_norm_64", "--torch", "torch12", *flags).cell()
    assert (cell["torch"], cell["mode"], cell["aten_ops"]) == ("1.2.0", "leaked", ["group_norm"])
