"""Print what `harness repair` changed in a file, and how it proved the result."""

from rich.console import Console

from harness.fixes.repair.pipeline import Repaired, RepairRequest
from harness.results.wording import counted, listed
from harness.terminal.console import line


def print_repair(out: Console, request: RepairRequest, repaired: Repaired) -> None:
    line(out, "Changed:" if repaired.changes else "Nothing needed changing.", "bold")
    for change in repaired.changes:
        line(out, f"  {change.count:>3} x {change.what} -> {change.into}")
    inputs = counted(len(repaired.sizes), "input")
    given = len(request.inputs)
    origin = "generated" if not given else "yours" if given == len(repaired.sizes) else f"{given} of them yours"
    line(out, f"Proven in {listed(request.runtimes)}, on {inputs} ({origin}).", "bold green")
    line(out, f"  The original was evaluated by {repaired.oracle}.")
    for axis in repaired.sizes[0]:
        sizes = [str(size) for size in sorted({example[axis] for example in repaired.sizes})]
        only = " only, since the original ran at no other that was tried" if len(sizes) == 1 else ""
        line(out, f"  The dynamic axis {axis!r} was proven at size {listed(sizes)}{only}.", "yellow" if only else "")
