"""The code of workers/fixes/, as users paste it."""

import ast
import functools
import re
from collections.abc import Sequence

from harness.runner.worker import WORKERS

_FILES = ("swapping.py", "views.py", "edits.py", "rules/*.py")
_IMPORTS = {
    r"contextlib\.": "import contextlib",
    r"copy\.copy": "import copy",
    r"concurrent\.": "import concurrent.futures",
    r"functools\.": "import functools",
    r"importlib\.": "import importlib",
    r"re\.": "import re",
    r"np\.": "import numpy as np",
    r"onnx\.": "import onnx",
    r"onnx\.inliner": "import onnx.inliner",
    r"ir\.": "import onnx_ir as ir",
    r"ir\.passes": "import onnx_ir.passes.common",
}


def pasted(definitions: Sequence[str], last: str) -> str:
    """Write the definitions without their annotations, after the imports that they need."""
    body = "\n\n\n".join([*map(_without_annotations, dict.fromkeys(definitions)), last])
    imports = [line for name, line in _IMPORTS.items() if re.search(rf"(?<![\w.]){name}", body)]
    return "\n".join([*imports, "", "", body])


def _without_annotations(source: str) -> str:
    """Cut them out of the text, which keeps its comments and its lines as they are."""
    lines, spans = source.encode().splitlines(keepends=True), []

    def offset(line: int | None, column: int | None) -> int:
        return sum(map(len, lines[: (line or 1) - 1])) + (column or 0)

    content = source.encode()
    for node in ast.walk(ast.parse(source)):
        if annotation := getattr(node, "annotation", None) or getattr(node, "returns", None):
            start, end = (
                offset(annotation.lineno, annotation.col_offset),
                offset(annotation.end_lineno, annotation.end_col_offset),
            )
            start = content.rindex(b" ->" if isinstance(node, ast.FunctionDef) else b":", 0, start)
            has_default = isinstance(node, ast.arg) and content[end:].startswith(b" = ")
            spans.append((start, end + 3 * has_default, b"=" * has_default))
    for start, end, kept in sorted(spans, reverse=True):
        content = content[:start] + kept + content[end:]
    return content.decode().rstrip()


def definitions_of(name: str) -> list[str]:
    """Return the source of a function, after that of each function and class that it names."""
    sources = _sources()
    named = {node.id for node in ast.walk(ast.parse(sources[name])) if isinstance(node, ast.Name)} - {name}
    return [*(text for other in sources if other in named for text in definitions_of(other)), sources[name]]


@functools.cache
def _sources() -> dict[str, str]:
    files = [file for pattern in _FILES for file in sorted((WORKERS / "fixes").glob(pattern))]
    return {
        node.name: ast.get_source_segment(text, node) or ""
        for text in (file.read_text(encoding="utf-8") for file in files)
        for node in ast.parse(text).body
        if isinstance(node, ast.FunctionDef | ast.ClassDef)
    }
