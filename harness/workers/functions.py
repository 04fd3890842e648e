"""Finding the model functions of a file, and calling one."""

from __future__ import annotations

import ast
import contextlib
import inspect
import os
import random
from collections.abc import Mapping
from types import ModuleType
from typing import Any, Callable, Iterator

import numpy as np
import numpy.random  # numpy imports it on first use, which would be in every job
import torch

from harness.marks import ATTRIBUTE, Marks
from harness.workers import Json, failures, loading

SEED = 0


class WrongModelError(Exception):
    """A model function does not keep to the contract."""


def list_cases(path: str, search_path: list[str], stored: bool, function: str | None) -> Json:
    """The job that lists a file's cases, or those of one function."""
    try:
        with open(path, "rb") as stream:
            body = ast.parse(stream.read(), path).body
        definitions = [node for node in body if isinstance(node, ast.FunctionDef)]
        if (
            stored
            and function is None
            and not any(node.decorator_list or _looks_like_model_function(node) for node in definitions)
        ):
            return {}  # a script that happens to lie in a catalogue's folder must not be run
        with loading.noting_reads() if stored else contextlib.nullcontext():
            module = _loaded(path, search_path)
        names = _model_functions(module, definitions)
        if function is not None and not callable(getattr(module, function, None)):
            return {"functions": names}
        cases = [case for name in ([function] if function else names) for case in _cases(module, name)]
    except Exception as error:
        return {"failure": failures.observed(error)}
    return {"functions": names, "cases": cases}


def build(case: Json) -> tuple[Any, list[Any]]:
    """A new model in eval mode, and its examples."""
    with loading.noting_reads() if case["stored"] else contextlib.nullcontext():
        function = getattr(_loaded(case["path"], case["search_path"]), case["function"])
        arguments = case.get("arguments") or getattr(function, ATTRIBUTE, Marks()).variants[case["variant"]]
        seed(SEED)
        returned = function(**arguments)
    torch.set_num_threads(1)  # whatever the file asked for: a forked copy would hang in a thread pool
    problem = _breach(returned)
    if problem:
        raise WrongModelError(f"{_place(function)}: {case['function']}() must return `model, example`, but {problem}")
    returned[0].eval()
    return returned[0], list(returned[1:])


def seed(value: int) -> None:
    random.seed(value)
    np.random.seed(value)
    torch.default_generator.manual_seed(value)


def _loaded(path: str, search_path: list[str]) -> ModuleType:
    seed(SEED)
    return loading.load(path, search_path)


def _breach(returned: Any) -> str | None:
    if not isinstance(returned, (tuple, list)):
        return f"it returned {_kind(returned)}"
    if len(returned) < 2:
        return "it returned no example"
    if not isinstance(returned[0], torch.nn.Module):
        return f"the first value is {_kind(returned[0])}, not a torch.nn.Module"
    for number, example in enumerate(returned[1:], 1):
        if not isinstance(example, (torch.Tensor, tuple, Mapping)):
            return f"example {number} is {_kind(example)}, not a tensor, a tuple of arguments or a dict of keywords"
    return None


def _kind(value: Any) -> str:
    return "None" if value is None else f"one {type(value).__name__}"


def _place(function: Callable[..., Any]) -> str:
    code = getattr(inspect.unwrap(function), "__code__", None)
    return f"{os.path.basename(code.co_filename)}:{code.co_firstlineno}" if code else "the file"


def _model_functions(module: ModuleType, definitions: list[ast.FunctionDef]) -> list[str]:
    names = [
        node.name
        for node in definitions
        if hasattr(getattr(module, node.name, None), ATTRIBUTE) or _looks_like_model_function(node)
    ]
    return list(dict.fromkeys(names))


def _looks_like_model_function(node: ast.FunctionDef) -> bool:
    arguments = node.args
    positional = len(arguments.args) + len(getattr(arguments, "posonlyargs", ()))
    if positional > len(arguments.defaults) or None in arguments.kw_defaults:
        return False
    if node.name == "main" or node.name.startswith(("_", "train", "test")):
        return False
    return any(isinstance(value, ast.Tuple) and len(value.elts) > 1 for value in _returned(node))


def _returned(node: ast.AST) -> Iterator[ast.expr | None]:
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.Return):
            yield child.value
        elif not isinstance(child, (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)):
            yield from _returned(child)


def _cases(module: ModuleType, name: str) -> list[Json]:
    function = getattr(module, name)
    marks: Marks = getattr(function, ATTRIBUTE, Marks())
    labels = [",".join(f"{key}={_label(value)}" for key, value in variant.items()) for variant in marks.variants]
    if len(set(labels)) < len(labels):
        raise WrongModelError(f"{_place(function)}: two of {name}'s parameter sets have the same name")
    shared = dict(marks._asdict(), function=name, **_source(module, function))
    del shared["variants"]
    return [dict(shared, name=f"{name}[{label}]" if label else name, variant=at) for at, label in enumerate(labels)]


def _label(value: Any) -> str:
    if isinstance(value, (tuple, list)):
        return "x".join(map(_label, value))
    return str(getattr(value, "__name__", value)).replace("torch.", "")


def _source(module: ModuleType, function: Callable[..., Any]) -> Json:
    """The function's text, after that of the file's own classes and functions that it names."""
    try:
        lines, line = inspect.getsourcelines(function)
        named = [getattr(module, name, None) for name in inspect.unwrap(function).__code__.co_names]
        own = [each for each in named if callable(each) and getattr(each, "__module__", None) == module.__name__]
        helpers = [inspect.getsource(each) for each in own if inspect.isclass(each) or inspect.isfunction(each)]
    except (OSError, TypeError, AttributeError):
        return {"source": "", "line": 1}
    return {"source": "\n\n".join([*helpers, "".join(lines)]), "line": line}
