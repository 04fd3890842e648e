"""Resolve the constraints that are committed for each matrix entry."""

import datetime
from pathlib import Path

from harness.environments.matrix import TorchEntry, constraints_path, distribution, matrix
from harness.environments.pythons import find_python
from harness.environments.uv import resolve
from harness.files import write_atomically


def lock(name: str) -> Path:
    """Pin a matrix entry's packages as they stood on its date."""
    entry = matrix().torch.get(name) or matrix().constant[name]
    own = [f"torch=={entry.version}"] if isinstance(entry, TorchEntry) else []
    exempt = {distribution(package): datetime.date.today() for package in entry.packages if "==" in package}
    pins = resolve([*own, *entry.packages], find_python(entry.python), as_of=entry.date, exempt=exempt)
    path = constraints_path(name)
    write_atomically(path, f"# Written by `harness env lock {name}`, as of {entry.date}.\n{pins}".encode())
    return path
