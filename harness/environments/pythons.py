"""Find an interpreter of a given Python version."""

import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from harness.environments.uv import UvError, uv
from harness.errors import BrokenEnvironmentError


def find_python(version: str) -> Path:
    """Return a working Python of a version such as "3.10". uv downloads one if the machine has none."""
    for candidate in _candidates(version):
        if _version_of(candidate) == version:
            return candidate
    try:
        uv("python", "install", "--no-bin", version)
        return _found_by_uv(version)
    except UvError as error:
        raise BrokenEnvironmentError(
            f"Python {version} was not found, and uv could not download it. "
            f"Install it (pyenv install {version}) or put python{version} on PATH. uv said: {error}"
        ) from error


def interpreter_in(path: Path) -> Path:
    """Return the interpreter of a virtual or conda environment.

    Links are not resolved, as they mark the environment.
    """
    inside = [path / "bin" / "python", path / "Scripts" / "python.exe", path / "python.exe"]
    return next((python for python in inside if python.exists()), inside[os.name == "nt"])


def _candidates(version: str) -> Iterator[Path]:
    if version == "{}.{}".format(*sys.version_info):
        yield Path(sys.executable).resolve()
    # pyenv's shims exit 127 for a version that is installed but not selected, so look behind them.
    pyenv = Path(os.environ.get("PYENV_ROOT") or Path.home() / ".pyenv")
    yield from map(interpreter_in, sorted(pyenv.glob(f"versions/{version}.*"), reverse=True))
    if on_path := shutil.which(f"python{version}"):
        yield Path(on_path)
    try:
        yield _found_by_uv(version)
    except UvError:
        return


def _found_by_uv(version: str) -> Path:
    return Path(uv("python", "find", "--system", version).splitlines()[-1])


def _version_of(python: Path) -> str | None:
    command = [str(python), "-I", "-c", "import sys; print('%d.%d' % sys.version_info[:2])"]
    try:
        return subprocess.run(command, capture_output=True, text=True, timeout=60, check=True).stdout.strip()
    except (OSError, subprocess.SubprocessError):
        return None
