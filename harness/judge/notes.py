"""The notes on one cell. Their advice fits the command, since only a model function can be given another example."""

import enum
from collections.abc import Sequence

from harness.facts.exports import ExporterWarning
from harness.judge.finding import Kind
from harness.results.records import Cell
from harness.results.wording import EXPORTER_WARNS

NO_INPUTS = "the graph has no inputs at all, so nothing that you feed it can change its answer"
_WHY_LONE = {
    "rejected": "eager rejects it with other floats",
    "not finite": "with other floats, eager gives NaN or infinity",
    "unvaried": "it has no floats to vary",
}
# Their sentences end by saying what kind of input it would take to judge the graph.
_LACKING_AN_INPUT = (
    Kind.OUTPUT_UNFILLED,
    Kind.BRANCH_UNTRIED,
    Kind.LEFT_OPEN,
    Kind.NOTHING_COMPARED,
    Kind.INPUT_UNTESTED,
)


class Origin(enum.Enum):
    """Where a model's examples come from, with how the user gives it another."""

    FUNCTION = "add it to the model function as an example"
    EXPORT_SCRIPT = "have the script export with it"
    PROGRAM = "have the script call the module on it"

    @classmethod
    def of(cls, command: Sequence[str]) -> "Origin":
        """`command` is that of the case's record."""
        name = command[0] if command else "check"
        return {"check": cls.FUNCTION, "audit": cls.EXPORT_SCRIPT}.get(name, cls.PROGRAM)


def about_inputs(cell: Cell, kind: Kind, lone: str | None, origin: Origin) -> list[str]:
    """Say how to give an input that is lacking. `lone` is why no second example could be made of the only one."""
    notes = [f"to give such an input, {origin.value}"] if kind in _LACKING_AN_INPUT else []
    if lone and not cell.data and not (cell.probes and cell.probes.values):
        cure = {
            Origin.FUNCTION: "Give a second one",
            Origin.EXPORT_SCRIPT: "Give more with --inputs",
            Origin.PROGRAM: "Have the script call the module on other values too",
        }
        notes.append(f"only one example ran: {_WHY_LONE[lone]}. {cure[origin]}")
    return notes


def of_exporter(cell: Cell, warnings: Sequence[ExporterWarning]) -> list[str]:
    """The assumptions say what the tracer's warnings only suspect, and correct models raise those too."""
    return [f"{EXPORTER_WARNS}{one}" for one in warnings if not (cell.probes and one.category == "TracerWarning")]


def for_command(notes: Sequence[str], command: Sequence[str]) -> list[str]:
    """`compare` refuses --state and --steps with a script, so a note loses the sentence that advises them."""
    if command[:1] != ("compare",):
        return list(notes)
    split = [note.split(". ") for note in notes]
    return [
        ". ".join([first, *(one for one in rest if "--state" not in one and "--steps" not in one)])
        for first, *rest in split
    ]
