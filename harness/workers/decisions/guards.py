"""The conditions on sizes that dynamo freezes, where the model's own Python asks for them."""

from __future__ import annotations

import contextlib
from typing import Any, Iterator

import torch

from harness.facts.exports import Guard
from harness.workers.decisions import lines
from harness.workers.intercept import operators

MOST_GUARDS = 200


@contextlib.contextmanager
def observed() -> Iterator[list[Guard]]:
    """The kernels' own guards do not go through these methods."""
    found: dict[tuple[str, bool], Guard] = {}
    guards: list[Guard] = []

    def taken(call: operators.TorchCall) -> Any:
        frame = next(lines.callers())
        if lines.is_watched(frame.f_code.co_filename) and len(found) < MOST_GUARDS:
            expression = getattr(call.arguments[0].node, "expr", None)
            if getattr(expression, "free_symbols", None):
                decision, fixes = lines.Line.of(frame).decision(""), call.name != "bool"
                found.setdefault(
                    (decision.source, fixes), Guard(decision.source, decision.code, str(expression), fixes)
                )
        return call.make()

    methods = {
        "SymBool": ["__bool__"],
        "SymInt": ["__bool__", "__index__", "__int__"],
        "SymFloat": ["__bool__", "__float__"],
    }
    places = [
        (getattr(torch, kind), name, name)
        for kind, names in methods.items()
        for name in names
        if hasattr(torch, kind) and hasattr(getattr(torch, kind), name)
    ]
    try:
        with operators.replaced(places, taken):
            yield guards
    finally:
        guards += found.values()
