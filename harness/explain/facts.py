"""What the jobs of harness.workers.explain observe."""

from typing import Any, TypeVar

from msgspec import Struct

from harness.errors import HarnessError
from harness.facts import Outcome, Tensor

T = TypeVar("T")


class UnobservedError(HarnessError):
    """A job that only serves the explanation gave no answer. That is never held against a library."""


def needed(outcome: Outcome[T], doing: str) -> T:
    if outcome.value is None:
        raise UnobservedError(f"the harness could not {doing}: {_why(outcome)}")
    return outcome.value


def _why(outcome: Outcome[Any]) -> str:
    return outcome.detail or str(outcome.end)


class Site(Struct, frozen=True):
    source: str | None = None  # "file.py:LINE"
    code: str = ""
    module: str = ""


class Value(Struct, frozen=True):
    """A tensor of an eager run, as one step meets it."""

    name: str  # "$7"
    memory: str  # shared with its views
    access: str = ""  # the Python that reaches it from the step's result
    tensor: Tensor | None = None  # what it held just before the step
    from_inputs: bool = False


class Step(Struct, frozen=True):
    title: str  # "torch.add", ".view" or a module's class
    parts: tuple[str, ...]  # its source, with each name and number apart. Empty if it cannot be written
    site: Site
    reads: tuple[Value, ...]
    makes: tuple[Value, ...]
    changes: tuple[Value, ...]
    numbers: dict[str, str]  # the Python numbers that it returned, by access


class Recording(Struct, frozen=True):
    steps: tuple[Step, ...]
    outputs: tuple[str, ...]


class Node(Struct, frozen=True):
    op_type: str
    name: str
    outputs: tuple[str, ...]
    holds: tuple[str, ...]  # its operator and those of its subgraphs


class Outline(Struct, frozen=True):
    nodes: tuple[Node, ...]


class Cut(Struct, frozen=True):
    feeds: dict[str, Tensor]
    outputs: tuple[tuple[str, ...], ...]  # of each piece, by their names in the whole graph
    weights: dict[str, Tensor]  # these two only on request
    source: str
