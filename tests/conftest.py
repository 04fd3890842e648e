import json
import os
import subprocess
import sys
import textwrap
from dataclasses import dataclass
from pathlib import Path

import pytest

from harness.environments.build import ensure
from harness.environments.specs import named_spec
from harness.home import home

HARNESS = [sys.executable, "-m", "harness"]


@dataclass
class Done:
    """A finished `harness` command."""

    code: int
    out: str
    err: str
    folder: Path

    @property
    def results(self):
        return json.loads((self.folder / "results.json").read_text(), parse_constant=pytest.fail)

    def cells(self, **wanted):
        """Never empty, so that `all(...)` over it proves something."""
        found = [cell for cell in self.results["cells"] if all(cell[key] == wanted[key] for key in wanted)]
        assert found, f"no cell has {wanted}\n{self.out}\n{self.err}"
        return found

    def cell(self, **wanted):
        (cell,) = self.cells(**wanted)
        return cell

    def values(self, key, **wanted):
        return {cell[key] for cell in self.cells(**wanted)}


class Project:
    """A user's folder, and the real command run in it."""

    def __init__(self, folder, environ=()):
        self.folder, self.environ = folder, {**os.environ, **dict(environ)}

    def write(self, name, text):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text), encoding="utf-8")
        return path

    def start(self, *arguments, **environ):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        command = [*HARNESS, *map(str, arguments)]
        return subprocess.Popen(command, cwd=self.folder, env={**self.environ, **environ}, **pipes)

    def harness(self, *arguments, **environ):
        process = self.start(*arguments, **environ)
        out, err = process.communicate()
        folder = arguments[arguments.index("--out") + 1] if "--out" in arguments else "reports/latest"
        return Done(process.returncode, out, err, self.folder / folder)


def new_home(folder):
    """An empty store beside the real environments, which take too long to build for each test."""
    for name in ("onnx", "ort", "tvm"):
        ensure(named_spec(name)[0])
    folder.mkdir(parents=True)
    (folder / "environments").symlink_to(home() / "environments", target_is_directory=True)
    return folder


@pytest.fixture(scope="session")
def shared_home(tmp_path_factory):
    """One store for the whole test session, so that no test is answered by an earlier session."""
    return new_home(tmp_path_factory.mktemp("session") / "home")


@pytest.fixture(scope="session")
def new_project(tmp_path_factory, shared_home):
    def make(*, own_store=False):
        folder = tmp_path_factory.mktemp("my project")
        store = new_home(tmp_path_factory.mktemp("own") / "home") if own_store else shared_home
        return Project(folder, {"HARNESS_HOME": str(store)})

    return make


@pytest.fixture
def project(new_project):
    return new_project()
