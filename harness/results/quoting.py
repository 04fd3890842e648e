"""What results may quote of a user's own code: the lines that a finding cites, without their comments.

Results and pages get attached to issues and published by CI, while code holds tokens and private remarks.
"""

import ast
import contextlib
import io
import re
import tokenize
from collections.abc import Iterable, Iterator
from typing import Any

import msgspec
from msgspec.structs import replace

from harness.results.records import Cell

SHORTEST_COMMENT = 6  # characters. A shorter one, such as "# 1", may be a library's own words
# Python's tracebacks, TorchScript's errors and FX's listings name a place, and then quote the lines around it.
_EXCERPT = re.compile(r"""(File \\?"[^"\n]+", line \d+|# File: \S+:\d+).*""", re.DOTALL)
_CITATION = re.compile(r"(?<= )`((?:(?!`[,.] ).)*#.*?)`(, [^,`]+:\d+)")  # as our own sentences cite a line
_MESSAGES = ("detail", "cause", "warnings", "suggestion", "notes", "evidence", "reason")


def without_comments(code: str) -> str:
    """The code may be any lines of a file, and so need not be whole."""
    lines = code.split("\n")
    for row, column, _ in reversed(list(_comments(code))):
        kept = lines[row - 1][:column].rstrip()
        lines[row - 1 : row] = [kept] if kept else []
    return "\n".join(lines)


def without_excerpt(message: str) -> str:
    return _EXCERPT.sub(r"\1", message)


def export_statement(code: str) -> str:
    """Keep a script's export call, but no text that only lies on its lines, as in `load(token="...")` within it."""
    code = without_comments(code)
    try:
        tree = ast.parse(code)
    except SyntaxError:  # one line of a longer statement
        return re.sub(r"""(["']).*\1""", "...", code)
    outermost = [value for statement in tree.body if isinstance(value := getattr(statement, "value", None), ast.Call)]
    own = {id(node) for call in outermost for node in _outside_calls(call)}
    return masked(code, [node for node in ast.walk(tree) if id(node) not in own])


def masked(code: str, nodes: Iterable[ast.AST]) -> str:
    """Write `...` for each of these nodes of the code that is a literal text."""
    content, starts = code.encode(), [0]
    for line in content.splitlines(keepends=True):
        starts.append(starts[-1] + len(line))
    spans = sorted(
        (starts[node.lineno - 1] + node.col_offset, starts[(node.end_lineno or 1) - 1] + (node.end_col_offset or 0))
        for node in nodes
        if isinstance(node, ast.JoinedStr) or (isinstance(node, ast.Constant) and isinstance(node.value, str | bytes))
    )
    parts, done = [], 0
    for start, end in spans:
        if start >= done:
            parts += [content[done:start], b"..."]
        done = max(done, end)
    return b"".join([*parts, content[done:]]).decode()


def shareable(cell: Cell, code: Iterable[str]) -> Cell:
    """Return the cell of a user's model as results may hold it. `code` is whatever else its messages may quote."""
    cited = list(_cited(cell))
    remarks = {text.rstrip() for piece in (*code, *cited) for _, _, text in _comments(piece)}
    remarks |= {" ".join(text.split()) for text in remarks}  # as in a message that was put on one line
    longest_first = sorted((text for text in remarks if len(text) >= SHORTEST_COMMENT), key=len, reverse=True)

    def cleaned(value: Any, name: str) -> Any:
        if isinstance(value, msgspec.Struct):
            return replace(value, **{field: cleaned(getattr(value, field), field) for field in value.__struct_fields__})
        if isinstance(value, tuple):
            return tuple(cleaned(member, name) for member in value)
        if name == "code":
            return without_comments(value)
        if name not in _MESSAGES:
            return value
        value = _CITATION.sub(lambda found: f"`{without_comments(found[1])}`{found[2]}", value)
        for remark in longest_first:
            if remark in value:
                value = re.sub(rf" *{re.escape(remark)}", "", value)
        return without_excerpt(value)

    found: Cell = cleaned(cell, "")
    return found


def _cited(value: Any) -> Iterator[str]:
    if isinstance(value, msgspec.Struct):
        if code := getattr(value, "code", ""):
            yield code
        value = msgspec.structs.astuple(value)
    if isinstance(value, tuple):
        for member in value:
            yield from _cited(member)


def _comments(code: str) -> Iterator[tuple[int, int, str]]:
    """Yield the line, column and text of each. From where the code cannot be read as Python, any # starts one."""
    read = (1, 0)
    with contextlib.suppress(tokenize.TokenError, SyntaxError):
        for token in tokenize.generate_tokens(io.StringIO(code).readline):
            read = token.end
            if token.type == tokenize.COMMENT:
                yield *token.start, token.string
    for row, line in enumerate(code.split("\n")[read[0] - 1 :], read[0]):
        if (column := line.find("#", read[1] if row == read[0] else 0)) >= 0:
            yield row, column, line[column:]


def _outside_calls(node: ast.AST) -> Iterator[ast.AST]:
    for child in ast.iter_child_nodes(node):
        if not isinstance(child, ast.Call):
            yield child
            yield from _outside_calls(child)
