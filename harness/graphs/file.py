"""An ONNX file, and the jobs that read or run it. Identical graphs are read and run once."""

import dataclasses
import enum
from collections.abc import Mapping, Sequence
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from harness.environments.environment import Environment
from harness.environments.matrix import matrix
from harness.errors import BrokenEnvironmentError
from harness.facts import Checked, Constant, Feed, File, Graph, Repeats, Runs, RuntimeModule
from harness.facts.flow import Switch
from harness.files import digest, file_digest
from harness.judge.outcome import Outcome
from harness.runner.calls import call, workers
from harness.runner.pool import Role
from harness.runner.session import Session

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
    converts: bool = False  # an input is fed in a narrower dtype of its kind, if the graph asks for that
    switch: Switch | None = None
    other_branch_judged: bool = False  # in another case

    def places(self, branch: bool | None) -> Sequence[int | None] | None:
        """Return `outputs`, without those for which this branch only gives a placeholder."""
        if self.switch is None or self.outputs is None:
            return self.outputs
        absent = (self.switch.if_true if branch else self.switch.if_false).placeholders
        return [None if place is None or self.output_names[place] in absent else place for place in self.outputs]


class RangeWatch(Struct, frozen=True):
    """A float32 copy of a float16 graph, whose one output holds the largest size of each of these nodes' results."""

    graph: "GraphFile"
    nodes: Sequence[str]


class GraphFile(Struct, frozen=True):
    path: Path
    facts: Graph
    sidecars: dict[str, str]  # the files of its external weights, and their digests
    wiring: Wiring | None = None  # None for our own exports, which have the model's names and order
    ranges: RangeWatch | None = None
    disabled: tuple[str, ...] = ()  # the passes of its optimizer that ONNX Runtime is to go without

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


def run_graph(
    session: Session,
    graph: GraphFile,
    runtime: str,
    examples: Sequence[Mapping[str, Feed] | None],
    repeats: Repeats | None = None,
    carried: Mapping[str, int] | None = None,
) -> Outcome[Runs]:
    """Each example's feeds must be in the order of the graph's inputs."""
    module = _runtime_module(session, runtime)
    if graph.disabled and module.name == "ort":
        module = dataclasses.replace(module, options={**module.options, "disabled": graph.disabled})
    running = call(workers.onnx.running.run, module, graph.file, examples, repeats, carried or {})
    return session.job(runtime_role(session, runtime), running)


def runtime_role(session: Session, runtime: str) -> Role | BrokenEnvironmentError:
    environment = session.constant(matrix().runtime_named(runtime).environment)
    if not isinstance(environment, Environment):
        return environment
    library = _library(session, runtime)
    module = Path(matrix().runtime_named(runtime).module)
    file = library or (module if module.is_absolute() else None)
    salt = environment.occasion + (session.once(file, lambda: file_digest(file)) if file else "")
    return Role(environment, call(workers.onnx.running.warm, _runtime_module(session, runtime)), salt)


def _runtime_module(session: Session, runtime: str) -> RuntimeModule:
    entry, library = matrix().runtime_named(runtime), _library(session, runtime)
    return RuntimeModule(
        entry.module, {**entry.options, **({"library": str(library)} if library else {})}, entry.compiles
    )


def _library(session: Session, runtime: str) -> Path | None:
    chosen = session.settings.ort_library
    return chosen.absolute() if chosen and "library" in matrix().runtime_named(runtime).options else None


def reader_role(session: Session) -> Role | BrokenEnvironmentError:
    environment = session.constant(READER)
    return Role(environment, call(workers.onnx.graphs.warm)) if isinstance(environment, Environment) else environment


def surgery_role(session: Session) -> Role | BrokenEnvironmentError:
    """The reader with onnx-ir imported, which takes longer than most edits do."""
    role = reader_role(session)
    return replace(role, warm_up=call(workers.onnx.surgery.warm)) if isinstance(role, Role) else role
