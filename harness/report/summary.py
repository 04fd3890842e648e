"""A short text of the results, in which a change to compressed files can be reviewed."""

from collections import defaultdict
from collections.abc import Sequence

from msgspec.structs import astuple

from harness.report.findings import MAIN_RUNTIMES, Headline, find
from harness.report.tally import tally
from harness.report.timeline import Timeline
from harness.results.records import Cell, Results
from harness.results.vocabulary import ExportType, Party, Status
from harness.results.wording import counted, release_name

TITLE = "# Summary of the results"


def summary(results: Results) -> str:
    timeline = Timeline(results)
    plain = [cell for cell in results.cells if cell.status.counts and cell.export_type is ExportType.ONNX]
    plain.sort(key=lambda cell: (-timeline.index(cell), cell.exporter))
    lines = [
        TITLE,
        "",
        f"`harness report --summary` wrote this from {counted(len(results.cells), 'cell')}.",
        "The figures count the judged cells under export type `ONNX`.",
        *_advice([cell for cell in plain if cell.runtime in MAIN_RUNTIMES]),
    ]
    for swept, title in ((False, "Cases"), (True, "Sweep")):
        if cells := [cell for cell in plain if cell.swept == swept]:
            lines += ["", f"## {title}", "", *_table(cells)]
    [silent] = [section for section in find(results, timeline) if section.id == "silent"]
    if standing := sorted(_finding_line(finding) for finding in silent.findings if finding.current):
        lines += ["", "## Wrong answers of the cases that still stand", "", *standing]
    return "\n".join(lines) + "\n"


def _finding_line(finding: Headline) -> str:
    examples = f", {finding.examples}" if finding.examples else ""
    return f"- {finding.sentence}{examples} ({finding.settings})"


def _advice(cells: Sequence[Cell]) -> list[str]:
    """Say how many failures have a party, and how many of the newest release's wrong answers have a workaround."""
    failed = [cell for cell in cells if cell.status.failed]
    if not failed:
        return []
    newest = next((cell.torch for cell in cells if not cell.variant), cells[0].torch)
    wrong = [cell for cell in failed if cell.status is Status.MISMATCH and cell.torch == newest]
    blamed = sum(cell.blame is not None and cell.blame.party is not Party.UNKNOWN for cell in failed)
    mended = sum(bool(cell.workarounds) for cell in wrong)
    return [
        "",
        f"- Failures in ORT and TVM that have a party: {_share(blamed, len(failed))}.",
        f"- Wrong answers there on torch {newest} that have a proven workaround: {_share(mended, len(wrong))}.",
    ]


def _share(part: int, whole: int) -> str:
    return f"{part:,} of {whole:,}" + (f" ({part / whole:.1%})" if whole else "")


def _table(cells: Sequence[Cell]) -> list[str]:
    lanes: dict[tuple[str, str, str], list[Cell]] = defaultdict(list)
    for cell in cells:
        lanes[release_name(cell.torch, cell.variant), cell.exporter, cell.runtime].append(cell)
    rows = [(*key, *map(str, astuple(tally(lane)))) for key, lane in lanes.items()]
    heading = ("torch", "exporter", "runtime", "pass", "wrong answer", "error", "other")
    return [f"| {' | '.join(row)} |" for row in (heading, ("---",) * len(heading), *rows)]
