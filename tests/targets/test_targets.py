"""The browser's runtimes and the emulated processors show what this machine's own processor hides."""

import os
import re
import subprocess
from pathlib import Path

import pytest
from msgspec.structs import replace

from harness.environments import targets
from harness.environments.build import ensure
from harness.environments.environment import worker_environ
from harness.environments.specs import constant_spec
from harness.errors import BrokenEnvironmentError
from harness.facts.runs import PROGRAMS

MODELS = Path(__file__).with_name("models.py")
TORCH = ("--torch", "latest", "--exporter", "dynamo")
DEVICES = {"ort-web": "WebAssembly", "ort:webgpu": "adapter", "ort-arm64": "neoverse-n1", "ort-avx2": "Haswell"}


@pytest.fixture(scope="module")
def files(new_project, python_of):
    project = new_project()
    python_of("ort", Path(__file__).with_name("make_files.py"), cwd=project.folder)
    return project


def statuses(done):
    return {cell["runtime"]: cell["status"] for cell in done.cells()}


def test_a_sound_model_is_shipped_through_every_target_and_each_names_its_device(project):
    flags = ("--runtime", ",".join(DEVICES), "--probes", "4", "--report", "report")
    done = project.harness("export", f"{MODELS}:mixed", "--out", "model.onnx", *TORCH, *flags)
    done.folder = project.folder / "report"
    assert done.code == 0, done.out + done.err
    assert {name: word in done.cell(runtime=name)["device"] for name, word in DEVICES.items()} == dict.fromkeys(
        DEVICES, True
    )
    assert done.cell(runtime="ort:webgpu")["placement"]["provider"] == "WebGpuExecutionProvider"


def test_a_float16_mean_is_infinite_in_webgpu(project):
    done = project.harness(
        "check", f"{MODELS}:half_mean", *TORCH, "--runtime", "ort,ort:webgpu", "--probes", "0", "--no-workarounds"
    )
    assert statuses(done) == {"ort": "pass", "ort:webgpu": "mismatch"}
    assert done.cell(runtime="ort:webgpu")["difference"]["actual"] == "inf"


def test_a_fault_of_webgpu_gets_its_party_its_node_and_a_script(project):
    done = project.harness("explain", f"{MODELS}:offset_layer_norm", *TORCH, "--runtime", "ort:webgpu", "--probes", "0")
    cell = done.cell()
    assert (cell["status"], cell["blame"]["party"], cell["blame"]["node"]) == (
        "mismatch",
        "runtime",
        "LayerNormalization",
    )
    assert "onnxruntime_ep_webgpu" in cell["explanation"]["repro"]["text"]


def test_a_formula_that_overflows_is_the_exporters_fault(project):
    flags = ("--torch", "latest", "--exporter", "torchscript", "--runtime", "ort:webgpu", "--probes", "0")
    cell = project.harness("explain", f"{MODELS}:half_norm", *flags).cell()
    assert (cell["status"], cell["blame"]["party"]) == ("mismatch", "exporter")


def test_int8_products_saturate_without_vnni(files):
    flags = ("--inputs", "inputs.npz", "--min-snr", "30", "--runtime", "ort-web,ort-arm64,ort-avx2")
    done = files.harness("compare", "linear.onnx", "int8.onnx", *flags)
    assert statuses(done) == {"ort-web": "pass", "ort-arm64": "pass", "ort-avx2": "mismatch"}


def test_the_rounding_of_sums_in_float16_is_no_fault_and_hides_none(files):
    flags = ("--inputs", "half.npz", "--runtime", "ort:webgpu,ort-arm64")
    done = files.harness("compare", "half.onnx", "half.onnx", *flags)
    assert done.values("status") == {"pass"}
    assert done.cell(runtime="ort:webgpu")["placement"]["taken"] == 1
    assert files.harness("compare", "half.onnx", "other half.onnx", *flags).values("status") == {"mismatch"}


def test_the_browser_takes_external_weights_and_says_what_it_lacks(files):
    assert files.harness("compare", "linear.onnx", "apart.onnx", "--runtime", "ort-web").code == 0
    assert statuses(files.harness("compare", "list.onnx", "list.onnx", "--runtime", "ort-web")) == {
        "ort-web": "unsupported"
    }


def test_a_provider_gets_its_options(files):
    command = ("compare", "linear.onnx", "apart.onnx", "--inputs", "inputs.npz", "--runtime", "ort:webgpu")
    done = files.harness(*command, "--provider-option", "preferredLayout=sideways")
    assert (done.code, "Check --provider-option" in done.err, "env remove" in done.err) == (2, True, False)


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (("--provider-option", "a=1"), "is for one provider"),
        (("--runtime", "ort:cuda", "--provider-option", "use_tf32=1"), "TF32 keeps 10 bits"),
        (("--runtime", "ort:cuda", "--provider-option", "fast"), "KEY=VALUE"),
        (("--runtime", "ort:mine", "--provider-option", "library=none.so"), "the plugin none.so does not load"),
    ],
)
def test_wrong_provider_options_are_refused(files, flags, cause):
    done = files.harness("compare", "linear.onnx", "apart.onnx", *flags)
    assert (done.code, cause in done.err) == (2, True), done.err


def test_tf32_is_off_unless_it_is_asked_for(python_of):
    source = """
import os, sys
sys.path.insert(0, sys.argv[1])
from harness.workers.runtimes import _ort_providers
_ort_providers._BUILT_IN = ["CUDAExecutionProvider"]
print(_ort_providers.choose("cuda", {"use_tf32": "1"}, None).listed[0][1], os.environ.get("NVIDIA_TF32_OVERRIDE"))
print(_ort_providers.choose("cuda", {}, None).listed[0][1], os.environ.get("NVIDIA_TF32_OVERRIDE"))
"""
    printed = python_of("ort", "-c", source, Path(__file__).parents[2])
    assert printed.splitlines() == ["{'use_tf32': '1'} None", "{'use_tf32': '0'} 0"]


def test_a_target_that_cannot_be_had_is_refused_with_the_reason(monkeypatch, tmp_path):
    monkeypatch.setattr(targets, "this_machine", lambda: "windows-x86_64")
    with pytest.raises(BrokenEnvironmentError, match="only emulated on Linux x86-64, and this is windows-x86_64"):
        targets.equip(constant_spec("arm64"), tmp_path)
    spec = constant_spec("web")
    with pytest.raises(BrokenEnvironmentError, match=r"cannot install nodejs ==0\.0\.1"):
        targets.equip(replace(spec, target=replace(spec.target, conda=("nodejs ==0.0.1",))), tmp_path)


def test_relay_is_refused_without_a_build(project):
    done = project.harness("check", f"{MODELS}:mixed", "--runtime", "tvm-relay")
    assert (done.code, "--runtime-python" in done.err) == (2, True)


@pytest.mark.skipif("HARNESS_RELAY_PYTHON" not in os.environ, reason="HARNESS_RELAY_PYTHON names no build of Relay")
def test_relay_runs_the_aten_embedding_bag_that_torch_then_stopped_writing(project):
    flags = ("--torch", "1.11,1.12", "--export-type", "ONNX_ATEN", "--opset", "default", "--runtime", "tvm-relay")
    done = project.harness("run", "embedding_bag", *flags, "--runtime-python", os.environ["HARNESS_RELAY_PYTHON"])
    passed = done.cells(torch="1.11.0", status="pass")
    assert all("embedding_bag" in cell["aten_ops"] for cell in passed)
    assert not any(cell["aten_ops"] for cell in done.cells(torch="1.12.0"))


@pytest.mark.parametrize(("target", "count"), [("arm", 1), ("avx2", 1), ("webgpu", 4)])
def test_the_listed_wrong_answers_reproduce_without_the_harness(target, count):
    docs, environment = Path(__file__).parents[2] / "docs", ensure(constant_spec(target.replace("arm", "arm64")))
    programs = environment.folder / PROGRAMS
    drivers = os.pathsep.join(map(str, programs.glob("share/vulkan/icd.d/lvp_icd.*.json")))
    environ = {
        **worker_environ(own=False),
        "VK_DRIVER_FILES": drivers,
        "LD_LIBRARY_PATH": str(programs / "lib") if drivers else "",
    }
    command = [environment.python, docs / "target_findings.py", target]
    done = subprocess.run(command, env=environ, capture_output=True, text=True)
    wrong = re.findall(r"^(\w+): .* => WRONG$", done.stdout, re.MULTILINE)
    assert (done.returncode, len(wrong)) == (1, count), done.stdout + done.stderr
    assert wrong == re.findall(
        rf"^\| `({target}_\w+)`", (docs / "findings.md").read_text(encoding="utf-8"), re.MULTILINE
    )
