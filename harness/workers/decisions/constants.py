"""The numbers that some running code holds: its own, and those in the containers and helpers that it names."""

from __future__ import annotations

import contextlib
import dis
import inspect
import itertools
import re
from collections.abc import Mapping
from types import CodeType, FrameType
from typing import Any, Iterable, Iterator, Tuple

import numpy as np
import torch

from harness.workers.process import failures

Numbers = Tuple[float, ...]  # one number, or several that stand together, as a height and a width do
MOST_MEMBERS, DEEPEST = 32, 4
LONGEST_KEY = 24  # of a text whose numbers count, such as "48x64"
_TABLES = (Mapping, torch.nn.ModuleDict, torch.nn.ParameterDict)


def near(frames: Iterable[FrameType]) -> list[Numbers]:
    """Those of each frame's current line come first."""
    found: list[Numbers] = []
    for frame in frames:
        found += _of_code(frame.f_code, {**frame.f_globals, **frame.f_locals}, frame.f_lineno, DEEPEST)
    return list(dict.fromkeys(found))


def _of_code(code: CodeType, names: Mapping[str, Any], first_line: int, depth: int) -> list[Numbers]:
    starts, line, held = dict(dis.findlinestarts(code)), 0, None
    found: list[tuple[tuple[bool, int], Numbers]] = []
    for step in dis.get_instructions(code):
        line = starts.get(step.offset) or line
        if step.opcode in dis.hasconst or step.opname == "LOAD_SMALL_INT":
            held = step.argval
        elif step.opname in ("LOAD_ATTR", "LOAD_METHOD"):
            held = _attribute(held, step.argval)
        elif step.opname.startswith("LOAD_") and isinstance(step.argval, str):
            held = names.get(step.argval)
        else:
            continue
        inner = _of_code(held, names, 0, depth - 1) if isinstance(held, CodeType) and depth else _of_value(held, depth)
        found += [((line < first_line, abs(line - first_line)), numbers) for numbers in inner]
    return [numbers for _, numbers in sorted(found, key=lambda entry: entry[0])]


def _attribute(owner: Any, name: str) -> Any:
    """No property is run."""
    if isinstance(owner, torch.nn.Module) and name in {**owner._modules, **owner._buffers}:
        return getattr(owner, name)
    found = None if owner is None else inspect.getattr_static(owner, name, None)
    return getattr(found, "__func__", found)


def _of_value(value: Any, depth: int) -> Iterator[Numbers]:
    if isinstance(value, (np.integer, np.floating)):
        yield from _of_value(value.item(), depth)
    elif isinstance(value, (int, float)) and not isinstance(value, bool):
        if abs(value) < 2**53:
            yield (value,)
    elif isinstance(value, str):
        numbers = tuple(map(int, re.findall(r"\d{1,11}", value))) if len(value) <= LONGEST_KEY else ()
        yield from _of_value(numbers, 1)
    elif depth and inspect.isfunction(value) and failures.is_users(value.__code__.co_filename):
        cells = {}
        for name, cell in zip(value.__code__.co_freevars, value.__closure__ or ()):
            with contextlib.suppress(ValueError):  # it is not bound yet
                cells[name] = cell.cell_contents
        yield from _of_value(value.__defaults__, depth - 1)
        yield from _of_code(value.__code__, {**value.__globals__, **cells}, 0, depth - 1)
    elif depth and isinstance(value, (*_TABLES, list, tuple, set, frozenset, range, np.ndarray)):
        is_table = isinstance(value, _TABLES)
        entries = value.values() if isinstance(value, Mapping) else ()
        members = list(itertools.islice(value.flat if isinstance(value, np.ndarray) else value, MOST_MEMBERS))
        if not is_table and 1 < len(members) <= 4 and all(type(member) is int for member in members):
            yield tuple(members)
        for member in [*members, *itertools.islice(entries, MOST_MEMBERS)]:
            yield from _of_value(member, depth - 1)
