"""One file for each runtime, with three names:

COMPILES_FOR_SHAPES           whether `load` must be called again for other input shapes
load(path, feeds, **options)  returns a function from feeds (name: array) to the list of outputs
lacks(error_text)             what the runtime lacks, if that is what the error says; else None

Two more are optional. WARMS_UP = True runs the canary in the worker itself, for a runtime that is slow
to start and leaves no thread behind. A function that `load` returns may have `placement()`, which says
how many nodes the chosen provider took.
"""

from __future__ import annotations

import re
from typing import Any, Callable, Dict, List, Sequence

Feeds = Dict[str, Any]
Runner = Callable[[Feeds], List[Any]]


def first_match(text: str, wordings: Sequence[tuple[str, str]]) -> str | None:
    """The template of the first (pattern, template) pair whose pattern is in the text, filled in."""
    for pattern, template in wordings:
        match = re.search(pattern, text)
        if match:
            return match.expand(template)
    return None
