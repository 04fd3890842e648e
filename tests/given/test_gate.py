"""Whatever a command had in scope and did not judge is in its results, and keeps it from exiting with 0."""

import pytest

MODELS = """
    import torch

    class Detector(torch.nn.Module):
        def forward(self, x):
            return {"scores": x.sigmoid(), "boxes": x[x.isnan()]}

    def detector():
        return Detector().eval(), torch.randn(6)
"""
EXPORT = """
    import torch
    from models import detector

    torch.onnx.export(*detector(), "model.onnx", input_names=["x"], output_names=["confidence", "boxes"])
"""
AFTERWARDS = """
    import onnx
    from onnx import helper

    graph = onnx.load("model.onnx")
    graph.graph.node.append(helper.make_node("Neg", ["confidence"], ["added"]))
    graph.graph.output.append(helper.make_tensor_value_info("added", onnx.TensorProto.FLOAT, [6]))
    onnx.save(graph, "added.onnx")
"""
TARGET, BOXES = "models.py:detector", ("--waive", "boxes")


@pytest.fixture(scope="module")
def user(new_project, python_of):
    project = new_project()
    project.write("models.py", MODELS)
    project.write("export.py", EXPORT)
    python_of("1.12", project.write("edit.py", EXPORT + AFTERWARDS), cwd=project.folder)
    project.write("catalogue/models.py", MODELS)
    return project


@pytest.mark.parametrize(
    ("command", "name"),
    [
        (("check", TARGET, "--exporter", "torchscript"), "boxes"),
        (("run", "--cases", "catalogue", "--exporter", "torchscript", "--export-type", "ONNX"), "boxes"),
        (("check", TARGET, "--onnx", "model.onnx"), "boxes"),
        (("check", TARGET, "--onnx", "added.onnx", "--bind", "confidence=scores", *BOXES), "added"),
        (("audit", "export.py"), "boxes"),
        (("audit", "edit.py", *BOXES), "added"),
        (("compare", "model.onnx", "model.onnx"), "boxes"),
        (("compare", "model.onnx", "added.onnx", *BOXES), "added"),
        (("export", TARGET, "--out", "shipped.onnx"), "boxes"),
    ],
)
def test_what_was_not_judged_is_no_pass_until_it_is_waived_by_name(user, command, name):
    flags = () if command[0] == "compare" else ("--torch", "1.12", "--runtime", "ort", "--probes", 4)
    refused = user.harness(*command, *flags)
    assert refused.code == 1, refused.out + refused.err
    assert f"--waive {name}" in " ".join(refused.out.split())
    assert not (user.folder / "shipped.onnx").exists()
    waived = user.harness(*command, *flags, "--waive", name)
    assert waived.code == 0, waived.out + waived.err
