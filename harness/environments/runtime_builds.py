"""Choose a Python and packages for a build of a runtime that --with names.

An old build often allows newer packages than it works with, so its requirements alone do not decide.
"""

import sys
from collections.abc import Iterator
from pathlib import Path

from packaging.version import Version

from harness.environments.matrix import matrix
from harness.environments.specs import Spec
from harness.environments.uv import UvError, resolve

OLD_NUMPY = "numpy<2"  # a module that was compiled for numpy 1 does not load with numpy 2


def python_for(spec: Spec) -> str:
    """Return the environment's own Python, or else the matrix's newest older one for which the build has a wheel."""
    older = {entry.python for entry in matrix().torch.values() if Version(entry.python) < Version(spec.python)}
    for python in (spec.python, *sorted(older, key=Version, reverse=True)):
        try:
            resolve(spec.added, sys.executable, options=("--python-version", python, "--no-deps"))
        except UvError:
            continue
        return python
    return spec.python  # whose resolution then says what is wrong


def older_resolutions(spec: Spec, python: Path, newest: str) -> Iterator[str]:
    """Yield the pins to try when `newest` fail: with numpy 1, then with each older release of a linked package."""

    def within(limit: str) -> str | None:
        try:
            return resolve([*spec.packages, *spec.added], python, prefer=newest, limits=[limit])
        except UvError as error:
            if error.unsatisfiable:
                return None
            raise

    if (pins := within(OLD_NUMPY)) and pins != newest:
        yield pins
    for package in matrix().constant[spec.name].linked:
        pins = newest
        while pins and (version := dict(pin.split("==") for pin in pins.splitlines() if "==" in pin).get(package)):
            if pins := within(f"{package}<{version}"):
                yield pins
