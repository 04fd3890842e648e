"""The line of the model's own code at which something happens."""

from __future__ import annotations

import functools
import linecache
import os
import sys
from types import FrameType
from typing import Iterator, NamedTuple

import numpy as np
import torch

from harness.facts.probes import Decision
from harness.workers.process import failures

TORCH, _NUMPY = (os.path.dirname(module.__file__ or "") + os.sep for module in (torch, np))
LONGEST_CODE = 120


class Line(NamedTuple):
    filename: str
    number: int

    @classmethod
    def of(cls, frame: FrameType) -> Line:
        return cls(frame.f_code.co_filename, frame.f_lineno)

    @property
    def source(self) -> str:
        return f"{os.path.basename(self.filename)}:{self.number}"

    def decision(self, key: str) -> Decision:
        """`key` tells the decisions of one line apart."""
        code = linecache.getline(*self).partition("  #")[0].strip().rstrip(":")
        code = code if len(code) <= LONGEST_CODE else code[:LONGEST_CODE] + "..."
        return Decision(f"{self.source} {key}", self.source, code)


@functools.lru_cache(maxsize=None)
def is_watched(filename: str) -> bool:
    """A model's code may be the user's or an installed package's, but not Python's, torch's, numpy's or ours."""
    is_installed = failures.is_installed(filename) and not failures.is_ours(filename)
    return failures.is_users(filename) or (is_installed and not filename.startswith((TORCH, _NUMPY)))


def callers() -> Iterator[FrameType]:
    """Yield the frames from the innermost that is not ours, out to where our code called the model."""
    frame: FrameType | None = sys._getframe(1)
    while frame and failures.is_ours(frame.f_code.co_filename):
        frame = frame.f_back
    while frame and not (frame.f_code.co_name == "call" and failures.is_ours(frame.f_code.co_filename)):
        yield frame
        frame = frame.f_back


def models_frame() -> FrameType | None:
    """Return the innermost frame of the model's own code, or else that of its outermost module."""
    forward = None
    for frame in callers():
        if is_watched(frame.f_code.co_filename):
            return frame
        forward = frame if frame.f_code.co_name == "forward" else forward
    return forward
