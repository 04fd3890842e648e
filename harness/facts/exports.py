"""What a torch release offers, and what came of an export."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Sequence

from harness.facts import Failure, SizeLimit


@dataclass(frozen=True)
class Abilities:
    """What a torch release offers."""

    opsets: dict[str, tuple[int, int]]  # for each exporter that it has, the lowest and highest
    keywords: Sequence[str]  # of torch.onnx.export
    export_types: Sequence[str]
    hints: Sequence[str]  # those of torch.export.Dim, the one to prefer first
    named_axes: bool  # `dynamic_shapes` takes a name for an axis
    dynamic_ints: bool
    caffe2: bool

    def export_types_of(self, exporter: str) -> Sequence[str]:
        return ("ONNX",) if exporter == "dynamo_export" else self.export_types


@dataclass(frozen=True)
class ExporterWarning:
    text: str
    category: str = ""  # empty for a line of the exporter's log
    line: str | None = None  # the user's, as "file.py:LINE"
    code: str = ""  # the text of that line

    def __str__(self) -> str:
        place = f" ({self.line})" if self.line else ""
        return f"{self.category}{place}: {self.text}" if self.category else self.text


@dataclass(frozen=True)
class Guard:
    """A line at which the model's Python made dynamo freeze something of a dynamic size."""

    source: str  # "file.py:LINE"
    code: str
    expression: str  # in dynamo's symbols
    fixes_a_size: bool  # and does not merely decide on it


@dataclass(frozen=True)
class ExportAttempt:
    failure: Failure | None
    warnings: Sequence[ExporterWarning]
    limits: Sequence[SizeLimit] = ()
    guards: Sequence[Guard] = ()
