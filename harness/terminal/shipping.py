"""What `export` says: the file that it wrote and what that passed, or why there is none."""

import textwrap

from rich.console import Console

from harness.fixes.precision.search import NothingSmaller
from harness.judge.conclusion import counted_assumptions
from harness.results.records import Results
from harness.results.wording import listed
from harness.shipping.run import Shipped
from harness.terminal.console import line
from harness.terminal.verdict import print_cells, print_oldest_ort, print_passes, print_verdict


def print_shipped(out: Console, results: Results, shipped: Shipped | NothingSmaller | None) -> None:
    if isinstance(shipped, NothingSmaller):
        print_cells(out, results.cells)
        print_nothing_smaller(out, shipped)
        return
    if shipped is None:
        print_verdict(out, results)
        line(out, "No graph passed in every runtime, so nothing was written.", "bold red")
        return
    cells, summary = shipped.proven.cells, shipped.proven.summary
    print_cells(out, results.cells)
    print_passes(out, cells)
    print_oldest_ort(out, cells)
    first, is_assumed = cells[0], any(cell.assumptions for cell in cells)
    line(out, f"\nIt was exported with {first.exporter} on torch {first.torch}, at opset {first.opset}:\n", "bold")
    line(out, textwrap.indent(first.call, "    ") + "\n", "cyan")
    if summary:
        line(out, f"No plain export passed, so the harness had to {summary}.", "bold")
    if narrowed := shipped.proven.narrowed:
        line(out, "\n".join(narrowed.lines) + "\n")
    passed = f"It passed in {listed([cell.runtime for cell in cells])}"
    passed += f", under the {counted_assumptions(cells)} above" if is_assumed else ""
    line(
        out, f"Wrote {listed(list(map(str, shipped.files)))}. {passed}.", "bold yellow" if is_assumed else "bold green"
    )


def print_nothing_smaller(out: Console, found: NothingSmaller) -> None:
    line(out, "\nIn float32 it passes. At the lower precision:", "bold")
    line(out, textwrap.indent(found.why, "  "))
    line(out, "Nothing smaller passed, so nothing was written.", "bold red")
