"""One file for each runtime, which is all that the harness knows of it. docs/runtimes.md gives its form."""

from __future__ import annotations

import importlib
import importlib.util
import os
import re
import sys
from dataclasses import replace
from typing import Any, Callable, Dict, List, Sequence, Tuple

from harness.facts import Failure
from harness.facts.runs import Lack

Wordings = Sequence[Tuple[str, str]]
Feeds = Dict[str, Any]
Runner = Callable[[Feeds], List[Any]]


def imported(name: str) -> Any:
    """Return the module of a runtime: one of this folder by its name, or another package's by its path."""
    if not os.path.isabs(name):
        return importlib.import_module(f"{__name__}.{name}")
    if name not in sys.modules:
        spec: Any = importlib.util.spec_from_file_location("harness_runtime", name)
        module = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
        sys.modules[name] = module
    return sys.modules[name]


def unwrapped(runtime: Any, failure: Failure) -> Failure:
    """Cut from each message what the runtime wraps its errors in."""
    wrapping = getattr(runtime, "WRAPPING", "")
    return replace(failure, chain=[replace(link, message=re.sub(wrapping, "", link.message)) for link in failure.chain])


def lack_in(runtime: Any, error_text: str) -> Lack | None:
    """Say what the runtime lacks, if its error says so."""
    if hasattr(runtime, "lacks"):
        found: Lack | None = runtime.lacks(error_text)
        return found
    return first_match(error_text, getattr(runtime, "LACKS_OPERATOR", ()), getattr(runtime, "LACKS_FEATURE", ()))


def first_match(text: str, operators: Wordings, features: Wordings) -> Lack | None:
    """Fill in the template of the first (pattern, template) pair whose pattern is in the text."""
    for wordings in (operators, features):
        for pattern, template in wordings:
            match = re.search(pattern, text)
            if match:
                return Lack(match.expand(template), wordings is operators, quoted=match.group())
    return None
