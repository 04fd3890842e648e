"""A wrong call gets exit 2, its cause and no traceback."""

import subprocess
import sys

import pytest

from harness.results.storage import load, save
from tests.results.invented import cell, results

TORCH = ("--torch", "1.12")


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["run", "--torch", "torch1122"], "Did you mean 'torch112'? Choose from: latest, all"),
        (["run", "--runtime", "tmv"], "Choose from: ort, tvm"),
        (["run", "--exporter", "dinamo"], "Did you mean 'dynamo'?"),
        (["run", "--export-type", "aten"], "ONNX_ATEN_FALLBACK"),
        (["run", "--opset", "new"], "unknown opset"),
        (["run", "--shard", "0/3"], "I from 1 to N"),
        (["run", "--rtol", "nan"], "rtol cannot be"),
        (["run", "--memory", "lots"], "such as 500M"),
        (["run", "-j", "100000"], "from 1 to 256"),
        (["run", "--with=--index-url=x"], "neither a requirement"),
        (["run", "--cases", "nowhere"], "no such file or folder"),
        (["run", "--python", "nowhere"], "neither an interpreter"),
        (["run", "--python", sys.executable, *TORCH], "give one"),
        (["run", "--exporter", "ortmodule", "--runtime", "tvm"], "cannot run"),
        (["run", "--ort-library", "x.so"], "add --runtime ort-c"),
        (["run", "maxpool_net", "gruop_norm", *TORCH], "Did you mean 'group_norm'?"),
        (["run", "--tag", "fonding", *TORCH], "Did you mean 'founding'?"),
        (["run", "maxpool_net", "--exporter", "dynamo", *TORCH], "nothing applicable"),
        (["run", "maxpool_net", "--opset", "99", *TORCH], "no opset 99"),
        (["check", "missing.py"], "missing.py: no such file"),
        (["check", "model.onnx"], "is not FILE.py"),
        (["env", "lock", "torch9"], "unknown matrix entry"),
        (["env", "lock", ""], "NAME cannot be '': it names nothing"),
        (["run", "--tag", ","], "--tag cannot be ',': it names nothing"),
        (["chek"], "Did you mean 'check'?"),
    ],
)
def test_a_wrong_call(project, arguments, words):
    done = project.harness(*arguments)
    assert (done.code, "Traceback" in done.err) == (2, False), done.err
    assert words in done.err


FILES = {
    "syntax.py": ("import torch\ndef f(:\n", "syntax.py:2: SyntaxError"),
    "imports.py": ("import torch\nimport timm\n", "imports.py:2: ModuleNotFoundError: No module named 'timm'. Add"),
    "empty.py": ("def main():\n    return 1, 2\n", "empty.py has no model function"),
    "returns.py": ("\ndef f():\n    return 1, 2\n", "returns.py:2: f() must return `model, example`"),
    "builds.py": ("def f():\n    1 / 0\n    return 1, 2\n", "builds.py:2: ZeroDivisionError"),
    "raises.py": ("import torch\ndef f():\n    return torch.nn.Linear(2, 2), torch.ones(3)\n", "raises in eager"),
    "unlike.py": (
        "import torch\ndef f():\n    return torch.nn.ReLU(), torch.ones(3), torch.ones(3, 1)\n",
        "1-d torch.float32 tensor in example 1 and a 2-d",
    ),
    "sparse.py": (
        "import torch\ndef f():\n    return torch.nn.Identity(), torch.eye(2).to_sparse()\n",
        "the harness cannot carry the input",
    ),
}


@pytest.fixture(scope="module")
def mixed(new_project):
    project = new_project()
    for name, (text, _) in FILES.items():
        project.write(name, text)
    fine = (
        "\ufeffimport torch\r\n# é\r\ndef fine():\r\n    return torch.nn.ReLU(), torch.ones(1, 3), torch.ones(2, 3)\r\n"
    )
    (project.folder / "My [red]Model.PY").write_bytes(fine.encode())
    return project.harness("check", *FILES, "My [red]Model.PY", "raises.py:g", *TORCH, "--runtime", "ort")


@pytest.mark.parametrize("name", FILES)
def test_a_wrong_model_file(mixed, name):
    assert (mixed.code, "Traceback" in mixed.err) == (2, False)
    assert FILES[name][1] in mixed.err


def test_a_wrong_file_costs_only_its_own_cells_and_blames_no_library(mixed):
    assert mixed.values("status", exporter="torchscript") == {"pass", "harness_error"}
    assert mixed.cell(status="pass")["file"] == "My [red]Model.PY"
    assert "My [red]Model.PY:fine" in mixed.out
    assert "--with timm" in mixed.err
    assert "unknown model function 'g'. Choose from: f" in mixed.err


def test_a_wrong_call_leaves_earlier_results(project):
    earlier = save(results(cell()), project.folder / "reports/latest")
    done = project.harness("run", "nothing_like_it", *TORCH)
    assert (done.code, "unknown case" in done.err, load(earlier)) == (2, True, results(cell()))


def test_an_unknown_setting_gets_a_suggestion(project):
    (project.folder / "pyproject.toml").write_bytes(b'\xef\xbb\xbf[tool.harness]\r\nruntimes = ["ort"]\r\n')
    done = project.harness("run")
    assert (done.code, "unknown setting 'runtimes'. Did you mean 'runtime'?" in done.err) == (2, True)


@pytest.mark.parametrize("arguments", [["-m", "harness", "--help"], ["-c", "import pytest_onnx_conforms"]])
def test_nothing_heavy_is_imported(arguments):
    done = subprocess.run([sys.executable, "-X", "importtime", *arguments], capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert imported & {"harness", "pytest_onnx_conforms"}
    assert not imported & {"torch", "onnx", "onnxruntime", "tvm", "numpy", "jinja2", "harness.engine"}
    assert not imported & {"psutil", "rich", "harness.environments"}
