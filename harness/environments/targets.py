"""What a target's environment holds beyond Python's packages: Node, a software GPU, or another processor.

Each adds to a virtual environment, and returns the versions of what it added. An emulated processor replaces the
environment's `python` with a script that starts an interpreter on that processor.
"""

import os
import re
import shlex
import shutil
import subprocess
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

from packaging.version import Version

from harness.environments import conda, debian
from harness.environments.machines import this_machine
from harness.environments.matrix import Target
from harness.environments.pythons import interpreter_in
from harness.environments.specs import Spec
from harness.environments.stream import last_words, stream
from harness.environments.uv import uv
from harness.errors import BrokenEnvironmentError
from harness.facts.runs import EMULATED, PROGRAMS

ARM_PROCESSOR = "neoverse-n1"  # which has float16 arithmetic
OLDER_X86 = "Haswell"
OLDEST_QEMU = Version("7.2")  # that emulates AVX2


def equip(spec: Spec, folder: Path) -> dict[str, str]:
    if spec.target is None:
        return {}
    try:
        return _KINDS[spec.target.kind](spec, spec.target, folder)
    except BrokenEnvironmentError as error:
        raise BrokenEnvironmentError(f"{spec.title} cannot be had on this machine: {error}") from error


def _node(spec: Spec, target: Target, folder: Path) -> dict[str, str]:
    programs = folder / PROGRAMS
    versions = conda.install(target.conda, programs, target.date)
    path = os.pathsep.join([str(programs / "bin"), str(programs), os.environ.get("PATH", "")])
    quiet = ["--ignore-scripts", "--no-audit", "--no-fund", "--no-update-notifier", "--no-package-lock"]
    command = [shutil.which("npm", path=path) or "npm", "install", *quiet, f"--before={target.date}T23:59:59Z"]
    places = [f"--prefix={folder}", f"--cache={folder / 'npm-cache'}"]
    code, output = stream([*command, *places, *target.npm], {**os.environ, "PATH": path}, folder)
    shutil.rmtree(folder / "npm-cache", ignore_errors=True)
    if code:
        raise BrokenEnvironmentError(f"npm cannot install {', '.join(target.npm)}: {last_words(output)}")
    return {**versions, **dict(package.split("@") for package in target.npm)}


def _software_gpu(spec: Spec, target: Target, folder: Path) -> dict[str, str]:
    """macOS and Windows always have an adapter."""
    return conda.install(target.conda, folder / PROGRAMS, target.date) if sys.platform == "linux" else {}


def _arm(spec: Spec, target: Target, folder: Path) -> dict[str, str]:
    if this_machine().endswith("arm64"):
        return {}
    _require_linux_x86("ARM")
    programs, guest = folder / PROGRAMS, folder / "guest"
    versions = conda.install(target.conda, programs, target.date)
    conda.install([f"python {spec.python}.*", "libstdcxx"], guest, target.date, "linux-aarch64")
    packages = guest / "lib" / f"python{spec.python}" / "site-packages"
    wanted = ["--python-platform", "aarch64-manylinux_2_28", "-c", "constraints.txt", "--", *spec.packages]
    uv("pip", "install", "--python", interpreter_in(folder), "--target", packages, *wanted, cwd=folder)
    shutil.rmtree(folder / "lib")
    root = programs / "aarch64-conda-linux-gnu" / "sysroot"
    libraries = f"LD_LIBRARY_PATH={guest / 'lib'}:{root / 'lib64'}"
    emulator: list[str | Path] = [
        programs / "bin" / "qemu-execve-aarch64",
        "-cpu",
        ARM_PROCESSOR,
        "-L",
        root,
        "-E",
        libraries,
    ]
    _start_through(folder, f"Arm {ARM_PROCESSOR}", [*emulator, guest / "bin" / "python"])
    return versions


def _older_x86(spec: Spec, target: Target, folder: Path) -> dict[str, str]:
    """conda-forge has no QEMU for x86, so it is the machine's own, or that of its distribution."""
    _require_linux_x86("an older x86")
    emulator = shutil.which("qemu-x86_64") or shutil.which("qemu-x86_64-static") or _unpacked_qemu(folder / PROGRAMS)
    said = subprocess.run([emulator, "--version"], capture_output=True, text=True, check=False).stdout
    version = re.search(r"version (\d+(\.\d+)+)", said)
    if version is None or Version(version[1]) < OLDEST_QEMU:
        raise BrokenEnvironmentError(
            f"it needs QEMU {OLDEST_QEMU} or later, and finds {version[1] if version else 'none that starts'}. "
            "Put a newer qemu-x86_64 on PATH"
        )
    native = interpreter_in(folder).rename(folder / "bin" / "python-native")
    processor = f"{OLDER_X86},check=off"  # or it warns of each feature that it leaves out
    _start_through(folder, f"Intel {OLDER_X86}", [emulator, "-cpu", processor, native])
    return {"qemu": version[1]}


def _unpacked_qemu(programs: Path) -> Path:
    """The static build has moved from one package to the other, whose name now only points to it."""
    try:
        for package, program in (("qemu-user-static", "qemu-x86_64-static"), ("qemu-user", "qemu-x86_64")):
            debian.unpack(package, programs)
            if (found := programs / "usr" / "bin" / program).is_file():
                break
    except BrokenEnvironmentError as error:
        raise BrokenEnvironmentError(f"{error}. Install QEMU's qemu-x86_64 on PATH") from error
    return found


def _require_linux_x86(what: str) -> None:
    if this_machine() != "linux-x86_64":
        raise BrokenEnvironmentError(f"{what} is only emulated on Linux x86-64, and this is {this_machine()}")


def _start_through(folder: Path, processor: str, command: Sequence[str | Path]) -> None:
    script, described = folder / "bin" / "python", shlex.quote(f"{processor}, emulated by QEMU")
    script.unlink(missing_ok=True)
    script.write_text(f'#!/bin/sh\n{EMULATED}={described} exec {shlex.join(map(str, command))} "$@"\n')
    script.chmod(0o755)


_KINDS: dict[str, Callable[[Spec, Target, Path], dict[str, str]]] = {
    "node": _node,
    "software-gpu": _software_gpu,
    "arm": _arm,
    "older-x86": _older_x86,
}
