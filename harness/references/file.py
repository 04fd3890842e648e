"""The reference whose answers come from a file: a graph, one of its calls, or a recording."""

from collections.abc import Callable, Sequence
from pathlib import Path

from msgspec import Struct

from harness.facts import Feed, Input
from harness.facts.noise import Noise, Spread
from harness.judge.outcome import Outcome
from harness.judge.rule import USUAL, Rule
from harness.judge.tolerance import AUTOMATIC, UserTolerance

Measure = Callable[[Sequence[Sequence[Feed]], Noise, Path | None], Outcome[Sequence[Spread]]]


class FileReference(Struct, frozen=True):
    measure: Measure
    tolerance: UserTolerance = AUTOMATIC
    inputs: Sequence[Input] | None = None  # None if the feeds are in the order of the graph's inputs
    rule: Rule = USUAL
