"""What `harness audit` does with a script's files: it harms none, and accounts for each."""

import os
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil
import pytest

from harness.auditing.publishing import publish

QUICK = ("--probes", "0")
DESTRUCTIVE = """
    import glob, os, shutil, subprocess, sys, tempfile, time
    import onnx, torch

    print("starts with", len(glob.glob("**/*.onnx", recursive=True)), open("weights.bin").read())
    outside, x = sys.argv[1], torch.randn(3, 32)
    torch.onnx.export(torch.nn.Linear(32, 32).eval(), (x,), "link.onnx")
    graph = onnx.load("link.onnx")
    os.remove("weights.bin")
    onnx.save(graph, "model.onnx", save_as_external_data=True, location="weights.bin")
    subprocess.run(["cp", "model.onnx", "weights.bin", outside], check=True)
    os.rename("old", "older")
    shutil.rmtree("older")
    with tempfile.NamedTemporaryFile(dir="/dev/shm", delete=False) as draft:
        draft.write(b"new")
    os.replace(draft.name, "model.onnx.log")
    if sys.argv[2:]:
        print("waiting", flush=True)
        time.sleep(600)
"""
ORIGINALS = ("model.onnx", "weights.bin", "model.onnx.data", "model.onnx.log", "old/a.onnx", "blobs/b")


@pytest.fixture
def outside(project, tmp_path_factory):
    project.write("script.py", DESTRUCTIVE)
    for name in ORIGINALS:
        project.write(name, "mine")
    (project.folder / "link.onnx").symlink_to(project.folder / "blobs/b")
    folder = tmp_path_factory.mktemp("outside")
    (folder / "model.onnx").write_text("mine")
    return folder


def state(*folders):
    files = [path for folder in folders for path in folder.rglob("*") if "reports" not in path.parts]
    return {path: (path.read_bytes(), path.lstat().st_ctime_ns) for path in files if path.is_file()}


@pytest.mark.slow
def test_with_several_torches_nothing_is_touched_and_each_run_keeps_its_files(project, outside):
    before = state(project.folder, outside)
    done = project.harness("audit", "--torch", "1.12,latest", *QUICK, "script.py", "--", outside)
    assert done.code == 0, done.out + done.err
    assert state(project.folder, outside) == before
    assert done.err.count("starts with 3 mine") == 2
    names = {"link.onnx", "model.onnx", os.path.relpath(outside / "model.onnx", project.folder)}
    assert sorted(cell["case"] for cell in done.cells()) == sorted([*names, *names])
    for pattern in ("link.onnx", "model.onnx", "weights.bin", f"_outside{outside}/weights.bin"):
        assert len({path.read_bytes() for path in done.folder.glob(f"files/torch-*/{pattern}")}) == 2


def test_a_run_that_is_killed_has_touched_nothing(project, outside, tmp_path_factory):
    before = state(project.folder, outside)
    process = project.start("audit", "--torch", "1.12,latest", "script.py", "--", outside, "wait")
    logs = Path(project.environ["HARNESS_HOME"], "store/scratch")
    while not any("waiting" in log.read_text() for log in logs.glob("*/*/output.txt")):
        assert process.poll() is None, process.communicate()
        time.sleep(0.1)
    for started in [psutil.Process(process.pid), *psutil.Process(process.pid).children(recursive=True)]:
        started.send_signal(signal.SIGKILL)
    process.communicate()
    assert state(project.folder, outside) == before


def test_without_namespaces_the_script_does_not_run(project, outside):
    before = state(project.folder, outside)
    forbidding = ["unshare", "-Ur", "sh", "-c", 'echo 0 > /proc/sys/user/max_mnt_namespaces && exec "$@"', "sh"]
    command = [sys.executable, "-m", "harness", "audit", "--torch", "1.12,latest", "script.py", "--", outside]
    done = subprocess.run(
        [*forbidding, *command], cwd=project.folder, env=project.environ, capture_output=True, text=True
    )
    assert done.returncode == 2
    assert "Audit one torch at a time" in " ".join(done.stderr.split())
    assert state(project.folder, outside) == before


ORDINARY_USER = """
import ctypes, os, subprocess, sys
from harness.workers.auditing.private_view import PrivateView

folder = sys.argv[1]
if os.geteuid() == 0:
    os.chown(folder, 65534, 65534)
    os.setgroups([])
    os.setgid(65534)
    os.setuid(65534)
    ctypes.CDLL(None).prctl(4, 1, 0, 0, 0)  # dumpable, as a process is that the user has started
os.chdir(folder)
os.mkdir("store")
open("model.onnx", "w").write("mine")
if os.fork() == 0:
    view = PrivateView("store/view", [folder])
    view.enter(["store"])
    subprocess.run("echo new > model.onnx", shell=True, check=True)
    print(open("model.onnx").read().strip(), *view.written(), flush=True)
    os._exit(0)
os.wait()
print(open("model.onnx").read())
subprocess.run(["rm", "-r", "store"], check=True)
"""


def test_an_ordinary_user_gets_a_private_view():
    with tempfile.TemporaryDirectory(dir="/var/tmp", prefix="a, b:") as folder:
        done = subprocess.run([sys.executable, "-c", ORDINARY_USER, folder], capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, f"new {folder}/model.onnx\nmine\n"), done.stderr


def test_an_earlier_runs_files_are_replaced_only_if_nobody_has_changed_them(tmp_path):
    def published():
        (tmp_path / "left").mkdir()
        (tmp_path / "left/model.onnx").write_text("ours")
        return publish(tmp_path / "left", tmp_path / "out", "1.12.0")

    first = published()
    assert published() == first
    (first / "model.onnx").write_text("edited")
    assert published().name == "torch-1.12.0-2"
    assert (first / "model.onnx").read_text() == "edited"


LEAVING = """
    import os, subprocess, sys
    import numpy as np, onnx, torch
    from onnx import helper, numpy_helper

    x, names = torch.randn(3, 8), {"input_names": ["x"], "output_names": ["y"]}
    for name in "ab":
        torch.onnx.export(torch.nn.Linear(8, 8, bias=False), x, f"{name}.onnx", **names)

    def edited(name, factor=1.0, input_name="x"):
        model = onnx.load(name)
        weight = model.graph.initializer[0]
        weight.CopyFrom(numpy_helper.from_array(numpy_helper.to_array(weight) * np.float32(factor), weight.name))
        model.graph.node[0].input[0] = model.graph.input[0].name = input_name
        model.graph.name = "edited"
        return model

    first, second = edited("a.onnx", 1 + 1e-7), edited("b.onnx")
    onnx.save(first, "from a.onnx")
    onnx.save(second, "b.onnx")
    onnx.save(edited("a.onnx", 1, "INPUT__0"), "renamed.ONNX")
    onnx.save(edited("a.onnx", -1, "INPUT__0"), "renamed and wrong.onnx")
    onnx.save(edited("a.onnx", 2), "draft.onnx")
    subprocess.run(["cp", "draft.onnx", sys.argv[1]], check=True)
    os.system("mkdir deep && cp draft.onnx deep/model.bin")
    os.remove("draft.onnx")
    ends = [[helper.make_tensor_value_info(name, 1, [2])] for name in "pq"]
    for name in ("stray.onnx", "waived.onnx"):
        onnx.save(helper.make_model(helper.make_graph([helper.make_node("Neg", "p", "q")], "g", *ends)), name)
    open("mobile.ort", "wb").write(b"\\x14\\0\\0\\0ORTM")
"""


@pytest.fixture(scope="module")
def leaving(new_project, tmp_path_factory):
    project = new_project()
    project.write("script.py", LEAVING)
    project.write("earlier.onnx", "not the script's")
    flags = ("--torch", "1.12", *QUICK, "--waive", "waived.onnx", "--bind", "INPUT__0=input")
    return project.harness("audit", *flags, "script.py", "--", tmp_path_factory.mktemp("outside") / "child.onnx")


@pytest.mark.parametrize(
    ("name", "status", "said"),
    [
        ("from a.onnx", "pass", ""),
        ("b.onnx", "pass", ""),
        ("renamed.ONNX", "pass", ""),
        ("renamed and wrong.onnx", "mismatch", "values differ"),
        ("child.onnx", "mismatch", "values differ"),
        ("model.bin", "mismatch", "values differ"),
        ("stray.onnx", "inconclusive", "--waive stray.onnx"),
        ("waived.onnx", "not_applicable", "is waived"),
        ("mobile.ort", "inconclusive", ".ort format"),
    ],
)
def test_each_file_that_is_left_is_a_cell(leaving, name, status, said):
    (cell,) = [cell for cell in leaving.cells(exporter="file") if Path(cell["case"]).name == name]
    assert (cell["status"], said in cell["detail"]) == (status, True), cell["detail"]
    assert (len(leaving.cells()), leaving.code) == (11, 1), leaving.err


def test_a_binding_that_names_nothing_and_a_file_that_does_not_open_are_problems(project):
    script = """
        import torch

        torch.onnx.export(torch.nn.ReLU(), torch.ones(2), "m.onnx")
        open("cut.onnx", "w").write("half a file")
    """
    done = project.harness(
        "audit", project.write("script.py", script), "--torch", "1.12", *QUICK, "--bind", "typo=input"
    )
    assert done.code == 2
    assert [("cut.onnx" in text, "'typo'" in text) for text in done.results["problems"]] == [
        (True, False),
        (False, True),
    ]


SEVERAL_EXPORTS = """
    import sys
    import onnx, onnxruntime, torch
    from onnx import helper
    from onnxruntime.quantization import quantize_dynamic

    class Decoder(torch.nn.Linear):
        def forward(self, x, past=None):
            return super().forward(x) if past is None else super().forward(x) + past

    def export(model, name, *inputs):
        names = {"input_names": ["x", "past"][: len(inputs)], "output_names": ["y"]}
        torch.onnx.export(model, inputs, name, **names, dynamo=False)

    x, past = torch.randn(2, 3, 32).unbind()
    decoder = Decoder(32, 32)
    export(decoder, "first.onnx", x)
    export(decoder, "later.onnx", x, past)
    export(Decoder(32, 32), "other.onnx", x)
    first, later, other = map(onnx.load, ["first.onnx", "later.onnx", "other.onnx"])
    quantize_dynamic(first, "small.onnx", reduce_range=True)

    first, later = map(onnx.load, ["first.onnx", "later.onnx"])
    branches = {
        f"{name}_branch": helper.make_graph(model.graph.node, name, [], model.graph.output)
        for name, model in (("then", later), ("else", first))
    }
    switch = helper.make_node("If", ["use_cache_branch"], ["merged"], **branches)
    inputs = [*later.graph.input, helper.make_tensor_value_info("use_cache_branch", onnx.TensorProto.BOOL, [1])]
    outputs = [helper.make_tensor_value_info("merged", 1, [3, 32])]
    later.graph.CopyFrom(helper.make_graph([switch], "merged", inputs, outputs, later.graph.initializer))
    onnx.save(later, "merged.onnx")

    options = onnxruntime.SessionOptions()
    options.optimized_model_filepath = "".join(reversed(sys.argv[1]))
    onnxruntime.InferenceSession("other.onnx", options)
"""


@pytest.mark.slow
def test_files_are_traced_to_their_exports_whatever_was_read_last(project, tmp_path_factory):
    optimised = tmp_path_factory.mktemp("outside") / "optimised.onnx"
    flags = ("--torch", "latest", "--with", "onnxruntime", *QUICK, "--min-snr", "20")
    done = project.harness("audit", *flags, project.write("script.py", SEVERAL_EXPORTS), "--", str(optimised)[::-1])
    statuses = {Path(cell["case"]).name: cell["status"] for cell in done.cells(exporter="file")}
    assert set(statuses) == {"small.onnx", "optimised.onnx", "merged.onnx as first.onnx", "merged.onnx as later.onnx"}
    assert (set(statuses.values()), done.code) == ({"pass"}, 0), done.out + done.err
