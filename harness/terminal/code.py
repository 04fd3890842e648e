"""Export calls and fixes as files that run as they stand, so that a verdict only has to name them."""

import contextlib
import itertools
import os
import re
import textwrap
from collections.abc import Iterable, Iterator
from pathlib import Path

from harness.files import digest, write_atomically
from harness.home import home
from harness.judge.advice import safe_ways
from harness.judge.summary import models
from harness.marks import ATTRIBUTE
from harness.models.catalogue import BUILTIN, builtin_folder
from harness.results.records import Cell, Results
from harness.settings import Settings
from harness.terminal.view import View

FOLDER = "code"
# It builds the model as workers/model/functions.py does, and needs nothing of the harness.
_SCRIPT = """\
{heading}
import importlib.util
import os
import random
import sys

import numpy
import torch


def model_and_example():
    def seed():
        random.seed(0)
        numpy.random.seed(0)
        torch.manual_seed(0)

    here = os.path.dirname(os.path.realpath(__file__))
    path, root, start = (os.path.normpath(os.path.join(here, name)) for name in {paths!r})
    sys.path[:0] = [root, os.path.dirname(path), start]
    spec = importlib.util.spec_from_file_location({module!r}, path)
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    seed()
    spec.loader.exec_module(module)
    function = getattr(module, {function!r})
{arguments}    seed()
    model, example = function({passed})[:2]
    return model.eval(), example


model, example = model_and_example()

# What follows is the code that was run.
{call}
"""
_ARGUMENTS = """\

    def label(value):
        if isinstance(value, (tuple, list)):
            return "x".join(map(label, value))
        return str(getattr(value, "__name__", value)).replace("torch.", "")

    sets = {{",".join(k + "=" + label(v) for k, v in one.items()): one for one in function.{marks}.variants}}
"""

Export = tuple[Cell, str, str]  # a cell of the model, an export call, and what is to be said of that call


def prepared_view(
    results: Results,
    settings: Settings,
    *,
    searched: bool,
    shipped: Iterable[Export] | None = None,
    is_api: bool = False,
) -> View:
    """Write the code that a verdict will name. `shipped` is what `export` ran, in place of the calls that passed.

    It goes under the report's folder. Without a report, a command keeps it in the harness's own folder. The Python API
    then writes nothing, and its text quotes the fixes.
    """
    report = settings.out if settings.writes else None
    exports = [*_fixes(results), *(_passing_calls(results) if shipped is None else shipped)]
    code = {} if is_api and not report else _written(results, exports, (report or home()) / FOLDER)
    return View(verbose=settings.verbose, searched=searched, quotes_code=is_api, report=report, code=code)


def _fixes(results: Results) -> Iterator[Export]:
    for cell in results.cells:
        if not cell.onnx:  # the fix of a given file is a command
            for fix in cell.workarounds:
                yield cell, fix.call, f"It passed in {cell.runtime}, in place of a failure. The fix: {fix.summary}."


def _passing_calls(results: Results) -> Iterator[Export]:
    for model in models(results.cells):
        for way in safe_ways(model.cells)[:1]:
            for cell in way.cells:
                if not cell.onnx:
                    yield cell, cell.call, f"It passed on torch {cell.torch}."


def _written(results: Results, exports: Iterable[Export], folder: Path) -> dict[tuple[str, str], Path]:
    """A script's module has no function to build it, so it gets no file. Nor does code that cannot be written."""
    found: dict[tuple[str, str], Path] = {}
    for cell, call, remark in exports:
        record = results.cases.get(cell.case_key)
        if call and record and not record.command and (cell.case_key, call) not in found:
            path = builtin_folder() / Path(cell.file).name if record.catalogue == BUILTIN else Path(cell.file)
            with contextlib.suppress(OSError, ValueError):  # the latter for a model on another drive
                found[cell.case_key, call] = _saved(folder, cell.case, _script(cell, call, remark, path, folder))
    return found


def _script(cell: Cell, call: str, remark: str, path: Path, folder: Path) -> str:
    path = path.resolve()
    root, names = path.parent, [path.stem.replace(".", "_")]
    while (root / "__init__.py").is_file() and root.name.isidentifier():
        root, names = root.parent, [root.name, *names]
    heading = f"This exports {cell.case_key} as model.onnx, in the current folder. {remark}"
    printable = "".join(character if character.isprintable() else " " for character in heading)
    label = cell.case.partition("[")[2].removesuffix("]")
    return _SCRIPT.format(
        heading="\n".join(
            f"# {text}".rstrip() for text in ["Written by the harness.", "", *textwrap.wrap(printable, 110)]
        ),
        paths=[os.path.relpath(one, folder.resolve()) for one in (path, root, Path.cwd())],
        module=".".join(names),
        function=cell.function,
        arguments=_ARGUMENTS.format(marks=ATTRIBUTE) if label else "",
        passed=f"**sets[{label!r}]" if label else "",
        call=call,
    )


def _saved(folder: Path, case: str, script: str) -> Path:
    """The name follows from the content. A file of that name that someone has edited is kept."""
    content = script.encode(errors="backslashreplace")
    stem = f"{re.sub(r'[^A-Za-z0-9_]+', '-', case[:60]).strip('-') or 'model'}-{digest(content)[:6]}"
    paths = (folder / f"{stem}{f'-{number}' if number > 1 else ''}.py" for number in itertools.count(1))
    path = next(one for one in paths if not os.path.lexists(one) or (one.is_file() and one.read_bytes() == content))
    if not path.exists():
        write_atomically(path, content)
    return path
