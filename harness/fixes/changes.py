"""A set of changes that together mend one export, and the source that makes them."""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence

from msgspec import Struct
from msgspec.structs import replace

from harness.facts.workarounds import DECOMPOSITION, Equivalent
from harness.fixes.pasting import pasted
from harness.fixes.rules import NodeRule, Use
from harness.graphs.file import GRAPH
from harness.models.export_options import ExportOptions
from harness.results.wording import listed
from harness.results.workaround import Remedy

WRITE_OUT, IN_FLOAT32, KEEP_APART = "write_out", "compute_in_float32", "keep_apart"  # of workers/fixes/edits.py
SET_IR, FORGET_SHAPES, REWRITE = "set_ir_version", "forget_inner_shapes", "rewrite"
_EDITS = {
    SET_IR: "declare IR version {}",
    FORGET_SHAPES: "drop the shapes that the file declares between its nodes",
    WRITE_OUT: "write {} out as ONNX defines it",
    IN_FLOAT32: "compute {} in float32",
    KEEP_APART: "keep the optimizer from fusing anything across {}",
}
_SESSION = """\
import onnxruntime

session = onnxruntime.InferenceSession("{}", disabled_optimizers={})"""


class Edit(Struct, frozen=True):
    function: str
    argument: tuple[str, ...] | int | None = None  # operators, or a version
    rule: NodeRule | None = None  # for REWRITE

    @property
    def summary(self) -> str:
        wording = self.rule.summary if self.rule else _EDITS[self.function]
        return wording.format(listed(self.argument) if isinstance(self.argument, tuple) else self.argument)

    @property
    def call(self) -> str:
        arguments = [json.dumps(argument) for argument in (GRAPH, self.argument) if argument is not None]
        if self.rule:
            arguments.append(self.rule.function)
        return f"{self.function}({', '.join(arguments)})"


class Changes(Struct, frozen=True):
    base: ExportOptions
    swaps: tuple[Equivalent, ...] = ()
    edits: tuple[Edit, ...] = ()
    disabled: tuple[str, ...] = ()
    freezes: bool = False  # the weights, since torch picks other kernels for those that need gradients
    is_functional: bool = False  # the model's writes in place make new tensors

    @property
    def options(self) -> ExportOptions:
        prelude = self.base.prelude + ("model.requires_grad_(False)\n" if self.freezes else "") + _swapping(self.swaps)
        if self.is_functional:  # last, so that it sees the writes of the equivalents too
            prelude += pasted(["without_writes"], "model = without_writes(model)") + "\n"
        return replace(self.base, prelude=prelude, epilogue=_editing(self.edits), disabled=self.disabled)

    @property
    def kind(self) -> Remedy:
        """Changes of several kinds are named by what they ask most of the user."""
        kinds = {Remedy.SESSION: self.disabled, Remedy.GRAPH: self.edits, Remedy.CALL: self.swaps or self.is_functional}
        return next((kind for kind, parts in kinds.items() if parts), Remedy.SETTINGS)

    @property
    def summary(self) -> str:
        parts = [_swap_summary(swap) for swap in self.swaps]
        parts += ["make a new tensor for each write in place"] if self.is_functional else []
        parts += ["export from an example in which no dynamic axis has size 1"] if self.base.enlarged else []
        parts += ["export with the weights' gradients off"] if self.freezes else []
        parts += [] if self.base.optimize else ["export with optimize=False"]
        parts += [edit.summary for edit in self.edits]
        parts += [f"start ONNX Runtime's session without {listed(self.disabled)}"] if self.disabled else []
        return listed(parts)

    @property
    def session(self) -> str:
        return "\n\n" + _SESSION.format(GRAPH, json.dumps(self.disabled)) if self.disabled else ""

    def with_swaps(self, swaps: Iterable[Equivalent]) -> "Changes":
        """A later equivalent of a call replaces an earlier one."""
        return replace(self, swaps=tuple({swap.call: swap for swap in (*self.swaps, *swaps)}.values()))

    def with_edit(self, function: str, argument: Sequence[str] | int | None = None) -> "Changes":
        edit = Edit(function, tuple(argument) if isinstance(argument, Sequence) else argument)
        return replace(self, edits=(*self.edits, edit))

    def with_rules(self, uses: Sequence[Use]) -> "Changes":
        rules = dict.fromkeys(rule for rule, _ in uses)
        edits = [Edit(REWRITE, tuple(operator for used, operator in uses if used == rule), rule) for rule in rules]
        return replace(self, edits=(*self.edits, *edits))

    def pruned(self, passes: Callable[["Changes"], bool]) -> "Changes":
        """Take back each step without which the graph passes too."""
        fewer = next(filter(passes, self._without_one_step()), None)
        return fewer.pruned(passes) if fewer else self

    def _without_one_step(self) -> Iterator["Changes"]:
        for at in range(len(self.edits)):
            yield replace(self, edits=self.edits[:at] + self.edits[at + 1 :])
        for at in range(len(self.swaps)):
            yield replace(self, swaps=self.swaps[:at] + self.swaps[at + 1 :])
        switched_off = [
            replace(self, disabled=()),
            replace(self, freezes=False),
            replace(self, is_functional=False),
            replace(self, base=replace(self.base, optimize=True)),
            replace(self, base=replace(self.base, enlarged=False)),
        ]
        yield from (changes for changes in switched_off if changes != self)


def _swap_summary(swap: Equivalent) -> str:
    name = "indexing" if swap.call == "__getitem__" else swap.call
    return f"swap {name} for " + ("torch's own decomposition" if swap.origin == DECOMPOSITION else "an equivalent")


def _swapping(swaps: Sequence[Equivalent]) -> str:
    if not swaps:
        return ""
    needed = [*(swap.expression for swap in swaps), "with_equivalents"]
    table = ", ".join(f"{json.dumps(swap.call)}: {swap.expression}" for swap in swaps)
    return pasted(needed, f"model = with_equivalents(model, {{{table}}})") + "\n"


def _editing(edits: Sequence[Edit]) -> str:
    calls = [edit.call for edit in edits]
    return pasted(calls, "\n".join(calls)) if edits else ""
