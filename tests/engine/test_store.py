import os

import pytest

from harness.files import file_digest
from harness.judge.outcome import End
from harness.runner.store import Store
from harness.runner.worker import Reply
from tests.deadlines import timed_out

FLAGS = ("--torch", "1.12", "--export-type", "ONNX", "--exporter", "torchscript", "--runtime", "ort")
MODEL = """
    import torch
    from neighbour import FACTOR

    class Scale(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.shift = float(open("shift.txt").read())

        def forward(self, x):
            return x * FACTOR + self.shift if torch.onnx.is_in_onnx_export() else x * 2 + 1

    def scale():
        return Scale(), torch.randn(3)
"""


def put(store, key, size=10):
    folder = store.scratch / key
    folder.mkdir()
    (folder / "data").write_bytes(key.encode() * size)
    return store.put(key, Reply(End.DONE, files={"data": file_digest(folder / "data")}), folder)


@pytest.mark.parametrize("command", [("run", "--cases", "m.py"), ("check", "m.py", "--no-workarounds")])
def test_an_edit_to_anything_that_a_model_reads_is_seen(project, command):
    def outcome():
        cell = project.harness(*command, *FLAGS).cell()
        return cell["status"], cell["cached"]

    project.write("m.py", MODEL)
    neighbour, shift = project.write("neighbour.py", "FACTOR = 2"), project.write("shift.txt", "1")
    assert outcome() == ("pass", False)
    if command[0] == "run":
        assert outcome() == ("pass", True)
    before = neighbour.stat()
    neighbour.write_text("FACTOR = 3")
    os.utime(neighbour, ns=(before.st_atime_ns, before.st_mtime_ns))  # which would fool Python's bytecode
    assert outcome() == ("mismatch", False)
    neighbour.write_text("FACTOR = 2")
    shift.write_text("5")
    assert outcome() == ("mismatch", False)


@pytest.mark.slow
def test_damaged_entries_are_redone_by_two_runs_at_once(new_project):
    project = new_project(own_store=True)
    first = project.harness("run", "maxpool_net", *FLAGS)
    store = first.folder / project.environ["HARNESS_HOME"] / "store"
    for path in store.glob("bundles/*/*"):
        path.write_bytes(bytes(path.stat().st_size))
    for path in list(store.glob("entries/*"))[::2]:
        path.write_bytes(path.read_bytes()[:-5])
    rival = project.start("run", "maxpool_net", *FLAGS, "--out", "rival")
    assert project.harness("run", "maxpool_net", *FLAGS).cells(status="pass")
    rival.communicate()
    assert rival.returncode == 0
    assert project.harness("run", "maxpool_net", *FLAGS).cell()["cached"]
    assert not project.harness("run", "maxpool_net", *FLAGS, "--no-cache").cell()["cached"]


def test_a_folder_of_cases_runs_no_script_that_lies_in_it(project):
    project.write("mine/m.py", "import torch\ndef relu():\n    return torch.nn.ReLU(), torch.ones(2)\n")
    project.write("mine/deploy.py", "open('deployed', 'w')")
    assert project.harness("run", "--cases", "mine", *FLAGS).cell()["file"] == "mine/m.py"
    assert not (project.folder / "deployed").exists()


def test_a_timeout_is_never_stored(project):
    project.write(
        "m.py",
        """
        import os, time, torch

        def slow():
            while os.path.exists("stuck"):  # which reads no file, so the store does not see it change
                time.sleep(1)
            return torch.nn.ReLU(), torch.randn(2)
        """,
    )
    stuck = project.write("stuck", "")
    timed_out(project, "run", "--cases", "m.py", *FLAGS, expected={"slow": ("timeout", "eager")})
    stuck.unlink()
    assert project.harness("run", "--cases", "m.py", *FLAGS).cell()["status"] == "pass"


def test_the_store_keeps_to_its_limit_and_drops_the_oldest(tmp_path):
    store = Store(tmp_path, limit=500_000)
    for second, key in enumerate("abcdefgh"):
        for path in (put(store, key, size=100_000), tmp_path / "entries" / key):
            os.utime(path, (second, second))
    store.get("a")
    store.close()
    assert [key for key in "abcdefgh" if store.get(key)] == ["a", "g", "h"]


def test_trimming_spares_what_a_live_run_holds(tmp_path):
    live, leaving = Store(tmp_path, limit=1), Store(tmp_path, limit=1)
    bundle = put(live, "a")
    leaving.close()
    assert (bundle / "data").exists()
    assert live.scratch.exists()
    live.close()
    assert not bundle.exists()
    assert not list(tmp_path.glob("scratch/*"))
