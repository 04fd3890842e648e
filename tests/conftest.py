import contextlib
import io
import json
import os
import signal
import subprocess
import sys
import textwrap
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

import hypothesis
import pytest

from harness.cli import main
from harness.environments.build import ensure
from harness.environments.environment import worker_environ
from harness.environments.specs import named_spec
from harness.home import home
from tests.warm_workers import WarmWorkers

HARNESS = [sys.executable, "-m", "harness"]

# Under GitHub Actions, the faults that tests plant must not reach the job's summary and annotations.
for name in ("GITHUB_ACTIONS", "GITHUB_STEP_SUMMARY"):
    os.environ.pop(name, None)

# Property tests draw the same examples on every run, and do not fail because the machine is busy.
hypothesis.settings.register_profile(
    "tests", derandomize=True, database=None, deadline=None, suppress_health_check=[hypothesis.HealthCheck.too_slow]
)
hypothesis.settings.load_profile("tests")


def pytest_configure(config):
    config.option.loadscopereorder = False  # xdist would start with the files that have the most tests


def pytest_collection_modifyitems(items):
    """Start with the files that have slow tests, so that no process is left to finish one alone."""
    slow = {item.path for item in items if item.get_closest_marker("slow")}
    items.sort(key=lambda item: item.path not in slow)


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

    def __init__(self, folder, environ=(), workers=None):
        self.folder, self.environ, self._workers = folder, {**os.environ, **dict(environ)}, workers

    def write(self, name, text):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text), encoding="utf-8")
        return path

    def start(self, *arguments, **environ):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        command = [*HARNESS, *_words(arguments)]
        return subprocess.Popen(command, cwd=self.folder, env={**self.environ, **environ}, **pipes)

    def launch(self, *arguments, **environ):
        """Run the command in a new process with new workers. That takes seconds, so prefer `harness`."""
        process = self.start(*arguments, **environ)
        out, err = process.communicate()
        return self._done(arguments, process.returncode, out, err)

    def harness(self, *arguments, **environ):
        """Run the command in this process, with warm workers. Variables need a new process, and get one."""
        if environ or self._workers is None:
            return self.launch(*arguments, **environ)
        out, err = (io.TextIOWrapper(io.BytesIO(), encoding="utf-8", write_through=True) for _ in range(2))
        with (
            self.entered(),
            _signal_handlers_restored(),
            mock.patch.multiple(sys, argv=["harness", *_words(arguments)], stdout=out, stderr=err),
            pytest.raises(SystemExit) as ended,
        ):
            main()
        if ended.value.code == 128 + signal.SIGINT:  # Ctrl-C was meant for pytest
            raise KeyboardInterrupt
        return self._done(arguments, ended.value.code, *(stream.buffer.getvalue().decode() for stream in (out, err)))

    @contextlib.contextmanager
    def entered(self):
        """Give this process the project's folder, its store and the warm workers, as for a call of the Python API."""
        with pytest.MonkeyPatch.context() as patch, mock.patch.dict(os.environ, self.environ), self._workers.lent():
            patch.chdir(self.folder)
            yield self

    def _done(self, arguments, code, out, err):
        folder = arguments[arguments.index("--out") + 1] if "--out" in arguments else "reports/latest"
        return Done(code, out, err, self.folder / folder)


def _words(arguments):
    """A test may build the environment that a standalone script is tried in."""
    words = list(map(str, arguments))
    makes_scripts = words[:1] in (["explain"], ["search"]) or "--explain" in words
    return [words[0], "--build-for-scripts", *words[1:]] if makes_scripts else words


@contextlib.contextmanager
def _signal_handlers_restored():
    handlers = {number: signal.getsignal(number) for number in signal.valid_signals()}
    try:
        yield
    finally:
        for number, handler in handlers.items():
            if signal.getsignal(number) != handler:
                signal.signal(number, handler)


def new_home(folder):
    """An empty store beside the real environments, which take too long to build for each test."""
    for name in ("onnx", "ort", "tvm"):
        ensure(named_spec(name)[0])
    folder.mkdir(parents=True, exist_ok=True)
    with contextlib.suppress(FileExistsError):  # another process of xdist was first
        (folder / "environments").symlink_to(home() / "environments", target_is_directory=True)
    return folder


@pytest.fixture(scope="session")
def shared_home(tmp_path_factory):
    """One store for all processes of the test session, so that no test is answered by an earlier session."""
    folder = tmp_path_factory.getbasetemp()
    return new_home((folder.parent if "PYTEST_XDIST_WORKER" in os.environ else folder) / "home")


@pytest.fixture(scope="session")
def warm_workers(tmp_path_factory):
    workers = WarmWorkers(tmp_path_factory.mktemp("workers"))
    yield workers
    workers.pool.stop()


@pytest.fixture(scope="session")
def new_project(tmp_path_factory, shared_home, warm_workers):
    def make(*, own_store=False):
        folder = tmp_path_factory.mktemp("my project")
        store = new_home(tmp_path_factory.mktemp("own") / "home") if own_store else shared_home
        return Project(folder, {"HARNESS_HOME": str(store)}, warm_workers)

    return make


@pytest.fixture(scope="session")
def python_of():
    """Runs the Python of a named environment, with the bytecode that its workers compiled, and returns its output."""

    def run(name, *arguments, **options):
        environment = ensure(named_spec(name)[0])
        command = [environment.python, "-X", f"pycache_prefix={environment.bytecode}", *arguments]
        return subprocess.check_output(command, env=worker_environ(own=False), text=True, **options)

    return run


@pytest.fixture
def project(new_project):
    return new_project()
