"""A stored result answers only while everything that its job read is unchanged."""

import pickle
import shutil
from pathlib import Path

import numpy as np
import pytest

from harness.workers.process import reads

FLAGS = ("--cases", "m.py", "--export-type", "ONNX", "--exporter", "torchscript", "--runtime", "ort")
MODELS = Path(__file__).parent.parent / "models" / "reading.py"


def write_data(project, number):
    for name in ("text", "table", "raw", "inner/number", "copied", "piped", f"globbed/{number}", f"listed/{number}"):
        project.write(name, str(number))
    for name in ("bytes", "native.bin"):
        (project.folder / name).write_bytes(bytes([number]))
    with (project.folder / "array").open("wb") as stream:
        np.save(stream, number)
    # torch's older format: a magic number, a version, facts about the machine, the value, and its storages.
    parts = (0x1950A86A20F9469CFC6C, 1001, {}, number, [])
    (project.folder / "pickled").write_bytes(b"".join(pickle.dumps(part, protocol=2) for part in parts))


def outcomes(project, *arguments):
    cells = project.harness("run", *FLAGS, *arguments).cells()
    return {cell["case"]: (cell["status"], cell["cached"]) for cell in cells}


@pytest.mark.parametrize("torch", ["1.12", pytest.param("latest", marks=pytest.mark.history)])
def test_every_way_of_reading_is_seen(project, torch):
    shutil.copy(MODELS, project.folder / "m.py")
    write_data(project, 1)
    first = outcomes(project, "--torch", torch)
    assert set(first.values()) == {("pass", False)}
    project.write("unrelated.txt", "")
    assert outcomes(project, "--torch", torch) == {**dict.fromkeys(first, ("pass", True)), "program": ("pass", False)}
    # The source names this file, so every case counts as reading it. It changes last, in order to hide nothing.
    write_data(project, 2)
    (project.folder / "native.bin").write_bytes(bytes([1]))
    for name in ("missing", "flag", "other flag"):
        project.write(name, "2")
    project.write("optional_module.py", "NUMBER = 2")
    unchanged = dict.fromkeys(["nothing", "native"], ("pass", True))
    assert outcomes(project, "--torch", torch) == {**dict.fromkeys(first, ("mismatch", False)), **unchanged}
    write_data(project, 2)
    assert outcomes(project, "native", "--torch", torch) == {"native": ("mismatch", False)}


def test_a_journal_that_is_cut_short_or_contradicts_itself_forbids_storing():
    assert reads.parse('["/a", "1"]\n["/a", "1"]\n') == {"/a": "1"}
    assert reads.parse('["/a", "1"]\n["/a", "2"]\n') is None
    assert reads.parse('["/a", "1"]\n["/b", "') is None
