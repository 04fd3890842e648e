"""The jobs that find the line at which the model's own code asks for what no graph or runtime can do."""

from __future__ import annotations

import linecache
import os
import sys
from types import FrameType
from typing import Any, Sequence

import torch

from harness.facts import CaseFunction, Feed
from harness.facts.explain import Site
from harness.workers.model import state
from harness.workers.model.subject import Subject
from harness.workers.process import failures

MOST_LINES = 5000  # that are run while the state is watched


def of_state(case: CaseFunction, examples: Sequence[Sequence[Feed]], attribute: str) -> Site:
    """Return the first of the user's lines after which the attribute has changed."""
    subject = Subject(case)
    before = state.snapshot(subject.model).get(attribute)
    lines: list[tuple[str, int]] = []
    found: list[Site] = []

    def watch(frame: FrameType, event: str, argument: Any) -> Any:
        if found or len(lines) > MOST_LINES or not failures.is_users(frame.f_code.co_filename):
            return None
        if lines and state.snapshot(subject.model).get(attribute) != before:
            found.append(_site(*lines[-1]))
        running = frame.f_back if event == "return" and frame.f_back else frame
        if failures.is_users(running.f_code.co_filename):
            lines.append((running.f_code.co_filename, running.f_lineno))
        return watch

    sys.settrace(watch)
    for example in examples:
        subject.observed(subject.examples.read(example))
    sys.settrace(None)
    return next(iter(found), Site())


def of_vendor_node(case: CaseFunction, operators: Sequence[str]) -> Site:
    """Return the line, outside torch and its exporters, that names one of these "domain::Operator"."""
    Subject(case)
    symbolics: list[Any] = [getattr(kind, "symbolic", None) for kind in torch.autograd.Function.__subclasses__()]
    files = [
        symbolic.__code__.co_filename
        for symbolic in symbolics
        if hasattr(symbolic, "__code__") and not symbolic.__module__.startswith("torch.")
    ]
    loaded = [vars(module).get("__file__") for module in list(sys.modules.values()) if hasattr(module, "__dict__")]
    for file in dict.fromkeys(
        [*(file for file in loaded if isinstance(file, str) and failures.is_users(file)), *files]
    ):
        for number, text in enumerate(linecache.getlines(file) if file.lower().endswith(".py") else (), 1):
            if any(f"{quote}{operator}{quote}" in text for operator in operators for quote in "\"'"):
                return _site(file, number)
    return Site()


def _site(filename: str, line: int) -> Site:
    return Site(f"{os.path.basename(filename)}:{line}", linecache.getline(filename, line).strip())
