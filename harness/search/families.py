"""Load a catalogue's strategies. Those of `FAMILY.py` are in `_search/FAMILY.py`."""

import runpy
import traceback
from collections.abc import Sequence
from pathlib import Path

from msgspec import Struct

from harness.errors import UsageError, unknown
from harness.flags import split_list
from harness.models.catalogue import FunctionFile, builtin_folder, relative
from harness.search.known import Explanations
from harness.search.strategies import Strategy

FOLDER = "_search"


class Family(Struct, frozen=True):
    source: FunctionFile  # the file of its strategies
    strategies: tuple[Strategy, ...]
    explanations: Explanations

    @property
    def name(self) -> str:
        return self.source.path.stem


def load_families(names: Sequence[str], catalogue: Path | None = None) -> list[Family]:
    """Load the named families, in any letter case, or all of them if none is named."""
    if catalogue is not None and not catalogue.exists():
        raise UsageError(f"--cases {catalogue}: no such file or folder")
    root = catalogue or builtin_folder()
    folder = (root if root.is_dir() else root.parent) / FOLDER
    files = {
        path.stem.lower(): path
        for path in sorted(folder.glob("*.py"))
        if not path.name.startswith(("_", ".")) and (root.is_dir() or path.name == root.name)
    }
    if not files:
        raise UsageError(
            f"--cases {root} has no strategies. They go in {folder / ('FAMILY.py' if root.is_dir() else root.name)}"
        )
    wanted = split_list("FAMILY", names)
    for name in wanted:
        if name.lower() not in files:
            raise unknown("family", name, (path.stem for path in files.values()))
    chosen = {name.lower() for name in wanted} or files.keys()
    return [_load(path.resolve(), builtin=catalogue is None) for name, path in files.items() if name in chosen]


def mistake(path: Path, error: BaseException) -> UsageError:
    """Turn an exception from a file of strategies into a usage error that names the line."""
    lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == str(path)]
    return UsageError(f"{relative(path)}{f':{lines[-1]}' if lines else ''}: {type(error).__name__}: {error}")


def _load(path: Path, *, builtin: bool) -> Family:
    try:
        names = runpy.run_path(str(path))
    except (Exception, SystemExit) as error:
        raise mistake(path, error) from error
    strategies = tuple(value for value in names.values() if isinstance(value, Strategy))
    if not strategies:
        raise UsageError(f"{relative(path)} has no function that is marked @strategy")
    source = FunctionFile(path=path, file=f"cases/{FOLDER}/{path.name}" if builtin else relative(path))
    return Family(source, strategies, Explanations(path))
