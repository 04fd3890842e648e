"""`harness bisect`, on releases of a runtime that the tests make up, and on torch's real ones."""

import json
import zipfile

import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness.bisect.narrowing import narrow
from harness.bisect.releases import releases_between
from harness.environments.build import ensure, folders, remove
from harness.environments.specs import constant_spec

MODEL = "import torch\ndef relu():\n    return torch.nn.ReLU(), torch.arange(4.0) - 2\n"
# Enough of ONNX Runtime for the canary's Add and the model's Relu.
RUNTIME = """
import types

SessionOptions = types.SimpleNamespace

def get_available_providers():
    return ["CPUExecutionProvider"]

get_all_providers = get_available_providers

class InferenceSession:
    def __init__(self, path, options, **keywords):
        self.canary = path.endswith("canary.onnx")
        self.get_inputs = self.disable_fallback = list

    def get_outputs(self):
        return [types.SimpleNamespace(name="y", type="tensor(float)")]

    def run(self, names, feeds):
        (x,) = feeds.values()
        return [x + x if self.canary else x.clip({floor})]
"""
RIGHT, WRONG, BROKEN = RUNTIME.format(floor=0), RUNTIME.format(floor=-1), "raise ImportError('a broken release')"
RELEASES = {"90.0": RIGHT, "90.0.1": RIGHT, "90.1": BROKEN, "90.1.post1": WRONG, "90.2rc1": RIGHT, "90.2": WRONG}


@pytest.fixture(scope="module")
def wheels(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheels")
    for version, source in RELEASES.items():
        with zipfile.ZipFile(folder / f"onnxruntime-{version}-py3-none-any.whl", "w") as wheel:
            info = f"onnxruntime-{version}.dist-info"
            wheel.writestr("onnxruntime/__init__.py", source)
            wheel.writestr(f"{info}/METADATA", f"Metadata-Version: 2.1\nName: onnxruntime\nVersion: {version}\n")
            wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
            wheel.writestr(f"{info}/RECORD", "")
    return folder


def answer(done):
    return json.loads((done.folder / "bisect.json").read_text())


def made_up_environments():
    return [folder for folder in folders() if any(folder.glob("lib/*/site-packages/onnxruntime-90*"))]


@pytest.fixture
def bisect(project, wheels):
    project.write("my model.py", MODEL)
    flags = ("--package", "onnxruntime", "--torch", "1.12", "--exporter", "torchscript")
    project.environ["UV_FIND_LINKS"] = str(wheels)
    return lambda *ends, run=project.harness: run("bisect", "my model.py:relu", *flags, *ends)


@given(st.integers(2, 40), st.data())
def test_narrowing_leaves_only_untried_releases_between_its_ends(count, data):
    change, broken = data.draw(st.integers(1, count - 1)), data.draw(st.sets(st.integers(0, count)))
    asked = []

    def changed(release):
        asked.append(int(release))
        return None if int(release) in broken else int(release) >= change

    before, *skipped, after = map(int, narrow([str(each) for each in range(count)], changed))
    assert before < change <= after
    assert set(skipped) <= broken & set(asked)
    assert len(set(asked)) == len(asked) <= count.bit_length() + len(broken & set(asked))


def test_releases_come_from_the_users_index(wheels, monkeypatch):
    monkeypatch.setenv("UV_FIND_LINKS", str(wheels))
    assert releases_between("onnxruntime", "90.0", "90.2", ["3.11"]) == ["90.0.1", "90.1", "90.1.post1"]


@pytest.mark.slow
def test_a_break_is_narrowed_around_a_release_that_does_not_work(bisect):
    done = bisect("--from", "90.2", "--to", "90.0")
    found = answer(done)
    assert (done.code, found["package"], found["before"], found["after"]) == (0, "onnxruntime", "90.0.1", "90.1.post1")
    assert "a broken release" in found["skipped"]["90.1"]
    assert "breaks between onnxruntime 90.0.1 and 90.1.post1" in done.out
    assert "No other package moved" in done.out
    assert done.values("status") == {"pass", "mismatch"}
    assert made_up_environments() == []


def test_ends_that_agree_are_no_answer_and_an_environment_that_was_there_stays(bisect, wheels, monkeypatch):
    monkeypatch.setenv("UV_FIND_LINKS", str(wheels))
    mine = ensure(constant_spec("ort", ["onnxruntime==90.0"])).folder
    try:
        done = bisect("--from", "90.0", "--to", "90.0.1")
        assert made_up_environments() == [mine]
    finally:
        remove(mine)
    assert (done.code, answer(done)["before"], answer(done)["after"]) == (1, None, None)
    assert "Both ends agree" in done.out


EARLIER = '{"package": "torch", "before": null, "after": null, "change": null, "cells": []}'


def test_an_end_that_cannot_be_installed_is_an_error(bisect, project):
    earlier = project.write("reports/latest/bisect.json", EARLIER)
    done = bisect("--from", "89.0", "--to", "90.0", run=project.launch)
    assert done.code == 2
    assert "cannot try onnxruntime 89.0" in done.err
    assert earlier.read_text() == EARLIER  # no cell was finished, so the results beside it stay too


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--package torch --from 1.12 --to 1.12.0", "both name torch 1.12.0"),
        ("--package torch --from all --to 1.12", "give one"),
        ("--package torch --from 1.12 --to latest --torch 2.1", "drop --torch"),
        ("--package onnxscript --from old --to 0.2", "'old' is not a version"),
        ("--package onnxscript --from 0.1 --to 0.2 --torch 2.5,2.6", "one release"),
        ("--package apache-tvm --from 0.25 --to 0.26 --runtime ort", "no selected runtime uses apache-tvm"),
        ("--package numpy --from 1 --to 2", "'numpy' is not one of"),
    ],
)
def test_a_wrong_call_says_why_and_loses_nothing(project, flags, message):
    earlier = project.write("reports/latest/bisect.json", EARLIER)
    done = project.harness("bisect", "group_norm", *flags.split())
    assert (done.code, message in done.err, earlier.read_text()) == (2, True, EARLIER), done.err


BAG = ("embedding_bag_10x3", "--export-type", "ONNX_ATEN", "--opset", "10")
POOL = ("adaptive_max_pool3d[size=1]", "--exporter", "dynamo")


@pytest.mark.history
@pytest.mark.parametrize(
    ("cell", "package", "ends", "expected"),
    [
        (BAG, "torch", ("1.11.0", "1.13.0"), ("1.11.0", "1.12.0", "broken")),
        (BAG, "torch", ("1.12.0", "1.13.1"), ("1.13.0", "1.13.1", "fixed")),
        (POOL, "torch", ("2.11.0", "2.13.0"), ("2.12.1", "2.13.0", "fixed")),
        ((*POOL, "--torch", "2.11.0"), "onnxscript", ("0.6.2", "0.7.2"), (None, None, None)),
    ],
)
def test_real_releases(project, cell, package, ends, expected):
    done = project.harness("bisect", *cell, "--package", package, "--from", ends[0], "--to", ends[1])
    found = answer(done)
    assert (found["before"], found["after"], found["change"]) == expected, done.out
    assert done.code == (0 if expected[0] else 1)
    assert not found["skipped"]
    assert "onnxscript" not in found["moved"]
