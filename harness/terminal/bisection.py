"""Print the answer of `harness bisect`."""

from rich.console import Console

from harness.bisect.search import Bisection, outcome_text
from harness.results.diff import ChangeKind
from harness.results.records import Cell
from harness.results.wording import counted, settings_name
from harness.terminal.console import line

_CHANGES = {ChangeKind.BROKEN: "breaks", ChangeKind.FIXED: "is fixed"}


def print_answer(out: Console, answer: Bisection, oldest: str, newest: str) -> None:
    package, versions = answer.package, answer.elsewhere or (answer.before, answer.after)
    if versions[0] is None:
        line(out, f"Both ends agree, so there is nothing to search for. With {package} {oldest} and {newest}:", "bold")
        for cell in answer.cells:
            line(out, f"  {_name(cell)}: {outcome_text(cell)}")
        return
    change = _CHANGES.get(answer.change or ChangeKind.CHANGED, "changes")
    line(out, f"{_name(answer.cells[0])} {change} between {package} {versions[0]} and {versions[1]}.", "bold")
    for version, cell in zip(versions, answer.cells, strict=True):
        line(out, f"  {version}: {outcome_text(cell)}" + (f": {cell.detail}" if cell.detail else ""))
    if answer.skipped:
        line(out, f"It may be at any of the {counted(len(answer.skipped), 'release')} between that could not be tried:")
        for version, why in answer.skipped.items():
            line(out, f"  {version}: {why}")
    if answer.elsewhere:
        line(out, f"But {package} is not the cause: the change goes when these stay as they were. Bisect them:", "bold")
    else:
        line(out, "Other packages that had to move:" if answer.moved else "No other package moved.")
    for name, (old, new) in answer.moved.items():
        line(out, f"  {name}: {old or 'absent'} to {new or 'absent'}")
    if answer.last:
        line(out, f"It changes again by {newest} ({outcome_text(answer.last)}): go on with --from {versions[1]}.")
    if answer.others:
        line(out, "These cells also differ between the ends. Select one to search for its change:")
        for cell in answer.others:
            line(out, f"  {_name(cell)}")


def _name(cell: Cell) -> str:
    return f"{cell.case} ({settings_name(cell)})"
