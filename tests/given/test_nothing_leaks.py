"""Tokens planted in a user's code reach no shipped file, results or page."""

import pytest

from harness.results.quoting import export_statement, without_comments

MODELS = """
import torch
from torch import nn


class Gated(nn.Module):
    def __init__(self):
        super().__init__()
        self.linear = nn.Linear(4, 4)

    def forward(self, x, key="none"):
        "PLANTED in a docstring"
        y = self.linear(x).relu() * len("PLANTED in a line")  # PLANTED in a comment
        if x.shape[0] > 10**9:  # PLANTED on a cited line
            return -y
        return y


def gated():
    token = "PLANTED in the function"
    return Gated(), (torch.randn(2, 4), "PLANTED as an argument"), (torch.randn(3, 4), "PLANTED as an argument")


class Branch(nn.Module):
    def forward(self, x):
        return torch.cond(x.sum() > 0, lambda x: x.sin(), lambda x: x.cos(), (x,))  # PLANTED in a subgraph


def branch():
    return Branch(), torch.randn(2, 4)


class Mended(nn.Module):
    def forward(self, x):
        return torch.nn.functional.avg_pool2d(x, 2, divisor_override=3)  # PLANTED in a mended line


def mended():
    return Mended(), torch.randn(1, 2, 4, 4)


class Window(nn.Module):
    def forward(self, x):
        token = "PLANTED beside a cited line"
        if x.shape[1] > 8:  # PLANTED on a `cited` line
            return x * 2
        return x + 1


def window():
    return Window(), torch.randn(2, 4), torch.randn(2, 5)


class Scripted(nn.Module):
    def forward(self, x):
        token = "PLANTED in what an error quotes"
        return torch.jit.script(refused)(x) if torch.onnx.is_in_onnx_export() else x + 1


def refused(x):
    return x.no_such_method("PLANTED in what TorchScript quotes")


def scripted():
    return Scripted(), torch.randn(2)
"""
FILE = "secret_folder/secret_file.py"
QUICK = ("--runtime", "ort", "--probes", "4")
FUNCTIONS = """
import onnx, onnx_ir as ir
from harness.workers.onnx import shipping
proto = onnx.parser.parse_model('''
<ir_version: 10, opset_import: ["" : 18, "pkg.secret" : 1]>
main (float[2] x) => (float[2] y) { [secret_Net_0] y = pkg.secret.secret_Net(x) }
<domain: "pkg.secret", opset_import: ["" : 18]>
secret_Net (a) => (b) { b = Neg(a) }''')
proto.functions[0].doc_string = proto.functions[0].node[0].doc_string = "secret"
proto.graph.input[0].metadata_props.add(key="secret")
model = ir.from_proto(proto)
shipping.number_functions(model)
proto = ir.to_proto(model)
shipping.drop_notes(proto)
onnx.checker.check_model(proto, full_check=True)
print(b"secret" in proto.SerializeToString(), len(proto.functions))
"""


def published(folder):
    return "".join((folder / name).read_text() for name in ("results.json", "index.html"))


@pytest.mark.parametrize(
    ("model", "torch", "exporter"),
    [
        ("gated", "latest", "dynamo"),
        ("gated", "latest", "torchscript"),
        ("branch", "latest", "dynamo"),
        ("mended", "latest", "torchscript"),
    ],
)
def test_a_shipped_file_holds_no_source_or_path(project, model, torch, exporter):
    project.write(FILE, MODELS)
    flags = ("--torch", torch, "--exporter", exporter, "--report", "report", *QUICK)
    done = project.harness("export", f"{FILE}:{model}", "--out", "m.onnx", *flags)
    assert done.code == 0, done.out + done.err
    assert ("the harness had to" in done.out) == (model == "mended")
    content = (project.folder / "m.onnx").read_bytes()
    leaks = ("PLANTED", "secret_", project.folder.name, "x.shape[0]", "self.linear(", "x.sin()", ".py")
    assert [leak for leak in leaks if leak.encode() in content] == []
    assert f'"model":"{model}"'.encode() in content
    assert "PLANTED" not in published(project.folder / "report").replace("PLANTED as an argument", "")


def test_functions_lose_their_notes_and_the_name_of_their_file(python_of, pytestconfig):
    assert python_of("onnx", "-c", FUNCTIONS, cwd=pytestconfig.rootpath).split() == ["False", "1"]


def test_results_hold_only_the_cited_lines(project):
    project.write(FILE, MODELS)
    flags = ("--torch", "1.12", "--runtime", "ort", "--exporter", "torchscript")
    done = project.harness("explain", f"{FILE}:window", f"{FILE}:scripted", *flags)
    assert done.cell(case="window")["probes"]["failed"]["code"] == "if x.shape[1] > 8"
    assert "`if x.shape[1] > 8`" in done.cell(case="window")["detail"]
    assert "no_such_method" in done.cell(case="scripted")["detail"]
    assert "PLANTED" not in published(done.folder)
    assert "PLANTED" in (done.folder / done.cell(case="window")["explanation"]["repro"]["path"]).read_text()


def test_an_audit_holds_only_the_export_call(project):
    script = """
        import torch

        def load(token):
            return torch.nn.Linear(2, 2)

        torch.onnx.export(  # PLANTED in a comment
            # PLANTED on a line of its own
            load(token="PLANTED inside"), (torch.randn(1, 2),), "m#1.onnx",
        )
        """
    project.write("script.py", script)
    done = project.harness("audit", "--torch", "1.12", *QUICK, "script.py")
    assert 'load(token=...), (torch.randn(1, 2),), "m#1.onnx"' in done.cell()["call"]
    assert "PLANTED" not in published(done.folder)


@pytest.mark.parametrize(
    ("line", "kept"),
    [
        ('if name == "#1":  # why', 'if name == "#1":'),
        ("y = f(x,  # it's open", "y = f(x,"),
        ("x)]  # closes more than it opened", "x)]"),
        ('end of a text""" + x  # why', 'end of a text""" + x'),
    ],
)
def test_a_line_need_not_be_whole_to_lose_its_comment(line, kept):
    assert without_comments(line) == kept


def test_text_that_only_shares_a_line_with_an_export_call_is_masked():
    assert export_statement('key = "token"; export(model, "m.onnx")') == 'key = ...; export(model, "m.onnx")'
    assert export_statement('load("token"), x,  # why') == "load(...), x,"
    assert export_statement('export(load("token"),  # why') == "export(load(...),"
