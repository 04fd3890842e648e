"""Finding the model functions of a file, and calling one."""

from __future__ import annotations

import ast
import inspect
import linecache
import os
import random
from collections.abc import Mapping
from types import ModuleType
from typing import Any, Callable, Iterator

import numpy as np
import numpy.random  # numpy imports it on first use, which would be in every job
import torch

from harness.facts import CaseFunction, ModelFile
from harness.facts.cases import ListedCase, Listing
from harness.marks import ATTRIBUTE, MOST_CASES, Marks
from harness.workers import Json
from harness.workers.model import loading
from harness.workers.process import failures

SEED = 0
held_models: dict[int, Callable[[], tuple[Any, list[Any]]]] = {}  # in a snapshot of a script, by their variant
_kept: dict[str, tuple[tuple[Any, list[Any]], Any]] = {}  # by `keep`: a build, and the state of `random` after it


class WrongModelError(Exception):
    """A model function does not keep to the contract."""


def list_cases(file: ModelFile, function: str | None) -> Listing:
    """The job that lists a file's cases, or those of one function."""
    try:
        with open(file.path, "rb") as stream:
            tree = ast.parse(stream.read(), file.path)
        definitions = [node for node in tree.body if isinstance(node, ast.FunctionDef)]
        if (
            file.digest
            and function is None
            and not any(node.decorator_list or _looks_like_model_function(node) for node in definitions)
        ):
            return Listing()  # a script that happens to lie in a catalogue's folder must not be run
        module = _loaded(file)
        names = _model_functions(module, definitions)
        if function is not None and not callable(getattr(module, function, None)):
            return Listing(functions=names)
        wanted, sources = [function] if function else names, _Sources(module, tree)
        count = sum(len(getattr(getattr(module, name), ATTRIBUTE, Marks()).variants) for name in wanted)
        if count > MOST_CASES:
            raise WrongModelError(f"it has {count:,} cases, and the limit for one file is {MOST_CASES:,}")
        cases = [case for name in wanted for case in _cases(module, name, sources)]
    except Exception as error:
        return Listing(failures.observed(error))
    return Listing(functions=names, cases=cases)


def keep(case: CaseFunction) -> None:
    """The warm-up of a model's own workers. Each of their jobs finds its first build done."""
    _kept[_what_is_built(case)] = build(case), random.getstate()


def build(case: CaseFunction, *, watched: bool = False) -> tuple[Any, list[Any]]:
    """A new model in eval mode, and its examples. A build that is `watched` is never one that was done before."""
    if case.captured:
        return held_models[case.variant]()
    kept = _kept.get(_what_is_built(case))
    _kept.clear()
    if kept and not watched:
        random.setstate(kept[1])  # which a fork seeds anew
        return kept[0]
    function = getattr(_loaded(case.file), case.function)
    arguments = case.arguments or getattr(function, ATTRIBUTE, Marks()).variants[case.variant]
    seed(SEED)
    returned = function(**arguments)
    torch.set_num_threads(1)  # whatever the file asked for: a forked copy would hang in a thread pool
    problem = _breach(returned)
    if problem:
        cure = ""
        if not (isinstance(returned, (tuple, list)) and any(isinstance(one, torch.nn.Module) for one in returned)):
            name = os.path.basename(case.file.path)
            cure = f". If it is only a helper, rename it `_{case.function}`, or name your model as {name}:NAME"
            cure = "" if isinstance(returned, torch.nn.Module) else cure
        raise WrongModelError(
            f"{_place(function)}: {case.function}() must return `model, example`, but {problem}{cure}"
        )
    returned[0].eval()
    return returned[0], list(returned[1:])


def seed(value: int) -> None:
    random.seed(value)
    np.random.seed(value)
    torch.default_generator.manual_seed(value)


def _what_is_built(case: CaseFunction) -> str:
    return repr((case.file.path, case.function, case.variant, case.arguments))


def _loaded(file: ModelFile) -> ModuleType:
    seed(SEED)
    return loading.load(file.path, list(file.search_path))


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


def _cases(module: ModuleType, name: str, sources: _Sources) -> list[ListedCase]:
    function = getattr(module, name)
    marks: Marks = getattr(function, ATTRIBUTE, Marks())
    labels = [",".join(f"{key}={_label(value)}" for key, value in variant.items()) for variant in marks.variants]
    if len(set(labels)) < len(labels):
        raise WrongModelError(f"{_place(function)}: two of {name}'s parameter sets have the same name")
    shared: Json = dict(marks._asdict(), function=name, **sources.of(function))
    del shared["variants"]
    return [ListedCase(f"{name}[{label}]" if label else name, variant=at, **shared) for at, label in enumerate(labels)]


def _label(value: Any) -> str:
    if isinstance(value, (tuple, list)):
        return "x".join(map(_label, value))
    return str(getattr(value, "__name__", value)).replace("torch.", "")


class _Sources:
    """The text of a file's functions. It finds classes itself, since `inspect` parses the whole file for each."""

    def __init__(self, module: ModuleType, tree: ast.Module) -> None:
        self._module = module
        self._class_lines = dict(reversed(list(_class_lines(tree, ""))))
        self._texts: dict[Any, str] = {}

    def of(self, function: Callable[..., Any]) -> Json:
        """The function's text, after that of the file's own classes and functions that it names."""
        try:
            lines, line = inspect.getsourcelines(function)
            named = [getattr(self._module, name, None) for name in inspect.unwrap(function).__code__.co_names]
            defined = [value for value in named if inspect.isclass(value) or inspect.isfunction(value)]
            helpers = [self._text(value) for value in defined if value.__module__ == self._module.__name__]
        except (OSError, TypeError, AttributeError, KeyError):
            return {"source": "", "line": 1}
        return {"source": "\n\n".join([*helpers, "".join(lines)]), "line": line}

    def _text(self, helper: Any) -> str:
        if helper not in self._texts:
            if inspect.isclass(helper):
                lines = linecache.getlines(inspect.getfile(self._module))
                self._texts[helper] = "".join(inspect.getblock(lines[self._class_lines[helper.__qualname__] - 1 :]))
            else:
                self._texts[helper] = inspect.getsource(helper)
        return self._texts[helper]


def _class_lines(node: ast.AST, scope: str) -> Iterator[tuple[str, int]]:
    """Each class's qualified name, and its first line."""
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.ClassDef):
            yield scope + child.name, (child.decorator_list[0] if child.decorator_list else child).lineno
            yield from _class_lines(child, f"{scope}{child.name}.")
        elif isinstance(child, (ast.FunctionDef, ast.AsyncFunctionDef)):
            yield from _class_lines(child, f"{scope}{child.name}.<locals>.")
        elif not isinstance(child, ast.expr):
            yield from _class_lines(child, scope)
