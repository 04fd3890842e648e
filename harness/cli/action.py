"""The steps of action.yml: `plan` names the cache, and `run` runs the user's command and gathers what to upload."""

import os
import shlex
import shutil
import sys
import tempfile
import uuid
from pathlib import Path
from typing import Any, NamedTuple

import click

from harness import cli, environments, workflow
from harness.cli.gating import GateCommand
from harness.environments.build import built
from harness.environments.machines import this_machine
from harness.errors import UsageError
from harness.files import digest, file_digest
from harness.home import home
from harness.report.page import PAGE
from harness.results.storage import PLAIN

_CHOOSING_ENVIRONMENTS = ("torch", "python", "with_", "runtime", "exporter")


class _Call(NamedTuple):
    name: str
    arguments: list[str]
    flags: dict[str, Any]


def plan() -> None:
    cached = f"{home() / 'environments'}\n{os.environ['UV_PYTHON_INSTALL_DIR']}"
    _set_outputs(key=_key(_given()), cached=cached)


def run() -> None:
    call, folder = _given(), Path(tempfile.mkdtemp(prefix="onnx-report-", dir=os.environ["RUNNER_TEMP"]))
    added, paths = [], {"junit": folder / "junit.xml"}
    if page_flag := {"export": "report", "repair": None}.get(call.name, "out"):
        paths[page_flag] = folder / "report"
    for flag, path in paths.items():
        if call.flags[flag]:
            paths[flag] = Path(call.flags[flag]).expanduser().absolute()
        else:
            added.append(f"--{flag}={path}")
    report = paths[page_flag] if page_flag else folder
    # Saved inputs and the files of an audited script lie beside the page, and may be private.
    shared = {path: _stamp(path) for path in (report / PAGE, report / PLAIN, paths["junit"])}
    sys.argv = ["harness", call.name, *added, *call.arguments]
    try:
        cli.main()
    except SystemExit as end:
        (upload := folder / "upload").mkdir()
        for path, earlier in shared.items():
            if _stamp(path) not in (None, earlier):
                shutil.copy(path, upload)
        fingerprints = [environment.fingerprint for environment in built()]
        _set_outputs(
            status=end.code or 0,
            report=report,
            junit=paths["junit"],
            upload=upload,
            artifact=f"onnx-report-{uuid.uuid4().hex[:8]}",
            key=_key(call) + digest(fingerprints)[:16] if fingerprints else "",
        )
        raise


def _given() -> _Call:
    try:
        words = shlex.split(os.environ.get("HARNESS_COMMAND", "").replace("\\\n", " "))
    except ValueError as error:
        raise UsageError(f"the action's `command` cannot be split into words: {error}") from error
    name, *arguments = (words[1:] if words[:1] == ["harness"] else words) or [""]
    command = cli.harness.get_command(click.Context(cli.harness), name) if name in cli.COMMANDS else None
    if not isinstance(command, GateCommand):
        raise UsageError(f"the action's `command` must be one that judges, such as `check model.py`, and not {name!r}")
    context = command.make_context(name, list(arguments), resilient_parsing=True, ignore_unknown_options=True)
    return _Call(name, arguments, context.params)


def _key(call: _Call) -> str:
    """The start of the cache's key. The rest is a digest of what was built, so a new environment is saved too."""
    folder = Path(environments.__file__).parent
    pins = [file_digest(path) for path in (folder / "matrix.toml", *sorted(folder.glob("constraints/*.txt")))]
    chosen = [str(call.flags.get(name) or "") for name in _CHOOSING_ENVIRONMENTS]
    base = str(Path(sys.executable).resolve()), sys.version, os.environ["UV_TORCH_BACKEND"]
    return f"torch-onnx-harness-{this_machine()}-{digest(pins, base, call.name, chosen)[:16]}-"


def _stamp(path: Path) -> tuple[int, int] | None:
    return (path.stat().st_ino, path.stat().st_mtime_ns) if path.is_file() else None


def _set_outputs(**outputs: object) -> None:
    end = uuid.uuid4().hex
    with open(os.environ["GITHUB_OUTPUT"], "a", encoding="utf-8") as stream:
        stream.writelines(f"{name}<<{end}\n{value}\n{end}\n" for name, value in outputs.items())


def main(step: str) -> None:
    os.environ.setdefault("HARNESS_HOME", str(Path(os.environ["RUNNER_TEMP"], "torch-onnx-harness", "home")))
    os.environ.setdefault("UV_PYTHON_INSTALL_DIR", str(home() / "pythons"))  # an environment is lost without its Python
    os.environ.setdefault("UV_TORCH_BACKEND", "cpu")
    try:
        {"plan": plan, "run": run}[step]()
    except UsageError as error:
        click.echo(workflow.defused(f"error: {error}"), err=True)
        sys.exit(2)


if __name__ == "__main__":
    main(sys.argv[1])
