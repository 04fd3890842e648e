"""What the jobs that stream a data set are given, and what they hand over on the way."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Sequence

from harness.facts import Example

# A stream's folder holds a numbered folder for each chunk. These are the files by which both ends signal.
READY, TAKEN, STOP = "ready.json", "taken", "stop"


@dataclass(frozen=True)
class UsersFile:
    """A file or a folder of inputs, or a function in a Python file. What it holds is never known to the store."""

    path: str
    shown: str
    function: str | None = None
    search_path: Sequence[str] = ()
    identity: None = None


@dataclass(frozen=True)
class Slot:
    """An input or an output, as a data set must give it."""

    name: str
    other_name: str = ""  # that it also goes by
    dtype: str | None = None  # None for any
    rank: int | None = None
    is_sequence: bool = False
    is_optional: bool = False
    may_round: bool = False  # float32 is rounded to a dtype of 16 bits, as for a file that was converted


@dataclass(frozen=True)
class Pace:
    folder: str
    seconds: float  # that one input may take
    identity: None = None


@dataclass(frozen=True)
class Answered:
    """One input of a data set, with the reference's answer."""

    name: str
    call: Example
    seconds: float
