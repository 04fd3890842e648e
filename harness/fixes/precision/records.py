"""What is asked of a smaller file, and what is told of it."""

from collections.abc import Mapping

from msgspec import Struct

from harness.errors import UsageError, unknown
from harness.facts.precision import DYNAMIC, FLOAT16, STATIC, GraphNode
from harness.judge.closeness import program_tolerance, quantised_program_tolerance
from harness.results.metrics import Loss
from harness.results.wording import counted, few, loss_figures
from harness.settings import Settings, size_text

INT8 = "int8"
PRECISIONS = (FLOAT16, INT8)
MOST_NAMED = 8  # of the nodes that share a reason
_MADE = {
    FLOAT16: "converted to float16",
    DYNAMIC: "quantised to int8, dynamically",
    STATIC: "quantised to int8, statically",
}


class Figures(Struct, frozen=True, kw_only=True):
    size: int  # in bytes, with the weights
    seconds: float | None  # of a run of the first example, in ONNX Runtime on this processor
    loss: Loss | None  # of the output that is furthest from PyTorch's, in any runtime


class Narrowed(Struct, frozen=True, kw_only=True):
    method: str
    wide: Mapping[str, str]  # for each node that stayed in float32, why
    described: Mapping[str, GraphNode]  # those nodes
    stored: int  # of them have their matrices in int8 all the same
    nodes: int  # that could have been narrow
    calibrated: int  # real inputs
    unseen: int  # real inputs that it was judged on, and that played no part in making it
    checks: int
    before: Figures
    after: Figures

    @property
    def precision(self) -> str:
        return FLOAT16 if self.method == FLOAT16 else INT8

    @property
    def summary(self) -> str:
        calibration = f", on {counted(self.calibrated, 'real input')}" if self.calibrated else ""
        kept = f"{len(self.wide):,} of its {counted(self.nodes, 'node')}" if self.wide else "no node"
        stored = f", {self.stored:,} of them with weights that are still stored in int8" if self.stored else ""
        return f"{_MADE[self.method]}{calibration}, with {kept} kept in float32{stored}"

    @property
    def tolerance(self) -> float:
        """Return how far a program's tensors may be from PyTorch's, as a share of their size."""
        if self.method == FLOAT16 or self.after.loss is None:
            return program_tolerance(FLOAT16)
        return quantised_program_tolerance(self.after.loss.snr)

    @property
    def lines(self) -> list[str]:
        before, after = self.before, self.after
        lines = [f"It was {self.summary}{':' if self.wide else '.'}", *(f"  {reason}" for reason in self.reasons)]
        if self.calibrated or self.unseen:
            lines.append(f"{counted(self.unseen, 'real input')} that it passed played no part in making it.")
        if self.calibrated:
            lines[-1] += " It passed those of the calibration too, which the figures over the inputs leave out."
        lines.append(
            f"Size: {size_text(after.size)}, {after.size / before.size:.0%} of float32's {size_text(before.size)}."
        )
        if after.size >= before.size:
            lines[-1] += " It has so few weights that the added nodes outweigh what they save."
        if before.seconds and after.seconds:
            times = f"{after.seconds * 1000:.3g} ms, against float32's {before.seconds * 1000:.3g} ms"
            lines.append(f"Speed: {times}, on the first example in ONNX Runtime on this processor.")
        for title, loss in (("At worst", after.loss), ("In float32", before.loss)):
            if loss:
                lines.append(f"{title}, {loss.output} has {loss_figures(loss)}.")
        return lines

    @property
    def reasons(self) -> list[str]:
        """Return a line for each reason, with its nodes."""
        by_reason: dict[str, list[str]] = {}
        for name, why in self.wide.items():
            node = self.described[name]
            by_reason.setdefault(why, []).append(f"{name} ({node.operator}{node.module and f' in {node.module}'})")
        return [f"{few(names, MOST_NAMED)}: {why}" for why, names in by_reason.items()]


def has_rule(settings: Settings) -> bool:
    return bool(settings.minimums or settings.metric) or (settings.rtol, settings.atol) != (None, None)


def checked_precision(precision: str | None, settings: Settings) -> str | None:
    """Refuse what could not be judged, before anything is exported."""
    if precision is None:
        return None
    if (precision := precision.lower()) not in PRECISIONS:
        raise unknown("precision", precision, PRECISIONS)
    if precision == INT8 and not has_rule(settings):
        raise UsageError(
            "an int8 file is meant to differ, so say what you accept: --min-cosine 0.99 for embeddings, "
            "--min-top1 1 --min-share 0.98 for a classifier, --min-snr 20 for any output, or --metric FILE.py:NAME. "
            "Give your data with --inputs"
        )
    if precision == FLOAT16 and any(minimum.output is None for minimum in settings.min_snr):
        raise UsageError("--min-snr without a name is for quantised outputs: with float16, give --min-snr NAME=DB")
    return precision
