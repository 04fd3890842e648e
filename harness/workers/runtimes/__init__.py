"""One file for each runtime, with three names:

COMPILES_FOR_SHAPES           whether `load` must be called again for other input shapes
load(path, feeds, **options)  returns a function from feeds (name: array) to the list of outputs
lacks(error_text)             what the runtime lacks, as a Lack, if the error says so; else None

Three more are optional. `failing_operator(error)` names the operator at which loading failed.
WARMS_UP = True runs the canary in the worker itself, for a runtime that is slow
to start and leaves no thread behind. A function that `load` returns may have `placement()`, which says
how many nodes the chosen provider took. Where the matrix says `threads`, `load` also takes `threads=True`,
which asks for the runtime's default threads in place of one.
"""

from __future__ import annotations

import re
from typing import Any, Callable, Dict, List, Sequence, Tuple

from harness.facts import Lack

Wordings = Sequence[Tuple[str, str]]
Feeds = Dict[str, Any]
Runner = Callable[[Feeds], List[Any]]


def first_match(text: str, operators: Wordings, features: Wordings) -> Lack | None:
    """Fill in the template of the first (pattern, template) pair whose pattern is in the text."""
    for wordings in (operators, features):
        for pattern, template in wordings:
            match = re.search(pattern, text)
            if match:
                return Lack(match.expand(template), wordings is operators)
    return None
