"""Choose releases of --with packages that work with an environment's torch, and check that they do."""

import datetime
import importlib.metadata
import subprocess
from collections.abc import Iterator
from pathlib import Path

from packaging.requirements import Requirement

from harness.environments.environment import worker_environ
from harness.environments.matrix import distribution, matrix
from harness.environments.runtime_builds import older_resolutions
from harness.environments.specs import Spec
from harness.environments.stream import last_words
from harness.environments.uv import UvError, resolve

STEP = datetime.timedelta(days=183)
_IMPORT = "import sys; [__import__(name) for name in sys.argv[1:]]"
_IMPORT_BESIDE_TORCH = f"import torch; torch.zeros(1).numpy(); {_IMPORT}"
_FOR_OLD_NUMPY = "compiled using NumPy 1.x"  # numpy only prints it, and some modules go on to crash later


def resolutions(spec: Spec, python: Path) -> Iterator[str]:
    """Yield the pins to try: today's, then those of ever earlier dates, back to the torch release's own date."""
    if spec.locked:
        yield spec.pins
        return
    wanted = [*spec.packages, *spec.added]
    open_ended = [distribution(requirement) for requirement in spec.added if _is_open(requirement)]
    fixed = {distribution(requirement) for requirement in spec.added} - set(open_ended)
    # Naming a package without a version asks for its newest release, so its pin is no preference.
    prefer = "\n".join(line for line in spec.pins.splitlines() if line.partition("==")[0] not in open_ended)
    limits = (
        [requirement for requirement in matrix().limits(spec.torch) if distribution(requirement) not in fixed]
        if spec.torch
        else []
    )
    previous = resolve(wanted, python, prefer=prefer, limits=limits)
    yield previous
    if spec.has_own_runtime:
        yield from older_resolutions(spec, python, previous)
    if spec.torch is None:
        return
    today = datetime.date.today()
    date = today - STEP
    while date > matrix().torch[matrix().nearest(spec.torch)].date - STEP:
        try:
            pins = resolve(wanted, python, prefer=prefer, limits=limits, exempt=dict.fromkeys(open_ended, date))
        except UvError as error:
            if error.unsatisfiable:
                return
            raise
        if pins != previous:
            yield (previous := pins)
        date -= STEP


def objection(spec: Spec, folder: Path, python: Path) -> str | None:
    """Say why the --with packages do not work with this torch, or a runtime's build with its packages, if so."""
    if not (spec.has_own_runtime or (spec.torch and spec.added)):
        return None
    site = [str(path) for path in (*folder.glob("lib/*/site-packages"), *folder.glob("Lib/site-packages"))]
    installed = {distribution(package.name): package for package in importlib.metadata.distributions(path=site)}
    torch, modules = spec.torch and installed["torch"].version, []
    for requirement in filter(_is_open, spec.added) if torch else spec.added:
        package = installed.get(distribution(requirement))
        if package is None:  # its marker excludes this platform
            continue
        # A package that merely supports torch states the releases under an extra, where no resolver looks.
        needs = [need for need in map(Requirement, package.requires or ()) if need.name == "torch"]
        if torch and needs and not any(need.specifier.contains(torch, prereleases=True) for need in needs):
            return f"{package.name} {package.version} wants torch{needs[0].specifier}"
        tops = {file.parts[0] for file in package.files or () if file.parts[1:] == ("__init__.py",)}
        modules += sorted(tops & {distribution(requirement).replace("-", "_")} or tops - {"test", "tests"})
    done = subprocess.run(
        [str(python), "-I", "-c", _IMPORT_BESIDE_TORCH if torch else _IMPORT, *modules],
        env=worker_environ(own=False),
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
        errors="replace",
    )
    if not torch and _FOR_OLD_NUMPY in done.stderr:
        return "it was compiled for numpy 1"
    return _why_it_failed(done.stderr) if done.returncode else None


def _why_it_failed(traceback: str) -> str:
    """Return the traceback's last line. If that is only a type's name, add the last line that has a message."""
    lines = traceback.strip().splitlines() or ["importing it crashed"]
    if " " in lines[-1]:
        return lines[-1]
    return next((f"{lines[-1]}, after {line}" for line in reversed(lines) if "Error: " in line), last_words(traceback))


def _is_open(requirement: str) -> bool:
    parsed = Requirement(requirement)
    return not parsed.url and not any(clause.operator in ("==", "===", "~=") for clause in parsed.specifier)
