"""Work out the catalogue's first screen: which exporter to use on the newest torch, and how each target fares.

Only what a plain export gives is counted: export type ONNX, at the default opset. Exporters are compared on the cases
that were judged under each of them, and every target is counted on those same cases.
"""

import shlex
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import PureWindowsPath

from msgspec import Struct
from packaging.version import Version

from harness.environments.matrix import ORT_RELEASE
from harness.judge.advice import preference
from harness.models.catalogue import BUILTIN
from harness.report.tally import Tally, tally
from harness.report.timeline import default_exporter
from harness.results.records import Cell, Results
from harness.results.vocabulary import ExportType
from harness.results.wording import counted, listed, release_name

CHECK = "harness check model.py"
TARGETS = {  # in the order shown. Exporters are compared in the first that ran
    "ort": "ONNX Runtime",
    "ort-web": "Browser, WebAssembly",
    "ort:webgpu": "Browser, WebGPU",
    "ort-arm64": "ARM64",
    "tvm": "TVM",
    "openvino": "OpenVINO",
    "opencv": "OpenCV",
}
WITNESSES = ("ort-noopt", "ort-c", "reference")  # they tell whose fault a failure is, and are no other place to ship to

Lanes = dict[str, dict[str, Cell]]  # for each exporter, its cell of each case


class Target(Struct, frozen=True):
    runtime: str
    title: str
    cases: int
    tallies: list[Tally]  # in the order of Overview.exporters


class Overview(Struct, frozen=True, kw_only=True):
    torch: str
    exporters: list[str]  # the one to use first
    advice: str  # here and in the reasons, names are between backticks
    reasons: list[str]
    targets: list[Target]
    command: str
    project: str | None


def overview(results: Results, project: str | None) -> Overview | None:
    """Return None unless the results hold judged cases of the built-in catalogue."""
    builtin = {key for key, record in results.cases.items() if record.catalogue == BUILTIN}
    plain = [cell for cell in results.cells if _is_plain(cell)]
    cases = [cell for cell in plain if not cell.swept and cell.case_key in builtin]
    if not cases:
        return None
    newest = max(cases, key=lambda cell: (not cell.variant, Version(cell.torch)))
    cases = [cell for cell in cases if (cell.torch, cell.variant) == (newest.torch, newest.variant)]
    runtimes = _targets(cell.runtime for cell in cases)
    exporters = sorted({cell.exporter for cell in cases if cell.runtime == runtimes[0]}, key=preference)
    lanes = _shared(cases, runtimes[0], exporters)
    if not any(lanes.values()):
        return None
    default = default_exporter(newest.torch)
    exporters.sort(key=lambda name: (-_merit(lanes[name].values()), name != default))
    lanes = {name: lanes[name] for name in exporters}

    today = [cell for cell in plain if cell.torch == newest.torch]
    architectures = architecture_files(results)
    further = {
        "operator sample": [cell for cell in today if cell.swept],
        "real architecture": [cell for cell in today if cell.file in architectures],
    }
    reasons = [f"In {_title(runtimes[0])}, {_comparison(lanes, 'case')}", *_fallbacks(lanes)]
    for noun, cells in further.items():
        its = _shared(cells, runtimes[0], exporters)
        if any(its.values()):
            reasons.append(_further_reason(its, noun))
    compared = [cell for cell in cases if _case(cell) in lanes[exporters[0]]]
    targets = [_target(runtime, _shared(compared, runtime, exporters)) for runtime in runtimes]
    torch = release_name(newest.torch, newest.variant)
    return Overview(
        torch=torch,
        exporters=exporters,
        advice=_advice(lanes, torch, default),
        reasons=reasons,
        targets=[target for target in targets if target.cases],
        command=f"uvx --from {shlex.quote(f'git+{project}')} {CHECK}" if project else CHECK,
        project=project,
    )


def architecture_files(results: Results) -> set[str]:
    files = {cell.file for cell in results.cells}
    return {file for file in files if "_architectures" in PureWindowsPath(file).parts}  # it splits at either slash


def _is_plain(cell: Cell) -> bool:
    return cell.export_type is ExportType.ONNX and cell.opset_requested is None and cell.status.counts


def _case(cell: Cell) -> str:
    return f"{cell.file}:{cell.subject}:{cell.variant}"


def _targets(runtimes: Iterable[str]) -> list[str]:
    ran = set(runtimes)
    others = sorted(name for name in ran - {*TARGETS, *WITNESSES} if not name.startswith(ORT_RELEASE))
    return [*(name for name in TARGETS if name in ran), *others] or sorted(ran)


def _title(runtime: str) -> str:
    return TARGETS.get(runtime, runtime)


def _shared(cells: Iterable[Cell], runtime: str, exporters: Sequence[str]) -> Lanes:
    """Return the cells of the cases that were judged in this runtime under every one of the exporters."""
    lanes: Lanes = defaultdict(dict)
    for cell in cells:
        if cell.runtime == runtime:
            lanes[cell.exporter][_case(cell)] = cell
    shared = [case for case in lanes[exporters[0]] if all(case in lanes[name] for name in exporters)]
    return {name: {case: lanes[name][case] for case in shared} for name in exporters}


def _merit(cells: Iterable[Cell]) -> int:
    """A wrong answer counts against an exporter, since it is worse than an error."""
    counts = tally(list(cells))
    return counts.right - counts.wrong


def _advice(lanes: Lanes, torch: str, default: str) -> str:
    best, *others = lanes
    if not others:
        return f"On torch {torch}, these results hold one exporter, `{best}`."
    if tied := [name for name in others if _merit(lanes[name].values()) == _merit(lanes[best].values())]:
        return f"On torch {torch}, these cases do not tell {listed([f'`{name}`' for name in (best, *tied)])} apart."
    standing = "which is torch's default" if best == default else f"though torch's default is `{default}`"
    return f"On torch {torch}, start with `{best}`, {standing}."


def _comparison(lanes: Lanes, noun: str) -> str:
    best, *others = lanes
    counts = {name: tally(list(cells.values())) for name, cells in lanes.items()}
    text = f"`{best}` is right on {counts[best].right:,} of {counted(len(lanes[best]), noun)}"
    text += f", and silently wrong on {counts[best].wrong:,}."
    for name in others:
        text += f" On the same ones, `{name}` is right on {counts[name].right:,} and wrong on {counts[name].wrong:,}."
    return text


def _further_reason(lanes: Lanes, noun: str) -> str:
    """Say how the exporters do on other evidence than the cases, and say so plainly if that favours another."""
    best = max(lanes, key=lambda name: _merit(lanes[name].values()))
    if best == next(iter(lanes)):
        return _comparison(lanes, noun)
    return f"But {_comparison({best: lanes[best], **lanes}, noun)}"


def _fallbacks(lanes: Lanes) -> list[str]:
    best, *others = lanes
    failed = [case for case, cell in lanes[best].items() if cell.status.failed]
    mended = {name: sum(lanes[name][case].works for case in failed) for name in others}
    return [
        f"Where `{best}` fails, try `{name}`. It is right on {count:,} of those {len(failed):,}."
        for name, count in mended.items()
        if count
    ]


def _target(runtime: str, lanes: Lanes) -> Target:
    tallies = [tally(list(cells.values())) for cells in lanes.values()]
    return Target(runtime, _title(runtime), len(next(iter(lanes.values()))), tallies)
