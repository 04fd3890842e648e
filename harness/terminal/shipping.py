"""What `export` says: the file that it wrote and what that passed, or why there is none."""

import textwrap
from collections.abc import Sequence

from rich.console import Console

from harness.fixes.precision.search import NothingSmaller
from harness.judge.advice import is_clean
from harness.judge.conclusion import counted_assumptions
from harness.judge.summary import Model, models, pass_line
from harness.results.errors import errors
from harness.results.records import Cell, Results
from harness.results.wording import counted, listed
from harness.shipping.run import Shipped
from harness.terminal.code import Export
from harness.terminal.console import line
from harness.terminal.details import print_cells, print_oldest_ort, print_passes
from harness.terminal.failures import print_causes
from harness.terminal.next_step import about_assumptions, next_step
from harness.terminal.verdict import print_ending, print_models, print_notes
from harness.terminal.view import View


def mending(shipped: object) -> list[Export]:
    """Return the code that a shipped file took, unless that is a plain export."""
    if not (isinstance(shipped, Shipped) and shipped.proven.summary):
        return []
    first = shipped.cells[0]
    return [(first, first.call, f"No plain export passed, so it has to {shipped.proven.summary}.")]


def print_shipped(out: Console, results: Results, shipped: Shipped | NothingSmaller | None, view: View) -> None:
    if shipped is None:
        print_unwritten(out, results, models(results.cells), view, "No graph passed in every runtime")
        return
    if view.verbose:
        print_cells(out, results.cells)
    if isinstance(shipped, NothingSmaller):
        print_nothing_smaller(out, results, shipped, view)
        return
    cells, first = shipped.cells, shipped.cells[0]
    if view.verbose:
        print_passes(out, cells)
        print_oldest_ort(out, cells)
        line(out, "\nThe code that was run:\n", "bold")
        line(out, textwrap.indent(first.call, "    ") + "\n", "cyan")
    if not all(map(is_clean, results.cells)):
        line(out, "These exports did not pass:", "bold")
        print_causes(out, results.cells)
    if summary := shipped.proven.summary:
        line(out, f"No plain export passed, so the harness had to {summary}.", "bold")
        if file := view.file_of(first, first.call):
            line(out, f"  Its code is in {file}.", "cyan")
        elif view.quotes_code and not view.verbose:
            line(out, "\n" + textwrap.indent(first.call, "    ") + "\n", "cyan")
    line(out, f"pass {first.case_key} at opset {first.opset}: {pass_line(cells)}", style_of(cells))
    print_notes(out, [Model(cells)], is_named=False)
    if narrowed := shipped.proven.narrowed:
        line(out, "\n".join(narrowed.lines))
    result = f"PASS. Wrote {listed(list(map(str, shipped.files)))}. It passed {passed_in(cells, cells)}."
    print_ending(out, results, view, result, about_assumptions(cells), style_of(cells))


def passed_in(cells: Sequence[Cell], assuming: Sequence[Cell]) -> str:
    assumed = f", under {counted_assumptions(assuming)}" if any(cell.assumptions for cell in assuming) else ""
    return f"in {listed([cell.runtime for cell in cells])}{assumed}"


def style_of(cells: Sequence[Cell]) -> str:
    return "yellow" if any(cell.assumptions for cell in cells) else "green"


def print_unwritten(out: Console, results: Results, shown: Sequence[Model], view: View, why: str) -> None:
    print_models(out, results, shown, view)
    result = f"NO VERDICT, because of {counted(len(found), 'error')}" if (found := errors(results)) else f"FAIL. {why}"
    step = next_step(results, [model for model in shown if model.standing.blocks], view)
    print_ending(out, results, view, f"{result}, so nothing was written.", step, "red")


def print_nothing_smaller(out: Console, results: Results, found: NothingSmaller, view: View) -> None:
    line(out, "In float32 it passes. At the lower precision:", "bold")
    line(out, textwrap.indent(found.why, "  "))
    step = "accept a larger loss if you can, or drop --precision to get the float32 file."
    print_ending(out, results, view, "FAIL. Nothing smaller passed, so nothing was written.", step, "red")
