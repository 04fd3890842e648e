"""What is observed of one call of an exporter in a user's script."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Sequence

from harness.facts import Failure


@dataclass(frozen=True)
class ScriptExport:
    """One call of an exporter."""

    snapshot: int  # that holds its model
    exporter: str
    export_type: str
    opset: int | None
    input_names: Sequence[str]
    filename: str  # of the line that made it
    line: int
    code: str
    destination: str | None  # None where it wrote to a stream, or returned a program
    notes: Sequence[str] = ()
    kept: str | None = None  # a copy of the graph as it was exported
    failure: Failure | None = None
    returned: bool = False  # false also if the process died in it


@dataclass(frozen=True)
class Argument:
    """One value among an export's arguments that becomes an input of the graph."""

    name: str  # as the harness knows it. Empty for a tensor that it does not carry
    parameter: str


@dataclass(frozen=True)
class Arguments:
    in_order: Sequence[Argument]  # as the exporter takes them
    parameters: Sequence[str]  # of `forward`
