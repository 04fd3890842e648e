"""The shell command that runs one cell again."""

import functools
import shlex
from collections.abc import Mapping

from harness.results.records import NO_TORCH, RECORDED, CaseRecord, Cell, EnvironmentRecord, Results
from harness.results.sample import SWEEP_FILE


def rerun_in(results: Results, cell: Cell) -> str:
    return rerun_command(cell, results.cases.get(cell.case_key), results.environments)


def rerun_command(cell: Cell, case: CaseRecord | None, environments: Mapping[str, EnvironmentRecord]) -> str:
    return " ".join(filter(None, rerun_parts(cell, case, environments)))


def rerun_parts(
    cell: Cell, case: CaseRecord | None, environments: Mapping[str, EnvironmentRecord]
) -> tuple[str, str, str]:
    """The command in three parts that many cells share: the case, the settings, and what else was given."""
    records = [environments[key] for key in cell.environments if key in environments]
    records = records[:1] if "@" in cell.runtime else records  # the name of such a runtime says what it needs
    requirements = tuple(requirement for record in records for requirement in record.requirements)
    python = next((record.interpreter for record in records if record.interpreter), None)
    # A run in several runtimes gives the library to this one alone, and the flag is refused without it.
    library = next((record.ort_library for record in records if record.ort_library and cell.runtime == "ort-c"), None)
    torch = ("--python", python) if python else ("--torch", cell.torch)
    extras = _extras(requirements, library, *((case.rtol, case.atol, case.probe_flags) if case else (None, None, ())))
    if own := next((record.runtime_python for record in records if record.runtime_python), None):
        extras += f" --runtime-python {shlex.quote(own)}"
    if case and case.command:
        name, *arguments = case.command
        is_run = cell.runtime != RECORDED
        return (
            f"harness {shlex.quote(name)}",
            shlex.join([*(torch if cell.torch != NO_TORCH else ()), *(["--runtime", cell.runtime] if is_run else [])]),
            f"{extras} {shlex.join(arguments)}".strip(),
        )
    return (
        _case(cell.file, cell.case, case.catalogue if case else None),
        _settings(torch, cell.exporter, cell.export_type.value, cell.opset_requested, cell.runtime),
        extras.strip(),
    )


@functools.lru_cache(maxsize=4096)
def _case(file: str, name: str, catalogue: str | None) -> str:
    if file == SWEEP_FILE:
        return shlex.join(["harness", "sweep", name])
    if catalogue is None:
        return shlex.join(["harness", "check", f"{'./' if file.startswith('-') else ''}{file}:{name}"])
    return shlex.join(["harness", "run", name, *([] if catalogue == "builtin" else ["--cases", catalogue])])


@functools.lru_cache(maxsize=4096)
def _settings(torch: tuple[str, str], exporter: str, export_type: str, opset: int | None, runtime: str) -> str:
    export = ["--exporter", exporter, "--export-type", export_type, "--opset", str(opset or "default")]
    return shlex.join([*torch, *export, "--runtime", runtime])


@functools.lru_cache(maxsize=4096)
def _extras(
    requirements: tuple[str, ...],
    library: str | None,
    rtol: float | None,
    atol: float | None,
    probe_flags: tuple[str, ...],
) -> str:
    added = [("--with", requirement) for requirement in dict.fromkeys(requirements)]
    options = [*added, ("--ort-library", library), ("--rtol", rtol), ("--atol", atol)]
    return shlex.join(
        [*(word for flag, value in options if value is not None for word in (flag, str(value))), *probe_flags]
    )
