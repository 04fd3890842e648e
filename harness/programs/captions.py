"""The fixed texts of a script: the wording around its results, which another script need not share."""

import ast
import re
from collections.abc import Iterator

from harness.programs.script import Script

_FIELD = re.compile(r"\{[^{}]*\}|%[-+ #0]*\d*(?:\.\d+)?[a-zA-Z]|\n")
_CHOICES = (ast.List, ast.Tuple, ast.Set, ast.Subscript, ast.IfExp, ast.BoolOp, ast.Match)
_PRINTING = ("print", "pprint", "pprint.pprint", "sys.stdout.write")


def captions(script: Script, printed: str) -> tuple[str, ...]:
    """Return those that it printed. A text that the script chooses among others, as a label is, is a result."""
    try:
        tree = ast.parse(script.path.read_bytes())
    except (OSError, SyntaxError, ValueError):  # it is for another Python
        return ()
    parts = (part.strip() for text in _fixed(tree) for part in _FIELD.split(text))
    return tuple(dict.fromkeys(part for part in parts if re.search(r"\w", part) and part in printed))


def _fixed(node: ast.AST, *, is_printed: bool = False) -> Iterator[str]:
    """Yield the texts in f-strings and in the arguments of `print`."""
    if isinstance(node, ast.Constant):
        if is_printed and isinstance(node.value, str):
            yield node.value
    elif isinstance(node, ast.Dict):  # of results, if its values are worked out
        for key, value in zip(node.keys, node.values, strict=True):
            if key and not isinstance(value, ast.Constant):
                yield from _fixed(key, is_printed=is_printed)
    elif isinstance(node, ast.If) and not _is_main_guard(node):
        for inner in ast.walk(node):
            if isinstance(inner, ast.JoinedStr) and not node.orelse:
                yield from _fixed(inner)
    elif isinstance(node, ast.Attribute):
        yield from _fixed(node.value, is_printed=node.attr == "format")
    elif not isinstance(node, _CHOICES):
        prints = isinstance(node, ast.Call) and ast.unparse(node.func) in _PRINTING
        for child in ast.iter_child_nodes(node):
            yield from _fixed(child, is_printed=is_printed or prints or isinstance(node, ast.JoinedStr))


def _is_main_guard(node: ast.If) -> bool:
    return any(isinstance(inner, ast.Name) and inner.id == "__name__" for inner in ast.walk(node.test))
