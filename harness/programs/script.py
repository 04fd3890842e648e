"""An inference script, and the environment that it runs in."""

import ast
import sys
from collections.abc import Sequence
from pathlib import Path

from msgspec import Struct

from harness.environments.combined import with_runtime
from harness.environments.environment import Environment
from harness.environments.matrix import matrix
from harness.environments.specs import for_torch
from harness.errors import UsageError
from harness.models.catalogue import relative
from harness.runner.forks import can_fork
from harness.runner.releases import environment_for, wanted_releases
from harness.runner.session import Session

_WITH_RUNTIME = {"numpy", "onnx", "onnxruntime"}


class Script(Struct, frozen=True):
    path: Path
    arguments: tuple[str, ...] = ()

    @classmethod
    def at(cls, given: str | Path, arguments: Sequence[str] = ()) -> "Script":
        if not can_fork():
            raise UsageError("a script is followed in a fork of a worker, which needs Linux")
        if not (path := Path(given).expanduser()).is_file():
            raise UsageError(f"{given}: no such file")
        return cls(path, tuple(arguments))

    @property
    def name(self) -> str:
        return relative(self.path)

    def is_beside(self, package: str) -> bool:
        return (self.path.parent / package).is_dir() or (self.path.parent / f"{package}.py").is_file()

    def imports(self) -> set[str]:
        """Return the packages that it imports, itself or through the files beside it."""
        found, waiting = set[str](), [self.path]
        for path in waiting:
            for name in _imported_by(path) - found:
                found.add(name)
                beside = self.path.parent / name
                waiting += filter(Path.is_file, [beside.with_suffix(".py"), *beside.glob("**/*.py")])
        return found


def wanted_release(session: Session) -> str | Path:
    wanted = wanted_releases(session.settings)
    if len(wanted) > 1 or wanted[0] in matrix().host:
        raise UsageError("a script is run with one torch, and with an exporter that makes files")
    return wanted[0]


def environment_of(session: Session, script: Script, *, needs_torch: bool = False) -> Environment:
    """A script that imports ONNX Runtime and nothing that its environment lacks runs there, and needs no torch."""
    settings, imports = session.settings, script.imports()
    uses_runtime = any(name.startswith(("onnxruntime", "optimum")) for name in imports)
    foreign = {name for name in imports - _WITH_RUNTIME - sys.stdlib_module_names if not script.is_beside(name)}
    is_chosen = settings.python or (foreign and for_torch(settings.requirements))
    if uses_runtime and not (needs_torch or is_chosen or any(name.startswith("torch") for name in imports)):
        found = session.constant("ort")
    else:
        found = environment_for(settings, wanted_release(session))
        if uses_runtime and not settings.python:
            found = with_runtime(found, "ort", settings.requirements)
    if not isinstance(found, Environment):
        raise found
    return found


def _imported_by(path: Path) -> set[str]:
    try:
        nodes = list(ast.walk(ast.parse(path.read_bytes())))
    except (SyntaxError, ValueError):  # running it says so
        return set()
    names = [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    names += [node.module for node in nodes if isinstance(node, ast.ImportFrom) and node.module]
    return {name.partition(".")[0] for name in names}
