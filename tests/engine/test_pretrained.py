"""Real models, with no tolerance given."""

import contextlib
import shutil
import subprocess
import time
from pathlib import Path

import psutil
import pytest

from harness.environments.build import ensure
from harness.environments.environment import worker_environ
from harness.environments.specs import named_spec

EXAMPLES = Path(__file__).parent.parent.parent / "examples"
pytestmark = pytest.mark.pretrained


@pytest.mark.parametrize(("file", "package"), [("resnet.py", "timm"), ("minilm.py", "transformers")])
def test_the_example_passes_on_an_old_torch_and_the_newest(project, file, package):
    done = project.harness("check", EXAMPLES / file, "--torch", "1.13,latest", "--runtime", "ort", "--with", package)
    assert [cell["status"] for cell in done.cells() if cell["status"] != "not_applicable"] == ["pass"] * 3
    assert done.code == 0
    assert sum(package in record["packages"] for record in done.results["environments"].values()) == 2


def test_subtle_faults_in_minilm_are_mismatches(project):
    shutil.copy(EXAMPLES / "minilm.py", project.folder)
    project.write(
        "faulty.py",
        """
        import torch
        from minilm import minilm

        class Gelu(torch.nn.Module):
            def forward(self, x):
                return torch.nn.functional.gelu(x, approximate="tanh" if torch.onnx.is_in_onnx_export() else "none")

        def tanh_gelu():
            model, *examples = minilm()
            for layer in model.encoder.layer:
                layer.intermediate.intermediate_act_fn = Gelu()
            return (model, *examples)

        def wrong_epsilon():
            model, *examples = minilm()
            for module in model.modules():
                if isinstance(module, torch.nn.LayerNorm):
                    module.register_forward_pre_hook(
                        lambda norm, _: setattr(norm, "eps", 1e-5 if torch.onnx.is_in_onnx_export() else 1e-12)
                    )
            return (model, *examples)
        """,
    )
    flags = ("--exporter", "torchscript", "--runtime", "ort", "--with", "transformers", "--no-workarounds")
    done = project.harness("check", "faulty.py", "--torch", "1.13,latest", *flags)
    assert [(cell["status"], cell["cause"]) for cell in done.cells()] == [("mismatch", "wrong values")] * 4


def test_the_controller_stays_small_beside_a_model_of_2_5_gb(project):
    project.write(
        "big.py",
        """
        import torch

        def big():
            return torch.nn.Sequential(*(torch.nn.Linear(8192, 8192) for _ in range(10))), torch.randn(2, 8192)
        """,
    )
    process = project.start("check", "big.py", "--torch", "latest", "--runtime", "ort", "-j", 1, "--timeout", 1200)
    controller, peak = psutil.Process(process.pid), 0
    while process.poll() is None:
        with contextlib.suppress(psutil.NoSuchProcess):
            peak = max(peak, controller.memory_info().rss)
            time.sleep(0.05)
    print(f"the controller's peak: {peak / 2**20:.0f} MB")
    assert process.returncode == 0, process.communicate()
    assert 0 < peak < 300 * 2**20


NEWEST = ("--torch", "latest", "--runtime", "ort", "--with", "transformers")


def test_distilgpt2_decodes_eight_steps_and_one_that_ignores_its_past_is_caught(project):
    shutil.copy(EXAMPLES / "distilgpt2.py", project.folder)
    project.write(
        "forgetful.py",
        """
        import torch
        from distilgpt2 import distilgpt2

        def forgetful():
            model, *examples = distilgpt2()
            model.transformer.wpe.register_forward_pre_hook(
                lambda _, places: places[0] - places[0][:, :1] if torch.onnx.is_in_onnx_export() else None
            )
            return (model, *examples)
        """,
    )
    done = project.harness("check", "distilgpt2.py", "forgetful.py", *NEWEST, "--no-workarounds")
    assert [(cell["status"], cell["probes"]["steps"]) for cell in done.cells(case="distilgpt2")] == [("pass", 8)] * 2
    assert done.values("status", case="forgetful") == {"mismatch"}


def test_minilms_published_files_and_one_in_float16(project, python_of):
    python = ensure(named_spec("latest", ["transformers"])[0]).python
    fetch = "import sys, huggingface_hub as hub; hub.hf_hub_download(*sys.argv[1:], local_dir='.')"
    files = ["onnx/model.onnx", "onnx/model_quantized.onnx"]
    for file in files:
        command = [python, "-c", fetch, "Xenova/all-MiniLM-L6-v2", file]
        subprocess.run(command, cwd=project.folder, env=worker_environ(own=False), check=True)
    halving = "import onnx; from onnxruntime.transformers.float16 import convert_float_to_float16 as halved\n"
    python_of("ort", "-c", halving + f"onnx.save(halved(onnx.load({files[0]!r})), 'half.onnx')", cwd=project.folder)
    cells = [
        project.harness("check", EXAMPLES / "minilm.py", "--onnx", file, *NEWEST).cell()
        for file in (*files, "half.onnx")
    ]
    print(cells[1]["detail"])
    assert [cell["status"] for cell in cells] == ["pass", "inconclusive", "pass"], [cell["detail"] for cell in cells]
    assert 0 < cells[1]["losses"][0]["snr"] < 40


def test_transformers_own_exporter_is_audited_unchanged(project):
    project.write(
        "export.py",
        """
        from transformers import AutoModel, AutoTokenizer
        from transformers.exporters import OnnxConfig, OnnxExporter

        name = "sentence-transformers/all-MiniLM-L6-v2"
        inputs = AutoTokenizer.from_pretrained(name)(["One.", "And a longer one."], padding=True, return_tensors="pt")
        program, _ = OnnxExporter().export_program(AutoModel.from_pretrained(name), inputs, OnnxConfig(dynamic=True))
        OnnxExporter.save_program(program, "model.onnx")
        """,
    )
    done = project.harness("audit", "export.py", *NEWEST)
    assert {cell["exporter"]: cell["status"] for cell in done.cells()} == {"dynamo": "pass", "file": "pass"}, done.out
