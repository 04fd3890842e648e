"""Find the file of a repository that a finding cites. Results name it only as "file.py:LINE", with the line's text."""

import collections
import functools
import os
from pathlib import Path
from typing import NamedTuple

from harness.results.records import Cell, Results

_NOT_SOURCE = ("site-packages", "dist-packages", "node_modules", "__pycache__")


class Location(NamedTuple):
    path: str  # from the workspace, with forward slashes
    line: int  # 0 for the whole file


class Workspace:
    def __init__(self, root: Path) -> None:
        self._root = root.resolve()

    def cited(self, cell: Cell, source: str, code: str) -> Location | None:
        """Return the one file of that name whose line has that text. A library's line has none."""
        name, _, number = source.rpartition(":")
        if not (number.isdecimal() and code.strip()):
            return None
        start, own = code.strip().splitlines()[0].removesuffix("..."), Path(cell.file)
        if own.name == name and start in _line(own, int(number)):
            return self._location(own, int(number))
        found = [path for path in self._by_name.get(name, ()) if start in _line(path, int(number))]
        return self._location(found[0], int(number)) if len(found) == 1 else None

    def of_case(self, cell: Cell, results: Results) -> Location | None:
        """Return the line of the model function, or of the script's export call."""
        record, path = results.cases.get(cell.case_key), Path(cell.file)
        number = record.line if record else 0
        if record and record.command[:1] == ("audit",) and "export" not in _line(path, number):
            number = 0  # the call is in a module that the script imports
        return self._location(path, number)

    def _location(self, path: Path, line: int) -> Location | None:
        path = path.resolve()
        if not (path.is_file() and path.is_relative_to(self._root)):
            return None
        return Location(path.relative_to(self._root).as_posix(), line)

    @functools.cached_property
    def _by_name(self) -> dict[str, list[Path]]:
        found = collections.defaultdict(list)
        for folder, below, names in os.walk(self._root):
            below[:] = [name for name in below if not name.startswith(".") and name not in _NOT_SOURCE]
            for name in names:
                if name.lower().endswith(".py"):
                    found[name].append(Path(folder, name))
        return found


def _line(path: Path, number: int) -> str:
    try:
        lines = path.read_bytes().splitlines()
    except OSError:
        return ""
    return lines[number - 1].decode(errors="replace") if 0 < number <= len(lines) else ""
