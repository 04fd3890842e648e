"""A console on which users' text stays text."""

import io
import re
from collections.abc import Callable

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from harness.results.records import Cell
from harness.results.vocabulary import Mode, Status
from harness.workflow import defused

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_PIPE_WIDTH = 1000  # so that a pipe's lines are never wrapped or cut


def console(file: io.StringIO | None = None) -> Console:
    terminal = file is None and Console().is_terminal
    width = None if terminal else _PIPE_WIDTH
    color = "auto" if terminal and not Console().no_color else None
    return Console(file=file, markup=False, highlight=False, emoji=False, width=width, color_system=color)  # type: ignore[arg-type]


def as_text(write: Callable[[Console], object]) -> str:
    buffer = io.StringIO()
    write(console(buffer))
    return defused("\n".join(line.rstrip() for line in buffer.getvalue().splitlines()))


def line(out: Console, text: str = "", style: str = "") -> None:
    out.print(Text(_CONTROL.sub("?", text), style), soft_wrap=True)


def table(*headers: str) -> Table:
    made = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
    for header in headers:
        made.add_column(Text(header), overflow="fold")
    return made


def outcome(cell: Cell) -> Text:
    """A cell's status, and whatever else keeps it from being a plain pass."""
    notes = [str(cell.mode)] if cell.mode not in (None, Mode.HONOURED) else []
    notes += [f"opset {cell.opset}"] if cell.other_opset else []
    if cell.placement and cell.placement.left:
        notes.append(f"{cell.placement.taken} of {cell.placement.nodes} nodes")
    plain = cell.status is Status.PASS and not notes
    style = "green" if plain else "red" if cell.status.failed else "yellow" if cell.status.counts else "dim"
    return Text(str(cell.status) + (f" ({', '.join(notes)})" if notes else ""), style)
