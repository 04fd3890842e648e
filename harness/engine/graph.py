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
from harness.facts import Checked, End, Graph, Outcome, Runs

T = TypeVar("T")
READER = "onnx"  # the constant environment that reads graphs, whichever torch wrote them


class GraphFile(Struct, frozen=True):
    path: Path
    facts: Graph
    sidecars: dict[str, str]  # the files of its external weights, and their digests

    @property
    def identity(self) -> object:
        return self.facts.digest, self.sidecars


def read_graph(session: Session, path: Path, digest: str) -> Outcome[Graph]:
    """`digest` is that of the file's bytes."""
    return _job(session, READER, Call("graphs:warm"), Call("graphs:inspect", {"path": str(path)}), Graph, digest)


def check_graph(session: Session, graph: GraphFile) -> Outcome[Checked]:
    call = Call("graphs:check", {"path": str(graph.path)})
    return _job(session, READER, Call("graphs:warm"), call, Checked, graph.identity)


def run_graph(
    session: Session, graph: GraphFile, runtime: str, examples: Sequence[Mapping[str, Feed] | None]
) -> Outcome[Runs]:
    """Each example's feeds must be in the order of the graph's inputs."""
    warm_up = runtime_warm_up(runtime)
    call = Call("running:run", {**warm_up.arguments, "path": str(graph.path), "examples": examples})
    fed = [None if feeds is None else [(name, feed.identity) for name, feed in feeds.items()] for feeds in examples]
    return _job(session, matrix().runtime[runtime].environment, warm_up, call, Runs, (graph.identity, fed))


def runtime_warm_up(runtime: str) -> Call:
    entry = matrix().runtime[runtime]
    return Call("running:warm", {"module": entry.module, "options": entry.options})


def _job(session: Session, constant: str, warm_up: Call, call: Call, shape: type[T], key: object) -> Outcome[T]:
    environment = session.constant(constant)
    if not isinstance(environment, Environment):
        return Outcome(end=End.BROKEN, detail=str(environment))
    return session.job(Role(environment, warm_up), call, shape, key=key)
