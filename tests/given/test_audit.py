"""`harness audit` on scripts as people write them."""

import shlex

import pytest

import harness
from harness.results.rerun import rerun_in
from harness.results.storage import PLAIN, load

ORT = ("--runtime", "ort")
PLAIN_SCRIPT = """
    import sys
    import torch

    open("runs.txt", "a").write("ran\\n")
    print("exporting", sys.argv[1:])
    torch.onnx.export(torch.nn.Linear(4, 2), torch.randn(3, 4, requires_grad=True), sys.argv[1])
"""
MANY = """
    import io, os, shutil
    import onnx, torch
    from torch.onnx import export as write

    class Encoder(torch.nn.Module):
        def forward(self, ids, mask, kinds=None, scale=2.0):
            return ids * mask * scale + (0 if kinds is None else kinds * 3)

    class Window(torch.nn.Module):
        def forward(self, x):
            return x[:, -512:].mean(1) if x.shape[1] > 512 else x.mean(1)

    class Fast(torch.nn.Module):
        def forward(self, x):
            return x + 1 if torch.is_grad_enabled() else x - 1

    torch.set_num_threads(2)
    torch.randn(300, 300) @ torch.randn(300, 300)
    layer, x = torch.nn.Linear(4, 2).eval(), torch.randn(3, 4)
    ids, mask, kinds = torch.randn(3, 2, 5).unbind()
    old = {"dynamo": False}
    write(layer, (x,), "early.onnx", **old)
    layer.weight.data += 1
    write(layer, (x,), io.BytesIO(), **old)
    write(layer, (x,)).save("program.onnx")
    write(Encoder(), (ids, kinds, mask), "swapped.onnx", input_names=["ids", "kinds", "mask"], **old)
    write(Encoder(), (ids, {"kinds": kinds, "mask": mask}), "keywords.onnx", input_names=["a", "b", "c"], **old)
    keywords = {"kinds": kinds, "mask": mask}
    write(Encoder().eval(), (ids,), "dynamo keywords.onnx", kwargs=keywords, input_names=["a", "b", "c"])
    long = torch.randn(2, 16, 4)
    write(Window(), (long,), "window.onnx", input_names=["x"], dynamic_axes={"x": [1]}, **old)
    write(torch.export.export(Window(), (long,), dynamic_shapes=({1: torch.export.Dim.DYNAMIC},)), f="captured.onnx")
    with torch.no_grad():
        write(Fast(), (x,), "no_grad.onnx", **old)
    write(layer, (x,), "moving.onnx", **old)
    os.rename("moving.onnx", "moved.onnx")
    write(layer, (x,), "edited.onnx", **old)
    graph = onnx.load("edited.onnx")
    next(one for one in graph.graph.node[0].attribute if one.name == "alpha").f = 2
    onnx.save(graph, "edited.onnx")
    graph = onnx.load("early.onnx")
    graph.graph.name = "renamed"
    onnx.save(graph, "derived.onnx")
"""


@pytest.fixture(scope="module")
def many(new_project):
    project = new_project()
    project.write("many.py", MANY)
    return project.harness("audit", "many.py", "--torch", "latest", *ORT)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("case", "exporter", "status", "said"),
    [
        ("early.onnx", "torchscript", "pass", ""),
        ("export 2", "torchscript", "pass", ""),
        ("program.onnx", "dynamo", "pass", ""),
        ("swapped.onnx", "torchscript", "mismatch", "input kinds goes to the parameter mask"),
        ("keywords.onnx", "torchscript", "pass", ""),
        ("dynamo keywords.onnx", "dynamo", "pass", ""),
        ("window.onnx", "torchscript", "mismatch", "wrong from 513"),
        ("captured.onnx", "dynamo", "mismatch", "wrong from 513"),
        ("no_grad.onnx", "torchscript", "pass", ""),
        ("moved.onnx", "torchscript", "pass", ""),
        ("edited.onnx", "torchscript", "pass", ""),
        ("edited.onnx", "file", "mismatch", "values differ"),
        ("derived.onnx", "file", "pass", ""),
    ],
)
def test_each_export_and_each_changed_file_is_a_case(many, case, exporter, status, said):
    cell = many.cell(case=case, exporter=exporter)
    assert cell["status"] == status, cell["detail"]
    assert said in cell["detail"]
    assert (len(many.cells()), many.code) == (13, 1)


def test_the_script_runs_once_and_its_file_lands_where_it_put_it(project):
    project.write("my export.py", PLAIN_SCRIPT)
    done = project.launch("audit", "--torch", "1.12", *ORT, "my export.py", "--", "-m.onnx")
    assert (done.code, done.cell()["case"]) == (0, "-m.onnx"), done.err
    assert "exporting ['-m.onnx']" in done.err
    assert (project.folder / "runs.txt").read_text() == "ran\n"
    assert (project.folder / "-m.onnx").is_file()
    results = load(done.folder / PLAIN)
    assert project.harness(*shlex.split(rerun_in(results, results.cells[0]))[1:]).code == 0


@pytest.mark.parametrize(
    ("body", "code", "said"),
    [
        ("", 2, "exported nothing"),
        ("open('absent.pt')", 2, "failed before it exported anything: script.py:2: FileNotFoundError"),
        ("raise SystemExit('no GPU')", 2, "exited with 1 before it exported anything. It last printed: no GPU"),
        ("torch.onnx.export(torch.nn.ReLU(), torch.ones(2), 'm.onnx'); 1 / 0", 2, "failed after its last export"),
        ("torch.onnx.export(torch.nn.AdaptiveMaxPool1d(2), torch.ones(1, 1, 3), 'm.onnx')", 1, "export_error"),
    ],
)
def test_a_script_that_fails_gets_its_cause(project, body, code, said):
    project.write("script.py", f"import torch\n{body}")
    done = project.harness("audit", "script.py", "--torch", "1.12", *ORT)
    assert done.code == code
    assert said in done.err + done.out


@pytest.mark.slow
def test_a_script_that_quantises_its_file_gets_the_figures_of_what_it_leaves(project):
    script = """
        import torch
        from onnxruntime.quantization import quantize_dynamic

        torch.onnx.export(torch.nn.Linear(32, 32), torch.randn(1, 4, 32), "model.onnx", dynamo=False)
        quantize_dynamic("model.onnx", "small.onnx")
    """
    done = project.harness(
        "audit", project.write("script.py", script), "--torch", "latest", *ORT, "--with", "onnxruntime"
    )
    assert [(cell["case"], cell["status"]) for cell in done.cells()] == [
        ("model.onnx", "pass"),
        ("small.onnx", "inconclusive"),
    ]


def test_a_trace_is_compared_with_the_model_that_it_froze(project):
    script = """
        import torch

        class Sign(torch.nn.Module):
            def forward(self, x):
                return x * 2 if x.sum() > 0 else x - 1

        torch.onnx.export(torch.jit.trace(Sign(), torch.ones(3)), torch.ones(3), "model.onnx")
    """
    cell = project.harness("audit", project.write("script.py", script), "--torch", "1.12", *ORT).cell()
    assert (cell["status"], cell["probes"]["failed"]["source"]) == ("mismatch", "script.py:6")


def test_the_python_api_audits(project):
    project.write("script.py", PLAIN_SCRIPT)
    with project.entered():
        verdict = harness.audit("script.py", "out.onnx", torch="1.12", runtime="ort")
    assert verdict
    assert "pass script.py:out.onnx: torchscript" in str(verdict)
