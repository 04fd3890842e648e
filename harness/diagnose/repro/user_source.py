"""A user's model file as part of a script."""

import ast
import re
import tokenize
from pathlib import Path

from harness.models.catalogue import Case

_METADATA = re.compile(r"^# /// script\n(?:#.*\n)*?# ///\n", re.MULTILINE)  # PEP 723 allows a script one
_MARKS = {"import harness": "harness.case", "from harness import case": "case"}


def user_source(case: Case) -> str:
    return standalone_text(case.source.path)


def standalone_text(path: Path, within: tuple[Path, ...] = ()) -> str:
    """Return the file's text, without our marks and without what it does when run as a program.

    A neighbour that it imports relatively stands in place of that import. `within` holds the files that import it.
    """
    with tokenize.open(path) as stream:
        lines = stream.readlines()
    body = ast.parse("".join(lines)).body
    marks = {_MARKS[text] for text in map(ast.unparse, body) if text in _MARKS}
    for node in reversed(body):
        its_lines = slice(node.lineno - 1, node.end_lineno)
        is_future = isinstance(node, ast.ImportFrom) and node.module == "__future__"
        is_main = isinstance(node, ast.If) and "__name__" in ast.unparse(node.test)
        if is_main or (is_future and within) or ast.unparse(node) in _MARKS:
            del lines[its_lines]
        elif (neighbour := _neighbour(path, node)) and neighbour not in (path, *within):
            lines[its_lines] = [standalone_text(neighbour, (*within, path))]
        elif isinstance(node, ast.FunctionDef):
            for decorator in reversed(node.decorator_list):
                if isinstance(decorator, ast.Call) and ast.unparse(decorator.func) in marks:
                    del lines[decorator.lineno - 1 : decorator.end_lineno]
    return _METADATA.sub("", "".join(lines)).rstrip() + "\n"


def has_whole_script(case: Case) -> bool:
    """A script calls the function without arguments. And a swept sample's function is the harness's own."""
    return not case.sample and case.name == case.listed.function


def whole_model_source(case: Case) -> str:
    """With a function `whole_model` that builds the case's model."""
    return f"{user_source(case)}\n\ndef whole_model():\n    return {case.listed.function}()[0]\n\n\n"


def _neighbour(path: Path, node: ast.stmt) -> Path | None:
    if not (isinstance(node, ast.ImportFrom) and node.level == 1 and node.module):
        return None
    file = path.with_name(f"{node.module}.py")
    return file if file.is_file() and not any(name.asname for name in node.names) else None
