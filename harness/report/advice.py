"""Advice for a failing cell that comes from the cells of the same graph in other builds of ONNX Runtime.

None of it changes the runtime, which is what a visitor can least change. None of it was run in the cell's own runtime
either, so the page says where each piece comes from.
"""

import shlex
from collections import defaultdict
from collections.abc import Hashable, Sequence

from msgspec import Struct
from packaging.version import Version

from harness.environments.matrix import ORT_RELEASE
from harness.results.records import Cell, Results
from harness.results.rerun import rerun_parts
from harness.results.vocabulary import Stage
from harness.results.workaround import Remedy, Workaround

ORT = "ort"
ANY_MODEL = "model.py:net"
_OTHER_BUILDS = (ORT_RELEASE, "ort-", "ort:")
# These write a file of another opset or IR version, which an older release may refuse.
_OTHER_VERSIONS = (Remedy.SETTINGS, Remedy.RELEASE)


class ReleaseAdvice(Struct, frozen=True, kw_only=True):
    """For a cell that fails in one release of ONNX Runtime."""

    command: str  # that writes a file for that release, or nothing. Empty where the model is a part of a script
    target: str  # what the command names, if the visitor must put a model of their own in its place
    refused: bool  # the release did not load the file
    oldest_loading: int | None  # the number of the file's cell in the oldest release that loads it
    oldest_passing: int | None


class Advice(Struct, frozen=True, kw_only=True):
    """Each list has an item for each cell of the results."""

    proven_in_ort: list[tuple[Workaround, ...]]
    for_release: list[ReleaseAdvice | None]


def advise(results: Results) -> Advice:
    cells = results.cells
    advice = Advice(proven_in_ort=[()] * len(cells), for_release=[None] * len(cells))
    failing = {(one.case, one.torch) for one in cells if one.runtime.startswith(_OTHER_BUILDS) and one.status.failed}
    graphs: dict[Hashable, list[int]] = defaultdict(list)
    for number, cell in enumerate(cells):
        if (cell.case, cell.torch) in failing and (cell.runtime == ORT or cell.runtime.startswith(_OTHER_BUILDS)):
            graphs[_graph(cell)].append(number)
    for numbers in graphs.values():
        in_ort = next((cells[number] for number in numbers if cells[number].runtime == ORT), None)
        releases = [number for number in numbers if cells[number].runtime.startswith(ORT_RELEASE)]
        releases.sort(key=lambda number: Version(cells[number].runtime.removeprefix(ORT_RELEASE)))
        for number in numbers:
            cell = cells[number]
            if not cell.status.failed:
                continue
            if in_ort and not cell.workarounds:
                advice.proven_in_ort[number] = _borrowed(cell, in_ort)
            if number in releases:
                advice.for_release[number] = _for_release(results, cell, releases)
    return advice


def export_commands(results: Results) -> dict[str, str]:
    """Return, for each release of ONNX Runtime that was run, the command for a model of the visitor's own."""
    releases = {cell.runtime for cell in results.cells if cell.runtime.startswith(ORT_RELEASE)}
    return {runtime: export_command(ANY_MODEL, runtime) for runtime in sorted(releases)}


def export_command(target: str, runtime: str, flags: Sequence[str] = ()) -> str:
    """It names no exporter and no opset, so that `export` is free to take those that the release can load."""
    return shlex.join(["harness", "export", target, *flags, "--runtime", runtime, "--out", "model.onnx"])


def _graph(cell: Cell) -> Hashable:
    """Results hold no digest of a graph, so two are the same if their export, their opset and their nodes are."""
    return cell.key._replace(runtime=""), cell.subject, cell.opset, frozenset(cell.operators.items())


def _symptom(cell: Cell) -> Hashable:
    if cell.difference is None:
        return cell.status, cell.stage, cell.cause
    return cell.status, cell.difference.example, cell.difference.output, cell.difference.shape, cell.difference.wrong


def _borrowed(cell: Cell, in_ort: Cell) -> tuple[Workaround, ...]:
    if _symptom(cell) != _symptom(in_ort):
        return ()
    if cell.runtime.startswith(ORT_RELEASE):
        return tuple(fix for fix in in_ort.workarounds if fix.kind not in _OTHER_VERSIONS)
    return in_ort.workarounds


def _was_loaded(cell: Cell) -> bool:
    return cell.status.counts and cell.stage in (None, Stage.RUN, Stage.COMPARE)


def _for_release(results: Results, cell: Cell, releases: Sequence[int]) -> ReleaseAdvice:
    """`releases` are the numbers of the same graph's cells, the oldest release first."""
    command, target = _command(results, cell)
    return ReleaseAdvice(
        command=command,
        target=target,
        refused=cell.stage is Stage.LOAD,
        oldest_loading=next((number for number in releases if _was_loaded(results.cells[number])), None),
        oldest_passing=next((number for number in releases if results.cells[number].works), None),
    )


def _command(results: Results, cell: Cell) -> tuple[str, str]:
    case = results.cases.get(cell.case_key)
    if cell.onnx:
        repair = ["harness", "repair", _as_argument(cell.onnx), "--runtime", cell.runtime, "--out", "repaired.onnx"]
        return shlex.join(repair), ""
    if case and case.command:
        return "", ""
    records = [results.environments[key] for key in cell.environments[:1] if key in results.environments]
    python = next((record.interpreter for record in records if record.interpreter), None)
    flags = ["--python", python] if python else ["--torch", cell.torch]
    if cell.swept:
        return export_command(ANY_MODEL, cell.runtime, flags), ANY_MODEL
    flags += shlex.split(rerun_parts(cell, case, results.environments)[2])
    target = _as_argument(cell.case_key)
    return export_command(target, cell.runtime, flags), target if case and case.catalogue else ""


def _as_argument(path: str) -> str:
    return f"./{path}" if path.startswith("-") else path
