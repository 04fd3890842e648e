"""Unpack one of the machine's own apt packages into a folder, without root and without changing the machine."""

import getpass
import os
import shutil
import tempfile
from pathlib import Path

from harness.environments.stream import last_words, stream
from harness.errors import BrokenEnvironmentError


def unpack(package: str, folder: Path) -> None:
    """apt checks it against the machine's sources and keys, with lists of its own that are then dropped."""
    if not (shutil.which("apt-get") and shutil.which("dpkg-deb")):
        raise BrokenEnvironmentError(f"this machine has no apt to fetch {package} with")
    with tempfile.TemporaryDirectory() as name:
        state = Path(name)
        (state / "lists" / "partial").mkdir(parents=True)
        settings = {
            "Dir::State::Lists": state / "lists",
            "Dir::Cache": state,
            "APT::Sandbox::User": getpass.getuser(),
            "Debug::NoLocking": "true",
        }
        # The machine's own hooks would clean its cache and run its scripts.
        (state / "no-hooks").write_text("".join(f"#clear APT::Update::{hook};\n" for hook in _HOOKS))
        apt = [
            "apt-get",
            "-qq",
            "-c",
            str(state / "no-hooks"),
            *(f"-o{key}={value}" for key, value in settings.items()),
        ]
        _run([*apt, "update"], state)
        _run([*apt, "download", package], state)
        _run(["dpkg-deb", "--extract", str(next(state.glob("*.deb"))), str(folder)], state)


_HOOKS = ("Pre-Invoke", "Post-Invoke", "Post-Invoke-Success", "Post-Invoke-Stats")


def _run(command: list[str], folder: Path) -> None:
    code, output = stream(command, os.environ, folder)
    if code:
        raise BrokenEnvironmentError(f"{command[0]} failed: {last_words(output)}")
