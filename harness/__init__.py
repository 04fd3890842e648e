"""Does PyTorch's ONNX export give PyTorch's answer?

Model files import this package inside torch environments, so it needs only the standard library
until a name other than `case` is used.
"""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any

from harness.marks import case

if TYPE_CHECKING:
    from harness.api import (
        Cell,
        Export,
        HarnessError,
        Mode,
        Status,
        Verdict,
        assert_conforms,
        audit,
        check,
        compare,
        export,
        export_script,
    )

__all__ = [
    "Cell",
    "Export",
    "HarnessError",
    "Mode",
    "Status",
    "Verdict",
    "assert_conforms",
    "audit",
    "case",
    "check",
    "compare",
    "export",
    "export_script",
]


def __getattr__(name: str) -> Any:
    if name in __all__:
        return getattr(importlib.import_module("harness.api"), name)
    raise AttributeError(f"module 'harness' has no attribute {name!r}")
