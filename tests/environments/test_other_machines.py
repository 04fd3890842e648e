"""Environments on machines that the tests do not run on. uv resolves for them, and nothing is installed."""

import subprocess
import sys

import pytest

from harness.environments import build, specs
from harness.environments.matrix import constraints_path, matrix
from harness.environments.uv import UvError, resolve
from harness.errors import BrokenEnvironmentError

PLATFORMS = {
    "linux-arm64": "aarch64-manylinux_2_28",
    "macos-arm64": "aarch64-apple-darwin",
    "windows-x86_64": "x86_64-pc-windows-msvc",
}
NAMES = [*matrix().torch, *matrix().constant]


@pytest.fixture
def on(monkeypatch):
    def move_to(machine):
        for module in (specs, build):
            monkeypatch.setattr(module, "this_machine", lambda: machine)

    monkeypatch.setenv("MACOSX_DEPLOYMENT_TARGET", "14.0")
    return move_to


def wheels_for(spec, machine):
    options = ("--python-version", spec.python, "--python-platform", PLATFORMS[machine], "--only-binary", ":all:")
    return resolve(spec.packages, sys.executable, limits=spec.pins.splitlines(), options=options).split()


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("machine", PLATFORMS)
def test_every_package_is_pinned_and_has_a_wheel_unless_one_is_said_to_lack_it(on, monkeypatch, machine, name):
    on(machine)
    if name == "openvino":
        monkeypatch.setitem(PLATFORMS, "linux-arm64", "aarch64-manylinux_2_35")
    if name == "opencv":
        monkeypatch.setenv("MACOSX_DEPLOYMENT_TARGET", "15.0")
    (spec,) = specs.named_spec(name)
    if spec.lacks:
        with pytest.raises(UvError, match=f"{spec.lacks} has no wheels"):
            wheels_for(spec, machine)
    else:
        assert set(wheels_for(spec, machine)) <= set(spec.pins.split())


def test_the_matrix_describes_these_machines_and_real_environments():
    assert set(matrix().machine) == set(PLATFORMS)
    assert {name for machine in matrix().machine.values() for name in (*machine.lacks, *machine.pins)} <= set(NAMES)


def test_linux_x86_64_has_exactly_the_committed_pins(on):
    on("linux-x86_64")
    assert [specs.named_spec(name)[0].pins for name in NAMES] == [constraints_path(name).read_text() for name in NAMES]


def test_a_release_outside_the_matrix_gets_the_machines_pins_too(on):
    on("macos-arm64")
    spec = specs.torch_spec("1.13.0")
    assert ("onnx==1.12.0" in spec.packages, "onnx==1.13.1" in spec.pins.split()) == (False, True)


def test_an_environment_without_wheels_is_refused_before_uv_runs(on, tmp_path, monkeypatch):
    on("linux-arm64")
    monkeypatch.setenv("HARNESS_HOME", str(tmp_path))
    monkeypatch.setattr(subprocess, "Popen", lambda command, **_: pytest.fail(f"it ran {command}"))
    with pytest.raises(BrokenEnvironmentError, match=r"torch==1\.2\.0 has no wheel for linux-arm64"):
        build.ensure(specs.torch_spec("1.2.0", ["six"]))
    assert specs.torch_spec("1.8.0").lacks is None  # another release, which only borrows that entry's Python


@pytest.mark.parametrize(("system", "forks"), [("linux", True), ("darwin", False)])
def test_neither_the_controller_nor_a_worker_forks_on_macos(system, forks, monkeypatch):
    monkeypatch.delenv("HARNESS_NO_FORK", raising=False)
    source = (
        f"import ctypes, sys; from harness.runner.forks import can_fork; sys.platform = {system!r}\n"
        "from harness.workers.process.processes import CAN_FORK; print(can_fork(), CAN_FORK)"
    )
    assert subprocess.check_output([sys.executable, "-c", source], text=True).split() == [str(forks)] * 2
