"""These records name the cells of `harness sweep`, and say what they ran on."""

import re
from typing import NamedTuple

from msgspec import Struct

SWEEP_FILE = "op_db"  # the `file` of every cell of a sweep


class Sample(Struct, frozen=True):
    """One call of an operator.

    A sample's number may stand for another call in another release, but its digest cannot.
    """

    digest: str  # of the arguments, with the tensors' values
    call: str  # with each tensor as its dtype and shape


class SampleName(NamedTuple):
    """The name of a sweep's case."""

    operator: str
    dtype: str
    number: int | None = None  # from 0, as OpInfo counts. None for an entry that has no sample

    def __str__(self) -> str:
        return f"{self.operator}[dtype={self.dtype}{'' if self.number is None else f',sample={self.number}'}]"

    @classmethod
    def read(cls, text: str) -> "SampleName | None":
        match = re.fullmatch(r"([^\[*]+)\[dtype=(\w+)(?:,sample=(\d{1,9}))?\]", text)
        return cls(match[1], match[2], int(match[3]) if match[3] else None) if match else None
