"""Finding the site of a torch call or an ONNX node: the user's line that it comes from, and its module."""

from __future__ import annotations

import ast
import gc
import importlib
import inspect
import linecache
import os
import re
import sys
from types import FrameType, FunctionType
from typing import Any, Callable, Iterable, Iterator, List, Tuple, Union

import torch

from harness.facts import CaseFunction
from harness.facts.explain import Site
from harness.workers.exporters import exporting
from harness.workers.model import functions
from harness.workers.process import failures, jobs

Line = Tuple[str, int]
Stack = List[Union[Line, str]]  # frames and the names of modules, innermost first
_BUILT = "_harness_built_at"
_MARK = "<module>"  # the file name of a frame whose line number stands for a module


class SiteFinder:
    """Builds a model while noting the line that made each of its modules, and then finds sites in it."""

    def __init__(self, case: CaseFunction) -> None:
        stock = torch.nn.Module.__init__

        def noting(module: Any, *arguments: Any, **keywords: Any) -> None:
            stock(module, *arguments, **keywords)
            outside = (frame for frame in _stack() if frame.f_locals.get("self") is not module)
            vars(module)[_BUILT] = next((line for line in map(_line, outside) if failures.is_users(line[0])), None)

        torch.nn.Module.__init__ = noting
        try:
            self.model, self.examples = functions.build(case, watched=True)
        finally:
            torch.nn.Module.__init__ = stock
        self.modules = dict(self.model.named_modules())
        self._names = {id(module): name for name, module in self.modules.items()}

    def here(self) -> Site:
        """Return the site of the call that is under way."""

        def stack() -> Iterator[Line | str]:
            for frame in _stack():
                yield _line(frame)
                if frame.f_code.co_name == "forward" and id(frame.f_locals.get("self")) in self._names:
                    yield self._names[id(frame.f_locals["self"])]

        return self.of(stack())

    def entering(self, name: str) -> Site:
        """Return the site of a module that is being called."""
        code = getattr(inspect.unwrap(type(self.modules[name]).forward), "__code__", None)
        own = [(code.co_filename, code.co_firstlineno)] if code else []
        return self.of([*own, name, *map(_line, _stack())])

    def of(self, stack: Iterable[Line | str]) -> Site:
        """Return the site that a stack stands for: its innermost line of the user's, and its innermost module."""
        line, module, in_library = None, None, False
        for entry in stack:
            if isinstance(entry, str):
                if module is None:
                    module, in_library = entry, line is None
            elif line is None and failures.is_users(entry[0]):
                line = entry
        # A line that runs a whole Sequential, or a loop over layers, does not tell which of them it was.
        if module is not None and in_library and not (line and _mentions(line, module.rpartition(".")[2])):
            line = vars(self.modules[module]).get(_BUILT) or line
        if line is None:
            return Site(module=module or "")
        return Site(f"{os.path.basename(line[0])}:{line[1]}", linecache.getline(*line).strip(), module or "")


def of_nodes(case: CaseFunction, dynamo: bool, call: str) -> dict[str, Site]:
    """Export again with full stack traces, and give each node's site by the names of its outputs."""
    import onnx

    sites = SiteFinder(case)
    stack_of = _export_with_dynamo(sites, call) if dynamo else _export_with_torchscript(sites, call)
    nodes = onnx.load(os.path.join(jobs.folder(), exporting.GRAPH), load_external_data=False).graph.node
    for entry in os.scandir(jobs.folder()):
        if entry.name.startswith(exporting.GRAPH):
            os.remove(entry.path)
    return {name: sites.of(stack_of(node)) for node in nodes for name in node.output}


def _export_with_torchscript(sites: SiteFinder, call: str) -> Callable[[Any], Stack]:
    """Export verbosely, which keeps stack traces. Return a function that gives a node's stack."""
    names = list(sites.modules)
    for number, name in enumerate(names):
        if not isinstance(sites.modules[name], torch.jit.ScriptModule):
            _mark(sites.modules[name], number)
    if _misreads_lines():
        _halve_line_tables()
    head, _, tail = call.rpartition("input_names=")
    exporting.execute(f"{head}verbose=True, input_names={tail}", sites.model, sites.examples[0])

    def stack_of(node: Any) -> Stack:
        frames = re.findall(r"^(.+)\((\d+)\): ", node.doc_string, re.MULTILINE)
        return [names[int(number) - 1] if file == _MARK else (file, int(number)) for file, number in frames]

    return stack_of


def _export_with_dynamo(sites: SiteFinder, call: str) -> Callable[[Any], Stack]:
    """Export, and return a function that gives a node's stack.

    dynamo notes only frames named `forward`, so the user's other functions are given that name.
    """
    captured = importlib.import_module("torch.utils._traceback").CapturedTraceback
    stock = captured.summary

    def summary(traceback: Any) -> Any:
        frames = stock(traceback)
        for frame in frames:
            frame.name = "forward" if failures.is_users(frame.filename) else frame.name
        return frames

    captured.summary = summary
    exporting.execute(call, sites.model, sites.examples[0])
    wrapper = len("model.") if call.startswith("class Flat") else 0

    def stack_of(node: Any) -> Stack:
        notes = {note.key: note.value for note in getattr(node, "metadata_props", ())}
        frames = re.findall(r'File "(.+)", line (\d+)', notes.get("pkg.torch.onnx.stack_trace", ""))
        stack: Stack = [(file, int(number)) for file, number in reversed(frames)]
        scopes = ast.literal_eval(notes.get("pkg.torch.onnx.name_scopes", "[]"))[:-1]  # the last is the node's own
        stack[1:1] = [name[wrapper:] for name in scopes if name[wrapper:] in sites.modules][-1:] if stack else []
        return stack

    return stack_of


def _misreads_lines() -> bool:
    """Tell whether torch reports wrong line numbers.

    Python 3.10 counts a frame's position in instructions, and torch before 1.13 takes that for bytes.
    """
    if sys.version_info[:2] != (3, 10):
        return False
    space: dict[str, Any] = {"__name__": "probe"}
    exec(compile("def probe(x):\n" + " y = x\n" * 8 + " return -y", "<probe>", "exec"), space)
    return "<probe>:10:" not in str(torch.jit.trace(space["probe"], torch.ones(1), check_trace=False).graph)


def _halve_line_tables() -> None:
    """Give the user's functions line tables in which a torch that misreads lines finds the right one."""

    def halved(code: Any) -> Any:
        table = bytearray(code.co_linetable)  # pairs: so many bytes, so many lines on
        table[::2] = bytes(size // 2 for size in table[::2])
        table += bytes((254, 0)) * len(code.co_code)  # Python itself still looks beyond
        inner = tuple(halved(constant) if inspect.iscode(constant) else constant for constant in code.co_consts)
        return code.replace(co_linetable=bytes(table), co_consts=inner)

    for candidate in gc.get_objects():
        if type(candidate) is FunctionType and failures.is_users(candidate.__code__.co_filename):
            candidate.__code__ = halved(candidate.__code__)


def _mark(module: Any, number: int) -> None:
    """Put a frame around the module's forward, since torch before 1.13 does not name nodes after modules."""
    source = "\n" * number + "lambda forward: lambda *arguments, **keywords: forward(*arguments, **keywords)"
    marked = eval(compile(source, _MARK, "eval"))(module.forward)
    marked.__wrapped__ = module.forward  # the exporter reads the signature
    module.forward = marked


def _stack() -> Iterator[FrameType]:
    frame: FrameType | None = sys._getframe(1)
    while frame is not None:
        yield frame
        frame = frame.f_back


def _line(frame: FrameType) -> Line:
    return frame.f_code.co_filename, frame.f_lineno


def _mentions(line: Line, name: str) -> bool:
    return bool(
        name and re.search(rf"\.{re.escape(name)}\(|\[['\"]?{re.escape(name)}['\"]?\]\(", linecache.getline(*line))
    )
