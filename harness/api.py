"""Checking models from Python."""

import contextlib
import inspect
import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from msgspec import Struct
from msgspec.structs import replace
from typing_extensions import Unpack

from harness.engine.catalogue import select_targets
from harness.engine.ledger import Ledger
from harness.engine.session import Session
from harness.errors import HarnessError, UsageError
from harness.judge.advice import is_clean
from harness.options import Options
from harness.report.output import saving
from harness.results.errors import errors
from harness.results.records import Cell, Results
from harness.results.vocabulary import Mode, Status
from harness.settings import check_defaults, read_settings
from harness.terminal.console import as_text
from harness.terminal.verdict import print_verdict
from harness.workarounds.run import run_and_advise

__all__ = ["Cell", "HarnessError", "Mode", "Options", "Status", "Target", "Verdict", "assert_conforms", "check"]

Target = str | os.PathLike[str] | Callable[..., Any]


class Verdict(Struct, frozen=True):
    """True where `harness check` would exit with 0. As text, it is what that command prints."""

    results: Results

    @property
    def cells(self) -> list[Cell]:
        return self.results.cells

    @property
    def failures(self) -> list[Cell]:
        """Cells that failed, were inconclusive, ignored their export type or have another opset."""
        return [cell for cell in self.cells if not is_clean(cell)]

    def __bool__(self) -> bool:
        return any(cell.status is Status.PASS for cell in self.cells) and not self.failures

    def __str__(self) -> str:
        return as_text(lambda out: print_verdict(out, self.results))


def check(*targets: Target, **options: Unpack[Options]) -> Verdict:
    """Export, run and compare models: "FILE.py", "FILE.py:NAME", or a model function itself.

    Raises HarnessError where `harness check` would exit with 2.
    """
    return check_near(Path.cwd(), targets, options)


def assert_conforms(*targets: Target, **options: Unpack[Options]) -> Verdict:
    """As `check`, and raises AssertionError with the whole verdict unless it is clean."""
    __tracebackhide__ = True
    verdict = check(*targets, **options)
    if not verdict:
        raise AssertionError(f"the export does not conform\n\n{verdict}")
    return verdict


def check_near(folder: Path, targets: Sequence[Target], options: Options) -> Verdict:
    """With the settings of the project that `folder` is in."""
    flags = {name: value for name, value in options.items() if name != "no_workarounds"}
    defaults = replace(check_defaults(), writes=options.get("out") is not None)
    settings, ledger = read_settings(flags, defaults, near=folder), Ledger()
    selection = select_targets(map(_spelt, targets))
    output = saving(ledger, settings.out) if settings.writes else contextlib.nullcontext()
    with output, Session(settings) as session:
        run_and_advise(session, selection, ledger, workarounds=not options.get("no_workarounds"))
    results = ledger.results()
    if found := errors(results):
        raise HarnessError("\n".join(found))
    return Verdict(results)


def _spelt(target: Target) -> str:
    if not callable(target):
        return os.fspath(target)
    function = inspect.unwrap(target)
    if not inspect.isfunction(function) or not function.__qualname__.isidentifier():
        raise UsageError("a model function is called in another process, so it must stand at the top level of a file")
    return f"{function.__code__.co_filename}:{function.__name__}"
