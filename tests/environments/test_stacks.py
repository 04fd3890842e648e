"""glibc 2.41 refuses a library that asks for an executable stack. Older glibc grants one, which /proc then shows."""

import json
import os
import shutil
import struct
import subprocess
import sys
from pathlib import Path

import msgspec._core
import pytest

from harness.environments import build
from harness.environments.environment import READY
from harness.environments.specs import constant_spec, torch_spec
from harness.environments.stacks import clear_executable_stacks

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux has such libraries")
PT_GNU_STACK_RW = struct.pack("<II", 0x6474E551, 6)
PT_GNU_STACK_RWE = struct.pack("<II", 0x6474E551, 7)
SOUND = Path(msgspec._core.__file__).read_bytes()
FLAGGED = SOUND.replace(PT_GNU_STACK_RW, PT_GNU_STACK_RWE, 1)


@pytest.mark.parametrize("link", [os.link, os.symlink])
def test_the_flag_is_cleared_in_a_copy_and_nothing_else_changes(tmp_path, link):
    cached, site = tmp_path / "cached", tmp_path / "my environment" / "lib" / "package.sources"
    site.mkdir(parents=True)
    cached.write_bytes(FLAGGED)
    link(cached, site / "flagged.so.1")
    others = {"sound.so": SOUND, "script.so": b"INPUT(-lc)", "cut.so": FLAGGED[:70], "empty.so": b""}
    for name, content in others.items():
        (site / name).write_bytes(content)
    inodes = [(site / name).stat().st_ino for name in others]
    clear_executable_stacks(site.parent.parent)
    assert cached.read_bytes() == FLAGGED != SOUND
    assert (site / "flagged.so.1").read_bytes() == SOUND
    assert [(site / name).stat().st_ino for name in others] == inodes


def test_an_environment_from_an_earlier_build_is_mended_in_place(tmp_path, monkeypatch):
    spec = constant_spec("onnx")
    real = build.ensure(spec)
    monkeypatch.setenv("HARNESS_HOME", str(tmp_path))
    folder = build.folder_of(spec)
    shutil.copytree(real.folder / "bin", folder / "bin", symlinks=True)
    ready = json.loads((real.folder / READY).read_text())
    del ready["revision"]
    (folder / READY).write_text(json.dumps(ready))
    (folder / "lib").mkdir()
    (folder / "lib" / "flagged.so").write_bytes(FLAGGED)
    assert build.ensure(spec).fingerprint == real.fingerprint
    assert (folder / "lib" / "flagged.so").read_bytes() == SOUND


@pytest.mark.parametrize(
    "version", ["1.12.0", *(pytest.param(old, marks=pytest.mark.history) for old in ("1.2.0", "1.10.2", "1.11.0"))]
)
def test_importing_an_old_torch_needs_no_executable_stack(version):
    python = build.ensure(torch_spec(version)).python
    source = "import torch; print(open('/proc/self/maps').read())"
    maps = subprocess.run([python, "-c", source], capture_output=True, text=True, check=True).stdout
    assert [line.split()[1] for line in maps.splitlines() if line.endswith("[stack]")] == ["rw-p"]
