"""An ONNX file, and the jobs that read it. Identical graphs are read once."""

import enum
from collections.abc import Callable, Sequence
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from harness.environments.environment import Environment
from harness.errors import BrokenEnvironmentError
from harness.facts import Constant, Feed, File, SizeLimit
from harness.facts.exports import Guard
from harness.facts.flow import Switch
from harness.facts.graphs import Checked, Graph
from harness.facts.runs import Runs
from harness.files import digest
from harness.judge.outcome import Outcome
from harness.runner.calls import call, workers
from harness.runner.pool import Role
from harness.runner.session import Session

GRAPH = "model.onnx"  # the name under which a job leaves a graph
READER = "onnx"  # the constant environment that reads graphs, whichever torch wrote them


class Supplied(enum.Enum):
    """An input of a merged file that the model has no argument for."""

    SWITCH = enum.auto()
    STAND_IN = enum.auto()  # for the branch that is not taken


class Wiring(Struct, frozen=True, kw_only=True):
    """How a graph that someone else made is connected to the model."""

    inputs: Sequence[int | Constant | Supplied]  # for each of the graph's, its place among the model's
    outputs: Sequence[int | None] | None  # for each of the model's, its place among the graph's. None for the same
    output_names: Sequence[str] = ()  # of the graph, with one for each member of a sequence
    names: dict[str, str] = {}  # for the model's outputs, the graph's
    unpaired: Sequence[str] = ()  # the graph's outputs that the model lacks
    converts: bool = False  # an input is fed in another dtype of its kind, if the graph asks for that
    switch: Switch | None = None
    other_branch_judged: bool = False  # in another case

    def places(self, branch: bool | None) -> Sequence[int | None] | None:
        """Return `outputs`, without those for which this branch only gives a placeholder."""
        if self.switch is None or self.outputs is None:
            return self.outputs
        absent = (self.switch.if_true if branch else self.switch.if_false).placeholders
        return [None if place is None or self.output_names[place] in absent else place for place in self.outputs]


class GraphFile(Struct, frozen=True):
    path: Path
    facts: Graph
    sidecars: dict[str, str]  # the files of its external weights, and their digests
    wiring: Wiring | None = None  # None for our own exports, which have the model's names and order
    disabled: tuple[str, ...] = ()  # the passes of its optimizer that ONNX Runtime is to go without
    limits: tuple[SizeLimit, ...] = ()  # the sizes at which its exporter says that it stops holding
    guards: tuple[Guard, ...] | None = None  # None unless dynamo was seen to export it
    host: Callable[[Sequence[Sequence[Feed]]], Outcome[Runs]] | None = None  # that runs it inside the model
    noise_starts: tuple[Feed, ...] = ()  # the last input of a copy that takes shared noise, for each example in turn

    @property
    def identity(self) -> str:
        return digest(self.facts.digest, self.sidecars)

    @property
    def file(self) -> File:
        return File(str(self.path), self.identity)


def read_graph(session: Session, path: Path, digest: str) -> Outcome[Graph]:
    """`digest` is that of the file's bytes."""
    return session.job(reader_role(session), call(workers.onnx.graphs.inspect, File(str(path), digest)))


def written_graph(session: Session, outcome: Outcome[object], name: str) -> GraphFile | None:
    """Return the graph that a job left under this name, with all its sidecars. None if that cannot be read."""
    facts = read_graph(session, outcome.folder / name, outcome.files[name]).value if name in outcome.files else None
    if facts is None:
        return None
    return GraphFile(
        outcome.folder / name, facts, {one.location: outcome.files[one.location] for one in facts.sidecars}
    )


def check_graph(session: Session, graph: GraphFile) -> Outcome[Checked]:
    return session.job(reader_role(session), call(workers.onnx.graphs.check, graph.file))


def reader_role(session: Session) -> Role | BrokenEnvironmentError:
    environment = session.constant(READER)
    return Role(environment, call(workers.onnx.graphs.warm)) if isinstance(environment, Environment) else environment


def surgery_role(session: Session) -> Role | BrokenEnvironmentError:
    """The reader with onnx-ir imported, which takes longer than most edits do."""
    role = reader_role(session)
    return replace(role, warm_up=call(workers.onnx.surgery.warm)) if isinstance(role, Role) else role
