"""Choosing the kind of comparison from what stands on its two sides."""

from collections.abc import Iterable, Mapping
from pathlib import Path

from harness.comparing.exported import compare_exported
from harness.comparing.programs.parting import TwoPrograms
from harness.comparing.programs.program import Following, is_program, is_script, program_at
from harness.comparing.programs.replay import replayed
from harness.comparing.run import compare_files
from harness.engine.ledger import Ledger
from harness.engine.run import prepare_runtimes
from harness.environments.matrix import matrix
from harness.errors import UsageError
from harness.models.catalogue import relative
from harness.programs.manifest import read_manifest
from harness.programs.script import Script
from harness.results.records import Cell
from harness.runner.session import Session
from harness.settings import Settings


def compare(
    session: Session, paths: tuple[Path, Path], told: Mapping[str, str], following: Following, ledger: Ledger
) -> None:
    """Judge the second against the first. Files are always what is judged against a program or a recording."""
    paths = paths[0].expanduser(), paths[1].expanduser()
    for path in paths:
        if not path.exists():
            raise UsageError(f"{path}: no such file or folder")
    if hosted := [name for name in session.settings.exporters if name in matrix().hosted]:
        raise UsageError(f"{hosted[0]} runs a model and not a file, so `compare` cannot use it")
    has_script = any(map(is_script, paths))
    if following != Following() and not has_script:
        raise UsageError("ARGS, --module, --max-calls and --max-size are about a script, and neither side is one")
    script, folder = sorted(paths, key=lambda path: not is_script(path))
    if has_script and (manifest := read_manifest(folder)):
        if told or following.modules:
            raise UsageError(f"{folder} says itself which file stands for which call, so drop --bind and --module")
        compare_exported(session, Script.at(script, following.arguments), folder, manifest, ledger)
        return
    bound = [word for theirs, ours in told.items() for word in ("--bind", f"{theirs}={ours}")]
    flags = _script_flags(session.settings, following) if has_script else []
    command = ("compare", *bound, *flags, "--", *map(relative, paths), *following.arguments)
    for cell in _cells(session, paths, told, following):
        ledger.add_comparison(session, cell, command)


def _cells(session: Session, paths: tuple[Path, Path], told: Mapping[str, str], following: Following) -> Iterable[Cell]:
    first, second = sorted(paths, key=lambda path: not is_program(path))
    if not is_program(first):
        return compare_files(session, paths, told)
    prepare_runtimes(session, session.settings.runtimes)
    if not is_program(second):
        return replayed(session, program_at(session, first, following), second, told)
    ours, theirs = (program_at(session, path, following) for path in paths)
    if ours.graphs and not theirs.graphs:
        ours, theirs, told = theirs, ours, {own: other for other, own in told.items()}
    return TwoPrograms(session, ours, theirs, following, told).cells()


def _script_flags(settings: Settings, following: Following) -> list[str]:
    flags = [f"--module={name}" for name in following.modules]
    flags += [f"--torch={release}" for release in settings.torch]
    flags += [f"--with={requirement}" for requirement in settings.requirements]
    if settings.python:
        flags.append(f"--python={relative(settings.python)}")
    if following.limits != Following().limits:
        flags += [f"--max-calls={following.limits.calls}", f"--max-size={following.limits.size}"]
    return flags
