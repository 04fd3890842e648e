"""A user's model file as part of a script."""

import ast
import re
import tokenize

from harness.models.catalogue import Case

_METADATA = re.compile(r"^# /// script\n(?:#.*\n)*?# ///\n", re.MULTILINE)  # PEP 723 allows a script one


def user_source(case: Case) -> str:
    """The file's text, without what it does when run as a program."""
    with tokenize.open(case.source.path) as stream:
        lines = stream.readlines()
    for node in reversed(ast.parse("".join(lines)).body):
        if isinstance(node, ast.If) and "__name__" in ast.unparse(node.test):
            del lines[node.lineno - 1 : node.end_lineno]
    return _METADATA.sub("", "".join(lines)).rstrip() + "\n"


def whole_model_source(case: Case) -> str:
    """With a function `whole_model` that builds the case's model."""
    return f"{user_source(case)}\n\ndef whole_model():\n    return {case.listed.function}()[0]\n\n\n"
