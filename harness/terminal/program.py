"""What is said of a whole program: its recording, and the files that were exported from it."""

import textwrap
from pathlib import Path

from rich.console import Console

from harness.fixes.precision.search import NothingSmaller
from harness.judge.advice import safe_ways
from harness.judge.summary import Model, models, pass_line
from harness.programs.manifest import NOTE, StagedFile, feeding_lines, in_pytorch
from harness.programs.recording import Index, left_out
from harness.results.records import WHOLE_PROGRAM, Results
from harness.results.wording import counted, listed
from harness.shipping.program import ShippedProgram
from harness.terminal.console import line, table
from harness.terminal.details import print_passes
from harness.terminal.next_step import about_assumptions
from harness.terminal.shipping import passed_in, print_nothing_smaller, print_unwritten, style_of
from harness.terminal.verdict import print_ending, print_notes
from harness.terminal.view import View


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


def print_shipped_program(
    out: Console, results: Results, shipped: ShippedProgram | NothingSmaller | None, view: View
) -> None:
    if isinstance(shipped, NothingSmaller):
        print_nothing_smaller(out, results, shipped, view)
    elif shipped is None:
        _print_failure(out, results, view)
    else:
        _print_files(out, results, shipped, view)


def _print_failure(out: Console, results: Results, view: View) -> None:
    """A module that one exporter gets right is not what failed."""
    failed = [model for model in models(results.cells) if model.standing.blocks and not safe_ways(model.cells)]
    is_whole = any(cell.case == WHOLE_PROGRAM for cell in results.cells)
    why = "The script does not do the same on the files" if is_whole else "A module has no graph that passes"
    print_unwritten(out, results, failed, view, why)


def _print_files(out: Console, results: Results, shipped: ShippedProgram, view: View) -> None:
    for file, piece in zip(shipped.manifest.files, shipped.pieces, strict=True):
        calls = f"{counted(file.calls, 'first call' if file.zeros else 'call')} of {file.module} ({file.kind})"
        said = "" if file.zeros else f": {pass_line(piece.cells)}"  # which is said with the later calls
        line(out, f"pass {file.file}, for {calls}{said}", style_of(piece.cells))
        if view.verbose:
            line(out, textwrap.indent("\n".join(feeding_lines(file)), "  "))
        if not file.zeros:
            _print_making(out, piece, view)
    print_notes(out, [Model(piece.cells) for piece in shipped.pieces], is_named=len(shipped.pieces) > 1)
    if view.verbose and any(None not in (one.shape or ()) for file in shipped.manifest.files for one in file.inputs):
        line(out, "Only an axis marked * is dynamic. To free another, let the script meet two sizes of it.")
    rest = list(in_pytorch(shipped.manifest))
    for text in rest:
        line(out, f"Stays in PyTorch: {text}.", "yellow")
    for cell in shipped.cells:
        line(out, f"pass the whole program in {cell.runtime}: {cell.detail}", "green")
        for note in cell.warnings:
            line(out, f"  {note[0].upper()}{note[1:]}.", "yellow")
    cells, folder = [cell for piece in shipped.pieces for cell in piece.cells], shipped.files[0].parent
    wrote = f"Wrote {listed([path.name for path in shipped.files])} in {folder}"
    step = about_assumptions(cells) or f"read {folder / NOTE}, which says how to feed each file."
    result = f"PASS. {wrote}. {'They' if len(shipped.files) > 1 else 'It'} passed {passed_in(shipped.cells, cells)}."
    print_ending(out, results, view, result, step, "yellow" if rest else style_of(cells))


def _print_making(out: Console, piece: StagedFile, view: View) -> None:
    if piece.summary:
        line(out, f"  No plain export passed, so the harness had to {piece.summary}.")
    for text in piece.narrowing:
        line(out, f"  {text}")
    if piece.stays_wide:
        line(out, f"  It stays in float32. {piece.stays_wide}.", "yellow")
    if view.verbose:
        line(out, f"  It has opset {piece.cells[0].opset}.")
        print_passes(out, piece.cells)
        line(out)
