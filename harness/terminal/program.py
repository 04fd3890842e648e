"""What is said of a whole program: its recording, and the files that were exported from it."""

from pathlib import Path

from rich.console import Console

from harness.programs.recording import Index, left_out
from harness.results.wording import counted
from harness.terminal.console import line, table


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
