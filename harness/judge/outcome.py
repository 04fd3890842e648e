"""How a job ended, and what it gave."""

from pathlib import Path
from typing import Generic, TypeVar

from msgspec import Struct, field

from harness.results.vocabulary import Stage, Word

T_co = TypeVar("T_co", covariant=True)


class End(Word):
    """How a job ended."""

    DONE = "done"
    CRASH = "crash"
    TIMEOUT = "timeout"
    MEMORY = "memory"
    FAULT = "fault"  # of the harness
    BROKEN = "broken"  # its environment is


class Outcome(Struct, Generic[T_co], frozen=True, kw_only=True):
    end: End
    value: T_co | None = None  # None unless it is done
    detail: str = ""
    stage: Stage | None = None  # the last that the job entered
    about: str = ""  # the input that it was working on then
    folder: Path = Path()  # holds `files`
    files: dict[str, str] = field(default_factory=dict)  # name: digest
    cached: bool = False
    uncarried: str = ""  # for a fault: the input or output that has no form in ONNX
