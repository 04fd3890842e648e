"""Probes in the user's terms."""

import math
import shlex
from collections.abc import Sequence

import numpy as np

from harness.facts import Example, Feed, Input
from harness.facts.probes import Axis, Change, Decision, Recipe, Resize
from harness.inputs.probes.shrinking import Shrunk
from harness.judge.arrays import Array
from harness.results.probes import FailedProbe
from harness.results.vocabulary import Status
from harness.results.wording import counted, listed

MOST_NAMED = 3  # sizes or axes
# For each kind of change, what it does to an input, and the kind of value that it covers.
_CHANGES = {
    "scale": ("multiplied by {:g}", ""),
    "shift": ("shifted by {:g}", "shifted values"),
    "fill": ("set to {:.12g}", "repeated values"),
    "nan": ("set to NaN", "NaN"),
    "sign": ("given the sign of {:g}", "other signs"),
    "sparse": ("half set to 0", "zeros"),
    "reverse": ("reversed", "reordered integers"),
    "below": ("drawn from the integers below {:g}", "other integers"),
    "flip": ("negated", "other flags"),
    "pad": ("padded", "padded masks"),
    "pad left": ("padded on the left", "padded masks"),
    "unmask": ("with nothing masked", "full masks"),
    "draw": ("drawn anew", "fresh draws"),
}


def kind_of_value(change: Change) -> str:
    if change.kind == "scale":
        return "other signs" if change.amount < 0 else "larger values" if change.amount > 1 else "smaller values"
    return "zeros" if change.kind == "fill" and not change.amount else _CHANGES[change.kind][1]


def axes_name(axes: Sequence[Axis], inputs: Sequence[Input]) -> str:
    first = axes[0]
    same = [inputs[axis.input].name for axis in axes if axis.axis == first.axis]
    others = [f"axis {axis.axis} of {inputs[axis.input].name}" for axis in axes if axis.axis != first.axis]
    return listed([f"axis {first.axis} of {_few(same, 'other input')}", *others[:MOST_NAMED]])


def recipe_name(recipe: Recipe, inputs: Sequence[Input], feeds: Sequence[Feed] = ()) -> str:
    """With the probe's own `feeds`, the elements that a change touches are named."""
    parts = [f"{axes_name(resize.axes, inputs)} at length {resize.size}" for resize in recipe.resizes]
    for change in recipe.changes:
        name, done = inputs[change.input].name, _CHANGES[change.kind][0].format(change.amount)
        if change.span and feeds and "complex" not in feeds[change.input].dtype:
            (start, stop), array = change.span, Array.fed(feeds[change.input])
            first = f"{name}{list(map(int, np.unravel_index(start, array.shape))) or ''}"
            name = f"{stop - start} values from {first}" if stop - start > 1 else first
            done = done if stop - start > 1 else f"set to {array.read(start, 1)[0]:{'.6g' if array.is_float else ''}}"
        parts.append(f"{name} {done}")
    return f"example {recipe.example + 1} with {_few(parts, 'other change')}"


def verdict(shrunk: Shrunk, inputs: Sequence[Input], examples: Sequence[Example], feeds: Sequence[Feed]) -> str:
    """Say where the graph stops being right, as far as the probes that were judged show it."""
    failing, recipe = shrunk.failing, shrunk.failing.recipe
    wrong = "wrong" if failing.finding.status is Status.MISMATCH else "failing"
    if failing.finding.status is Status.INCONCLUSIVE:
        probe = f"step {recipe.step}" if recipe.step else recipe_name(recipe, inputs, feeds)
        return f"right on the examples, and not judged on {probe}"
    if recipe.step:
        fed = "which starts the cache" if recipe.step == 1 else "on the graph's own outputs of the step before"
        return f"right on the examples, {wrong} at step {recipe.step}, {fed}"
    if recipe.changes or len(recipe.resizes) > 1:
        return f"right on the examples, {wrong} on {recipe_name(recipe, inputs, feeds)}"
    (resize,) = recipe.resizes
    own = examples[recipe.example].inputs[resize.axes[0].input].shape[resize.axes[0].axis]
    statuses = {
        one.recipe.resizes[0].size: one.finding.status
        for one in shrunk.others
        if not one.recipe.changes and [other.axes for other in one.recipe.resizes] == [resize.axes]
    }
    statuses[own] = Status.PASS
    if resize.size:  # an empty input is a matter of its own
        statuses.pop(0, None)
    passed = sorted(size for size, status in statuses.items() if status is Status.PASS)
    failed = sorted(size for size, status in statuses.items() if status.failed)
    if passed[-1] < failed[0] and len(failed) > 1:
        said = f"right up to length {passed[-1]}, {wrong} from {failed[0]}"
    elif failed[-1] < passed[0]:
        said = f"right down to length {passed[0]}, {wrong} at {failed[-1]}{' and below' if len(failed) > 1 else ''}"
    else:
        near = [
            sorted(sorted(sizes, key=lambda size: abs(size - resize.size))[:MOST_NAMED]) for sizes in (failed, passed)
        ]
        said = f"{wrong} at length {listed(list(map(str, near[0])))}, right at {listed(list(map(str, near[1])))}"
    if shrunk.decision and shrunk.decision.reads_values:
        said += ", though with other values it may be wrong at any length"
    return f"on {axes_name(resize.axes, inputs)}: {said}"


def outside_the_examples(inputs: Sequence[Input], examples: Sequence[Sequence[Feed]], feeds: Sequence[Feed]) -> str:
    """Say so if a probe's floats lie far outside the examples' range, with the bounds that would rule it out."""
    bounds = []
    for at, given in enumerate(inputs):
        if "float" in feeds[at].dtype:
            (low, high), (least, most) = _range([example[at] for example in examples]), _range([feeds[at]])
            if low < high and max(low - least, most - high) > (high - low) / 2:
                step = 10.0 ** math.floor(math.log10(max(abs(low), abs(high), high - low)))
                step = step if high - low >= step / 2 else 10.0 ** math.floor(math.log10(high - low))
                bounds.append(
                    f"--bound {given.name}={math.floor(low / step) * step:g}..{math.ceil(high / step) * step:g}"
                )
    if not bounds:
        return ""
    return f"That probe lies far outside the examples' values. If you never feed such, give {' '.join(bounds)}"


def _range(feeds: Sequence[Feed]) -> tuple[float, float]:
    blocks = [block[np.isfinite(block)] for feed in feeds for block in Array.fed(feed).blocks()]
    lows, highs = [block.min(initial=math.inf) for block in blocks], [block.max(initial=-math.inf) for block in blocks]
    return float(min(lows, default=math.inf)), float(max(highs, default=-math.inf))


def assumption(decision: Decision, inputs: Sequence[Input]) -> str:
    if decision.turns_at:
        where = f"length {decision.turns_at.size} on {axes_name(decision.turns_at.axes, inputs)}"
        return f"this comes out otherwise near {where}, which was too large to try"
    return "this came out the same way on every input that ran, and the graph was not tested where it does not"


def equality(axes: Sequence[Axis], inputs: Sequence[Input]) -> str:
    sizes = [f"{inputs[axis.input].name}.shape[{axis.axis}]" for axis in axes]
    return " == ".join(sizes if len(sizes) <= MOST_NAMED else [*sizes[:MOST_NAMED], "..."])


def refused_broadcast(resize: Resize, status: Status, inputs: Sequence[Input]) -> str:
    outcome = "fails" if status.failed else "could not be judged"
    alone = axes_name(resize.axes, inputs)
    return f"these sizes must be equal. PyTorch also broadcasts {alone} at length 1, where the graph {outcome}"


def wrong_broadcast(resize: Resize, group: Sequence[Axis], inputs: Sequence[Input]) -> FailedProbe:
    alone = axes_name(resize.axes, inputs)
    flag = shlex.quote("=".join(f"{inputs[axis.input].name}.{axis.axis}" for axis in group))
    return FailedProbe(
        description=f"right while {equality(group, inputs)}, wrong where PyTorch broadcasts {alone} at length 1",
        advice=f"If you feed such sizes, add an example that has them. If you never do, give --equal-axes {flag}",
    )


def _few(items: Sequence[str], rest: str) -> str:
    more = len(items) - MOST_NAMED
    return listed([*items[:MOST_NAMED], counted(more, rest)] if more > 0 else items)
