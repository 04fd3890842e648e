"""An ONNX file, and the jobs that read or run it. Identical graphs are read and run once."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TypeVar

from msgspec import Struct

from harness.engine.feeding import Feed
from harness.engine.pool import Role
from harness.engine.session import Session
from harness.engine.worker import Call
from harness.environments.environment import Environment
from harness.environments.matrix import matrix
from harness.errors import BrokenEnvironmentError
from harness.facts import Checked, End, Graph, Outcome, Runs
from harness.files import file_digest

T = TypeVar("T")
READER = "onnx"  # the constant environment that reads graphs, whichever torch wrote them


class GraphFile(Struct, frozen=True):
    path: Path
    facts: Graph
    sidecars: dict[str, str]  # the files of its external weights, and their digests

    @property
    def identity(self) -> object:
        return self.facts.digest, self.sidecars


class Repeats(Struct, frozen=True):
    """How often to run each input. Between the fewest and the most, the runs go on for some seconds."""

    fewest: int
    most: int
    seconds: float = 0
    threads: bool = False  # the runtime's default, and not one


def read_graph(session: Session, path: Path, digest: str) -> Outcome[Graph]:
    """`digest` is that of the file's bytes."""
    return _job(session, reader_role(session), Call("graphs:inspect", {"path": str(path)}), Graph, digest)


def check_graph(session: Session, graph: GraphFile) -> Outcome[Checked]:
    return _job(session, reader_role(session), Call("graphs:check", {"path": str(graph.path)}), Checked, graph.identity)


def run_graph(
    session: Session,
    graph: GraphFile,
    runtime: str,
    examples: Sequence[Mapping[str, Feed] | None],
    repeats: Repeats | None = None,
) -> Outcome[Runs]:
    """Each example's feeds must be in the order of the graph's inputs."""
    arguments = {"path": str(graph.path), "examples": examples, "repeats": repeats}
    call = Call("running:run", {**_runtime_arguments(session, runtime), **arguments})
    fed = [None if feeds is None else [(name, feed.identity) for name, feed in feeds.items()] for feeds in examples]
    # A race that one command did not meet says nothing about the next.
    occasion = session.store.scratch.name if repeats and repeats.threads else None
    return _job(session, runtime_role(session, runtime), call, Runs, (graph.identity, fed, repeats, occasion))


def runtime_role(session: Session, runtime: str) -> Role | BrokenEnvironmentError:
    environment = session.constant(matrix().runtime_named(runtime).environment)
    if not isinstance(environment, Environment):
        return environment
    library = _library(session, runtime)
    salt = session.once(library, lambda: file_digest(library)) if library else ""
    return Role(environment, Call("running:warm", _runtime_arguments(session, runtime)), salt)


def _runtime_arguments(session: Session, runtime: str) -> dict[str, object]:
    entry, library = matrix().runtime_named(runtime), _library(session, runtime)
    return {"module": entry.module, "options": {**entry.options, **({"library": str(library)} if library else {})}}


def _library(session: Session, runtime: str) -> Path | None:
    chosen = session.settings.ort_library
    return chosen.absolute() if chosen and "library" in matrix().runtime_named(runtime).options else None


def reader_role(session: Session) -> Role | BrokenEnvironmentError:
    environment = session.constant(READER)
    return Role(environment, Call("graphs:warm")) if isinstance(environment, Environment) else environment


def _job(session: Session, role: Role | BrokenEnvironmentError, call: Call, shape: type[T], key: object) -> Outcome[T]:
    return (
        session.job(role, call, shape, key=key) if isinstance(role, Role) else Outcome(end=End.BROKEN, detail=str(role))
    )
