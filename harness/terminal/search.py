"""Print what a search found. Wrong answers come last, where a terminal leaves them in sight."""

from collections.abc import Sequence
from pathlib import Path

from rich.console import Console
from rich.text import Text

from harness.results.records import Cell, Results
from harness.results.rerun import rerun_in
from harness.results.vocabulary import ExportType, Status
from harness.results.wording import by_status, counted, listed, release_name
from harness.search.discoveries import Degree, Discovery, Tally
from harness.search.known import label_of
from harness.terminal.console import line, table


def print_search(out: Console, tallies: Sequence[Tally], results: Results, folder: Path) -> None:
    findings = [finding for tally in tallies for finding in tally.findings]
    new = [finding for finding in findings if finding.is_new]
    for finding in sorted(new, key=lambda found: (found.symptom.status is Status.MISMATCH, -found.symptom.status.rank)):
        _finding(out, finding, results, folder)
    if tallies:
        _totals(out, tallies)
    wrong = sum(finding.symptom.status is Status.MISMATCH for finding in new)
    known = sum(map(_is_known, findings))
    draws = counted(sum(tally.draws for tally in tallies), "draw")
    found = f"{counted(len(new), 'new failure')}, with {counted(wrong, 'wrong answer')}," if new else "No new failure"
    line(out, f"{found} in {draws}. {known} known.", "bold red" if new else "bold")
    if unreached := [tally.family for tally in tallies if not (tally.draws or tally.finished)]:
        line(out, f"The budget left no time for {listed(list(dict.fromkeys(unreached)))}.", "yellow")


def _finding(out: Console, finding: Discovery, results: Results, folder: Path) -> None:
    first, draw = finding.cells[0], finding.draw
    times = counted(len(finding.draws), "draw") if finding.draws else "met while shrinking"
    notes = [f"torch {release_name(first.torch, first.variant)}", times]
    if first.blame:
        notes.insert(0, f"party: {first.blame.party}")
    if not finding.shrunk:
        notes.append("not shrunk")
    if finding.symptom.degree is Degree.SLIGHT:
        notes.append("a slight error")
    line(out, f"{finding.family}: {first.status} in {label_of(draw, first)} ({', '.join(notes)})", "bold red")
    by_detail: dict[str, list[str]] = {}
    for cell in finding.cells:
        by_detail.setdefault(cell.detail, []).append(_target(cell))
    for detail, targets in by_detail.items():
        line(out, f"  {listed(targets)}: {detail}")
    if finding.passing:
        line(out, f"  {listed([_target(cell) for cell in finding.passing])}: pass")
    if first.status is Status.MISMATCH and finding.shrunk:
        for text in draw.source.splitlines():
            line(out, f"    {text}".rstrip(), "cyan")
    line(out, f"  {rerun_in(results, first)}", "dim")
    if first.explanation and first.explanation.repro:
        line(out, f"  To file: {folder / first.explanation.repro.path}, and the .md beside it")
    if first.explanation:
        for note in first.explanation.notes:
            line(out, f"  Note: {note}.", "yellow")
    line(out)


def _is_known(finding: Discovery) -> bool:
    return finding.seen or finding.symptom.known is not None


def _target(cell: Cell) -> str:
    words = [cell.exporter]
    if cell.export_type is not ExportType.ONNX:
        words.append(str(cell.export_type))
    if cell.opset_requested:
        words.append(f"opset {cell.opset_requested}")
    return "/".join([*words, cell.runtime])


def _totals(out: Console, tallies: Sequence[Tally]) -> None:
    totals = table("family", "torch", "draws", "rejected", "new", "known", "cells of the draws")
    for tally in tallies:
        new, known = sum(finding.is_new for finding in tally.findings), sum(map(_is_known, tally.findings))
        counts = tally.draws, tally.rejected, new, known
        totals.add_row(Text(tally.family), Text(tally.release), *map(str, counts), by_status(tally.statuses))
    out.print(totals)
    line(out)
