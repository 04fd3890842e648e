"""Checking, auditing and exporting from Python."""

import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from msgspec import Struct
from msgspec.structs import replace
from typing_extensions import Unpack

from harness.auditing.cases import script_of
from harness.auditing.run import audit as run_audit
from harness.comparing.dispatch import compare as run_comparison
from harness.comparing.programs.program import Following
from harness.engine.ledger import Ledger
from harness.errors import HarnessError, UsageError
from harness.fixes.precision.search import NothingSmaller
from harness.fixes.run import Advice, run_and_advise
from harness.flags import bindings, path_or_function
from harness.judge.gate import blocks, is_accepted
from harness.models.catalogue import select_file
from harness.options import Options
from harness.programs.script import Script
from harness.report.output import recording
from harness.results.errors import errors
from harness.results.records import Cell, Results
from harness.results.vocabulary import Mode, Status
from harness.settings import (
    Settings,
    check_defaults,
    comparison_settings,
    file_defaults,
    read_settings,
    refuse_export_flags,
)
from harness.shipping.program import ShippedProgram, ship_program
from harness.shipping.run import Shipped, ship, shipping_settings
from harness.terminal.code import prepared_view
from harness.terminal.console import as_text
from harness.terminal.program import print_shipped_program
from harness.terminal.shipping import mending, print_shipped
from harness.terminal.verdict import print_verdict
from harness.terminal.view import View

__all__ = [
    "Cell",
    "Export",
    "HarnessError",
    "Mode",
    "Options",
    "Status",
    "Target",
    "Verdict",
    "assert_conforms",
    "audit",
    "check",
    "compare",
    "export",
    "export_script",
]

File = str | os.PathLike[str]
Target = File | Callable[..., Any]
Bindings = Mapping[str, str] | str | Sequence[str]


class Verdict(Struct, frozen=True):
    """True where `harness check` would exit with 0. As text, it is what that command prints."""

    results: Results
    view: View = View(quotes_code=True)

    @property
    def cells(self) -> list[Cell]:
        return self.results.cells

    @property
    def failures(self) -> list[Cell]:
        """Cells that failed, were inconclusive, ignored their export type or have another opset.

        Those that a `[[known]]` entry accepts are left out, and a pass where it expects a failure is among them.
        """
        return list(filter(blocks, self.cells))

    @property
    def accepted(self) -> list[Cell]:
        """Cells that did not pass, and that a `[[known]]` entry accepts. Each has the reason as `known.reason`."""
        return list(filter(is_accepted, self.cells))

    def __bool__(self) -> bool:
        return any(cell.status.counts for cell in self.cells) and not self.failures

    def __str__(self) -> str:
        return as_text(lambda out: print_verdict(out, self.results, self.view))


class Export(Struct, frozen=True):
    """True if a file was written. As text, it is what `harness export` prints."""

    results: Results  # of the plain exports
    shipped: Shipped | ShippedProgram | NothingSmaller | None
    is_of_script: bool = False
    view: View = View(quotes_code=True)

    @property
    def files(self) -> list[Path]:
        """The graph, and then any file of its weights. Empty if nothing passed."""
        return list(self.shipped.files) if isinstance(self.shipped, Shipped | ShippedProgram) else []

    @property
    def cells(self) -> list[Cell]:
        """Those that the written file passed."""
        return list(self.shipped.cells) if isinstance(self.shipped, Shipped | ShippedProgram) else []

    def __bool__(self) -> bool:
        return bool(self.files)

    def __str__(self) -> str:
        shipped = self.shipped
        if isinstance(shipped, ShippedProgram) or (not isinstance(shipped, Shipped) and self.is_of_script):
            return as_text(lambda out: print_shipped_program(out, self.results, shipped, self.view))
        return as_text(lambda out: print_shipped(out, self.results, shipped, self.view))


def check(*targets: Target, onnx: File | None = None, bind: Bindings = (), **options: Unpack[Options]) -> Verdict:
    """Export, run and compare models: "FILE.py", "FILE.py:NAME", or a model function itself.

    With `onnx`, that file is judged against the one model, and nothing is exported. `bind` maps its names to the
    model's. Raises HarnessError where `harness check` would exit with 2.
    """
    return check_near(Path.cwd(), targets, options, onnx, bind)


def assert_conforms(
    *targets: Target, onnx: File | None = None, bind: Bindings = (), **options: Unpack[Options]
) -> Verdict:
    """As `check`, and raises AssertionError with the whole verdict unless it is clean."""
    __tracebackhide__ = True
    verdict = check(*targets, onnx=onnx, bind=bind, **options)
    if not verdict:
        raise AssertionError(f"the export does not conform\n\n{verdict}")
    return verdict


def audit(*command: File, module: str | None = None, bind: Bindings = (), **options: Unpack[Options]) -> Verdict:
    """Run an export script with its arguments, or a `module` with those arguments, and judge what it exports."""
    return audit_near(Path.cwd(), command, module, options, bind)


def export(
    target: Target, path: File | None = None, /, *, precision: str | None = None, **options: Unpack[Options]
) -> Export:
    """Write the best graph that passes in every runtime to `path`, or nothing. `out` may name that file instead.

    A `precision` of "float16" or "int8" asks for a smaller file.
    """
    return export_near(Path.cwd(), target, path, options, precision)


def export_script(
    script: File,
    folder: File,
    /,
    *arguments: File,
    module: str | Sequence[str] = (),
    precision: str | None = None,
    **options: Unpack[Options],
) -> Export:
    """Write a file for each module that an inference script calls, or nothing unless it does its job on them."""
    named, mends = [module] if isinstance(module, str) else module, not options.get("no_workarounds")
    found = Script.at(Path(script), list(map(str, arguments)))
    settings = shipping_settings(_flags(options), Path.cwd())
    with recording(settings) as (session, ledger):
        shipped = ship_program(session, found, Path(folder), ledger, named, workarounds=mends, precision=precision)
    return _export(ledger, shipped, settings, searched=mends, is_of_script=True)


def compare(
    first: File,
    second: File,
    /,
    *arguments: File,
    bind: Bindings = (),
    module: str | Sequence[str] = (),
    **options: Unpack[Options],
) -> Verdict:
    """Judge the second ONNX file, recording or script against the first. Scripts are run with `arguments`."""
    return compare_near(Path.cwd(), first, second, options, bind, arguments, module)


def compare_near(
    folder: Path,
    first: File,
    second: File,
    options: Options,
    bind: Bindings,
    arguments: Sequence[File] = (),
    module: str | Sequence[str] = (),
) -> Verdict:
    paths = Path(first), Path(second)
    following = Following(tuple(map(str, arguments)), (module,) if isinstance(module, str) else tuple(module))
    settings = comparison_settings(_flags(options), paths, folder)
    with recording(settings) as (session, ledger):
        run_comparison(session, paths, bindings(bind), following, ledger)
    return _verdict(ledger, settings)


def check_near(
    folder: Path, targets: Sequence[Target], options: Options, onnx: File | None = None, bind: Bindings = ()
) -> Verdict:
    """With the settings of the project that `folder` is in, as the two functions below."""
    refuse_export_flags(options, "--onnx" if onnx else None)
    settings = _settings(folder, options, file_defaults() if onnx else check_defaults())
    selection = select_file(list(map(_spelt, targets)), Path(onnx) if onnx else None, bindings(bind))
    with recording(settings) as (session, ledger):
        run_and_advise(session, selection, ledger, Advice(workarounds=not options.get("no_workarounds")))
    return _verdict(ledger, settings, searched=not options.get("no_workarounds"))


def audit_near(folder: Path, command: Sequence[File], module: str | None, options: Options, bind: Bindings) -> Verdict:
    refuse_export_flags(options, "`audit`")
    script = script_of([str(word) for word in command], module, bindings(bind))
    settings = _settings(folder, options, file_defaults())
    with recording(settings) as (session, ledger):
        run_audit(session, script, ledger)
    return _verdict(ledger, settings)


def export_near(
    folder: Path, target: Target, path: File | None, options: Options, precision: str | None = None
) -> Export:
    flags, mends = _flags(options), not options.get("no_workarounds")
    if (path := path or flags.pop("out", None)) is None:
        raise UsageError("give the file to write")
    settings = shipping_settings(flags, folder)
    with recording(settings) as (session, ledger):
        shipped = ship(session, _spelt(target), Path(path), ledger, workarounds=mends, precision=precision)
    return _export(ledger, shipped, settings, searched=mends)


def _verdict(ledger: Ledger, settings: Settings, *, searched: bool = False) -> Verdict:
    results = ledger.results()
    verdict = Verdict(results, prepared_view(results, settings, searched=searched, is_api=True))
    _raise_errors(verdict)
    return verdict


def _export(
    ledger: Ledger,
    shipped: Shipped | ShippedProgram | NothingSmaller | None,
    settings: Settings,
    *,
    searched: bool,
    is_of_script: bool = False,
) -> Export:
    results = ledger.results()
    view = prepared_view(results, settings, searched=searched, shipped=mending(shipped), is_api=True)
    export = Export(results, shipped, is_of_script, view)
    if not shipped:
        _raise_errors(export)
    return export


def _flags(options: Options) -> dict[str, Any]:
    return {name: value for name, value in options.items() if name != "no_workarounds"}


def _settings(folder: Path, options: Options, defaults: Settings) -> Settings:
    return read_settings(_flags(options), replace(defaults, writes=options.get("out") is not None), folder)


def _raise_errors(outcome: Verdict | Export) -> None:
    """What was found in spite of the errors follows them, as the command prints both."""
    if found := errors(outcome.results):
        has_findings = any(cell.status.counts for cell in outcome.results.cells)
        raise HarnessError("\n".join([*found, "", str(outcome)] if has_findings else found))


def _spelt(target: Target) -> str:
    return str(path_or_function(target)) if callable(target) else os.fspath(target)
