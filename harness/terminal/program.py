"""What is said of a whole program: its recording, and the files that were exported from it."""

import textwrap
from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace
from rich.console import Console

from harness.fixes.precision.search import NothingSmaller
from harness.judge.conclusion import counted_assumptions
from harness.programs.manifest import NOTE, feeding_lines, in_pytorch
from harness.programs.recording import Index, left_out
from harness.results.records import WHOLE_PROGRAM, Cell, Results
from harness.results.vocabulary import Status
from harness.results.wording import counted, listed
from harness.shipping.program import ShippedProgram
from harness.terminal.console import line, table
from harness.terminal.shipping import print_nothing_smaller
from harness.terminal.verdict import print_passes, print_verdict


def print_recorded(out: Console, index: Index, folder: Path) -> None:
    made = table("folder", "calls of", "recorded")
    for piece in index.pieces:
        made.add_row(piece.folder, f"{piece.module} ({piece.kind})", f"{len(piece.recorded):,} of {piece.calls:,}")
    out.print(made)
    for text in left_out(index):
        line(out, f"Left out: {text}.", "yellow")
    line(
        out,
        f"Recorded {counted(sum(len(piece.recorded) for piece in index.pieces), 'call')} in {folder}.",
        "bold green",
    )


def print_shipped_program(out: Console, results: Results, shipped: ShippedProgram | NothingSmaller | None) -> None:
    if isinstance(shipped, NothingSmaller):
        print_nothing_smaller(out, shipped)
        return
    if shipped is None:
        passed = {cell.case for cell in results.cells if cell.works}
        whole = [cell for cell in results.cells if cell.case == WHOLE_PROGRAM]
        print_verdict(
            out, replace(results, cells=[cell for cell in results.cells if cell.case not in {*passed, WHOLE_PROGRAM}])
        )
        print_whole(out, whole)
        why = "The script does not do the same on the files" if whole else "A module has no graph that passes"
        line(out, f"{why}, so nothing was written.", "bold red")
        return
    for file, piece in zip(shipped.manifest.files, shipped.pieces, strict=True):
        first = piece.cells[0]
        calls = counted(file.calls, "first call" if file.zeros else "call")
        line(out, f"{file.file}: {calls} of {file.module} ({file.kind})", "bold")
        line(out, textwrap.indent("\n".join(feeding_lines(file)), "  "))
        if file.zeros:  # the rest is said with the later calls
            continue
        line(out, f"  exported with {first.exporter} on torch {first.torch}, at opset {first.opset}")
        if piece.summary:
            line(out, f"  No plain export passed, so the harness had to {piece.summary}.")
        for text in piece.narrowing:
            line(out, f"  {text}")
        if piece.stays_wide:
            line(out, f"  It stays in float32. {piece.stays_wide}.", "yellow")
        print_passes(out, piece.cells)
        line(out)
    if any(None not in (one.shape or ()) for file in shipped.manifest.files for one in file.inputs):
        line(out, "Only an axis marked * is dynamic. To free another, let the script meet two sizes of it.")
    rest = list(in_pytorch(shipped.manifest))
    for text in rest:
        line(out, f"Stays in PyTorch: {text}.", "yellow")
    print_whole(out, shipped.cells)
    cells = [cell for piece in shipped.pieces for cell in piece.cells]
    is_assumed = any(cell.assumptions for cell in cells)
    passed_in = f"They passed in {listed([cell.runtime for cell in shipped.cells])}"
    passed_in += f", under the {counted_assumptions(cells)} above" if is_assumed else ""
    wrote = f"Wrote {listed([*(path.name for path in shipped.files), NOTE])} in {shipped.files[0].parent}"
    line(out, f"{wrote}. {passed_in}.", "bold yellow" if is_assumed or rest else "bold green")


def print_whole(out: Console, cells: Sequence[Cell]) -> None:
    for cell in cells:
        style = "green" if cell.status is Status.PASS else "red"
        line(out, f"The whole program in {cell.runtime}, {cell.status}: {cell.detail}.", style)
        for note in cell.warnings:
            line(out, f"  {note[0].upper()}{note[1:]}.", "yellow")
