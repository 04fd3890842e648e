"""What the jobs of harness.workers.auditing are given, and what they observe."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Sequence

from harness.facts import Failure
from harness.facts.script_exports import ScriptExport

LOG = "output.txt"  # what the script printed, in the folder of its run


@dataclass(frozen=True)
class ScriptCall:
    target: str  # a file, or the name of a module
    is_module: bool
    arguments: Sequence[str]
    folder: str  # for all that is kept of the run
    seconds: float
    backs_up: bool  # a file that the script is about to replace is copied first


@dataclass(frozen=True)
class Written:
    """An ONNX file that the script wrote."""

    path: str
    export: int | None  # that it descends from
    backup: str | None = None  # the folder that holds what was there before


@dataclass(frozen=True)
class ScriptRun:
    exports: Sequence[ScriptExport] = ()
    written: Sequence[Written] = ()
    failure: Failure | None = None  # that ended the script
    ended_by_export: bool = False  # that failure is the last export's
    code: int | None = 0  # its exit status. None if it passed its deadline
