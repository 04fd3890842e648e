"""The code of workers/fixes/, as users paste it."""

import ast
import functools
import re
import symtable
from collections.abc import Iterator, Sequence

from harness.runner.worker import WORKERS

_FILES = ("swapping.py", "views.py", "edits.py", "rules/*.py", "generic.py", "equivalents/*.py")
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


def pasted(expressions: Sequence[str], last: str) -> str:
    """Write `last` after the definitions of all that these expressions name, and the imports that those need."""
    definitions = [text for expression in expressions for text in _needed_by(expression)]
    body = "\n\n\n".join([*dict.fromkeys(definitions), last])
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


def _needed_by(source: str, outer: tuple[str, ...] = ()) -> Iterator[str]:
    """Yield the definitions that the source names, each after those that it needs itself."""
    sources, used = _sources(), set(_globals(symtable.symtable(source, "<pasted>", "exec")))
    for name in dict.fromkeys(re.findall(r"\w+", source)):
        if name in used and name in sources and name not in outer:
            yield from _needed_by(sources[name], (*outer, name))
            yield sources[name]


def _globals(scope: symtable.SymbolTable) -> Iterator[str]:
    yield from (symbol.get_name() for symbol in scope.get_symbols() if symbol.is_global())
    for inner in scope.get_children():
        yield from _globals(inner)


@functools.cache
def _sources() -> dict[str, str]:
    """Return each function, class and constant by its name. Pasted code has one namespace, so they must differ."""
    found = {}
    for file in (file for pattern in _FILES for file in sorted((WORKERS / "fixes").glob(pattern))):
        text = file.read_text(encoding="utf-8")
        lines = text.splitlines()
        for node in ast.parse(text).body:
            if isinstance(node, ast.FunctionDef | ast.ClassDef):
                found[node.name] = _without_annotations("\n".join(lines[node.lineno - 1 : node.end_lineno]))
            elif isinstance(node, ast.Assign) and isinstance(node.value, ast.Constant):
                found[ast.unparse(node.targets[0])] = ast.unparse(node)
    return found
