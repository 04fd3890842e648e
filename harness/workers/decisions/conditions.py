"""The conditions in a function's source, in a form that can be evaluated beside the running function.

In eager a size is a plain number, and some code only runs there. So both sides of each comparison of numbers are
evaluated just before its line runs, which tells the search where to aim. Only expressions that change nothing are.
"""

from __future__ import annotations

import ast
import functools
import linecache
import re
from types import CodeType
from typing import Any, Iterator, NamedTuple, Sequence

_HARMLESS_NODES = re.compile(
    r"Name|Constant|Num|Str|NameConstant|Ellipsis|Attribute|Subscript|Index|(Ext)?Slice|Tuple|List|Set|BinOp|UnaryOp"
    r"|BoolOp|Compare|keyword|Load"
)
_HARMLESS_CALLS = re.compile(
    r"len|int|float|bool|abs|round|isinstance|hasattr|getattr|size|numel|nelement|n?dim(ension)?|item|a?max|a?min|sum"
    r"|mean|median|norm|std|var|prod|any|all|ceil|floor|sqrt|log2?|pow|square|argm(ax|in)|count_nonzero|detach|cpu"
)
_CONSUMING = ("min", "max", "sum", "any", "all")  # these builtins would use up an iterator
_OWN_SCOPE = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef, ast.Lambda)
_COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)


class Condition(NamedTuple):
    relation: str  # the name of its operator in `ast`, such as "Gt"
    left: CodeType
    right: CodeType
    modulus: CodeType | None  # where the left side is a remainder
    guards: Sequence[tuple[CodeType, bool]]  # what must come out how, for Python to reach it


class Line:
    def __init__(self) -> None:
        self.conditions: list[Condition] = []
        self.branches = False  # an `if` or a loop chooses the next line here
        self.only_refuses = False  # its other path raises


@functools.lru_cache(maxsize=None)
def lines_of(filename: str, name: str, first_line: int) -> dict[int, Line]:
    """Return the lines of one function on which something is decided."""
    lines: dict[int, Line] = {}
    for function in _functions(filename, name == "<lambda>").get(first_line, ()):
        for node in function.body if isinstance(function.body, list) else [function.body]:
            _collect(node, lines, (), is_test=False)
    return lines


@functools.lru_cache(maxsize=None)
def _functions(filename: str, lambdas: bool) -> dict[int, list[Any]]:
    found: dict[int, list[Any]] = {}
    tree = ast.parse("".join(linecache.getlines(filename)))
    for node in ast.walk(tree) if lambdas else _statements(tree):
        if isinstance(node, ast.Lambda if lambdas else ast.FunctionDef):
            first: Any = next(iter(getattr(node, "decorator_list", ())), node)
            found.setdefault(first.lineno, []).append(node)
    return found


def _statements(node: ast.AST) -> Iterator[ast.AST]:
    for child in ast.iter_child_nodes(node):
        if not isinstance(child, ast.expr):
            yield child
            yield from _statements(child)


def _collect(node: Any, lines: dict[int, Line], guards: Sequence[tuple[Any, bool]], is_test: bool) -> None:
    if isinstance(node, (*_OWN_SCOPE, *_COMPREHENSIONS)):
        return
    for relation, left, right in _comparisons(node, is_test):
        if _is_harmless(left) and _is_harmless(right):
            modulus = _compiled(left.right) if isinstance(left, ast.BinOp) and isinstance(left.op, ast.Mod) else None
            known = [(_compiled(guard), truth) for guard, truth in guards if _is_harmless(guard)]
            condition = Condition(relation, _compiled(left), _compiled(right), modulus, known)
            lines.setdefault(node.lineno, Line()).conditions.append(condition)
    branches, only_refuses = isinstance(node, (ast.If, ast.While, ast.For)), _only_refuses(node)
    header = getattr(node, "test", None) or getattr(node, "iter", node)
    if branches or only_refuses:
        for part in ast.walk(header):
            line = lines.setdefault(getattr(part, "lineno", node.lineno), Line())
            line.branches, line.only_refuses = line.branches or branches, line.only_refuses or only_refuses
    for child in ast.iter_child_nodes(node):
        passes_on = isinstance(node, ast.BoolOp) or isinstance(getattr(node, "op", None), ast.Not)
        tested = child is getattr(node, "test", None) or (is_test and passes_on)
        _collect(child, lines, [*guards, *_guards(node, child)], tested)


def _guards(node: Any, child: Any) -> list[tuple[Any, bool]]:
    if isinstance(node, ast.BoolOp) and child in node.values:
        return [(value, isinstance(node.op, ast.And)) for value in node.values[: node.values.index(child)]]
    return [(node.test, child is node.body)] if isinstance(node, ast.IfExp) and child is not node.test else []


def _comparisons(node: Any, is_test: bool) -> list[tuple[str, Any, Any]]:
    """`min` and `max` of two values compare them, and a number that is tested is compared with 0."""
    if isinstance(node, ast.Compare):
        pairs = zip(node.ops, [node.left, *node.comparators], node.comparators)
        return [
            (type(op).__name__, left, right) for op, left, right in pairs if not isinstance(op, (ast.Is, ast.IsNot))
        ]
    if isinstance(node, ast.Call) and getattr(node.func, "id", "") in ("min", "max") and len(node.args) == 2:
        return [("Gt", node.args[0], node.args[1])]
    is_value = is_test and isinstance(node, ast.expr) and not isinstance(node, (ast.BoolOp, ast.UnaryOp))
    return [("NotEq", node, ast.copy_location(ast.Constant(0), node))] if is_value else []


def _only_refuses(node: Any) -> bool:
    blocks = (node.body, node.orelse) if isinstance(node, ast.If) else ()
    return isinstance(node, ast.Assert) or any(block and isinstance(block[0], ast.Raise) for block in blocks)


def _is_harmless(expression: Any) -> bool:
    for node in ast.walk(expression):
        if isinstance(node, ast.Call):
            consumes = getattr(node.func, "id", "") in _CONSUMING and len(node.args) == 1
            if not _HARMLESS_CALLS.fullmatch(_called(node)) or (consumes and not _is_shape(node.args[0])):
                return False
        elif not isinstance(node, (ast.operator, ast.unaryop, ast.boolop, ast.cmpop)) and not _HARMLESS_NODES.fullmatch(
            type(node).__name__
        ):
            return False
    return True


def _is_shape(node: Any) -> bool:
    return any(getattr(part, "attr", "") in ("shape", "size") for part in ast.walk(node))


def _called(call: ast.Call) -> str:
    return str(getattr(call.func, "attr", getattr(call.func, "id", "")))


def _compiled(expression: Any) -> CodeType:
    code: CodeType = compile(ast.Expression(expression), "<condition>", "eval", dont_inherit=True)
    return code
