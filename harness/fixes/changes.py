"""A set of changes that together mend one export, and the source that makes them."""

import ast
import functools
import json
import re
from collections.abc import Iterable, Sequence

from msgspec import Struct
from msgspec.structs import replace

from harness.facts.workarounds import DECOMPOSITION, Equivalent
from harness.graphs.file import GRAPH
from harness.models.export_options import ExportOptions
from harness.results.wording import listed
from harness.results.workaround import Remedy
from harness.runner.worker import WORKERS

WRITE_OUT, IN_FLOAT32, KEEP_APART = "write_out", "compute_in_float32", "keep_apart"  # of workers/fixes/edits.py
SET_IR = "set_ir_version"
_EDITS = {
    SET_IR: "declare IR version {}",
    WRITE_OUT: "write {} out as ONNX defines it",
    IN_FLOAT32: "compute {} in float32",
    KEEP_APART: "keep the optimizer from fusing anything across {}",
}
_IMPORTS = {
    r"contextlib\.": "import contextlib",
    r"copy\.copy": "import copy",
    r"concurrent\.": "import concurrent.futures",
    r"functools\.": "import functools",
    r"importlib\.": "import importlib",
    r"onnx\.": "import onnx",
    r"onnx\.inliner": "import onnx.inliner",
    r"ir\.": "import onnx_ir as ir",
    r"ir\.passes": "import onnx_ir.passes.common",
}
_SESSION = """\
import onnxruntime

session = onnxruntime.InferenceSession("{}", disabled_optimizers={})"""


class Edit(Struct, frozen=True):
    function: str
    argument: tuple[str, ...] | int  # operators, or a version


class Changes(Struct, frozen=True):
    base: ExportOptions
    swaps: tuple[Equivalent, ...] = ()
    edits: tuple[Edit, ...] = ()
    disabled: tuple[str, ...] = ()
    freezes: bool = False  # the weights, since torch picks other kernels for those that need gradients

    @property
    def options(self) -> ExportOptions:
        prelude = self.base.prelude + ("model.requires_grad_(False)\n" if self.freezes else "") + _swapping(self.swaps)
        return replace(self.base, prelude=prelude, epilogue=_editing(self.edits), disabled=self.disabled)

    @property
    def kind(self) -> Remedy:
        """Changes of several kinds are named by what they ask most of the user."""
        kinds = {Remedy.SESSION: self.disabled, Remedy.GRAPH: self.edits, Remedy.CALL: self.swaps}
        return next((kind for kind, parts in kinds.items() if parts), Remedy.SETTINGS)

    @property
    def summary(self) -> str:
        parts = [_swap_summary(swap) for swap in self.swaps]
        parts += ["export with the weights' gradients off"] if self.freezes else []
        parts += [] if self.base.optimize else ["export with optimize=False"]
        parts += [
            _EDITS[edit.function].format(edit.argument if isinstance(edit.argument, int) else listed(edit.argument))
            for edit in self.edits
        ]
        parts += [f"start ONNX Runtime's session without {listed(self.disabled)}"] if self.disabled else []
        return listed(parts)

    @property
    def session(self) -> str:
        return "\n\n" + _SESSION.format(GRAPH, json.dumps(self.disabled)) if self.disabled else ""

    def with_swaps(self, swaps: Iterable[Equivalent]) -> "Changes":
        """A later equivalent of a call replaces an earlier one."""
        return replace(self, swaps=tuple({swap.call: swap for swap in (*self.swaps, *swaps)}.values()))

    def with_edit(self, function: str, argument: Sequence[str] | int) -> "Changes":
        return replace(
            self, edits=(*self.edits, Edit(function, argument if isinstance(argument, int) else tuple(argument)))
        )


def _swap_summary(swap: Equivalent) -> str:
    name = "indexing" if swap.call == "__getitem__" else swap.call
    return f"swap {name} for " + ("torch's own decomposition" if swap.origin == DECOMPOSITION else "an equivalent")


def _swapping(swaps: Sequence[Equivalent]) -> str:
    if not swaps:
        return ""
    definitions = [
        *(text for swap in swaps for text in swap.definitions),
        *_definitions("swapping", "with_equivalents"),
    ]
    table = ", ".join(f"{json.dumps(swap.call)}: {swap.expression}" for swap in swaps)
    return _pasted(definitions, f"model = with_equivalents(model, {{{table}}})") + "\n"


def _editing(edits: Sequence[Edit]) -> str:
    definitions = [text for edit in edits for text in _definitions("edits", edit.function)]
    calls = [f'{edit.function}("{GRAPH}", {json.dumps(edit.argument)})' for edit in edits]
    return _pasted(definitions, "\n".join(calls)) if edits else ""


def _pasted(definitions: Sequence[str], last: str) -> str:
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


@functools.cache
def _definitions(file: str, function: str) -> list[str]:
    """Return a function of workers/fixes/, after the private ones of its file that it calls."""
    text = (WORKERS / "fixes" / f"{file}.py").read_text(encoding="utf-8")
    sources = {
        node.name: ast.get_source_segment(text, node) or ""
        for node in ast.parse(text).body
        if isinstance(node, ast.FunctionDef)
    }
    return [
        *(source for name, source in sources.items() if name[0] == "_" and f"{name}(" in sources[function]),
        sources[function],
    ]
