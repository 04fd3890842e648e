"""A graph's copy that takes the shared noise in place of its random nodes."""

from collections.abc import Sequence

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from harness.facts.draws import STARTS, RandomNodes
from harness.facts.graphs import RANDOM_PREFIXES
from harness.graphs.feeding import saved
from harness.graphs.file import GRAPH, GraphFile, surgery_role, written_graph
from harness.references.reference import UnjudgedError
from harness.runner.calls import call, workers
from harness.runner.session import Session


class NoisyCopy(Struct, frozen=True):
    session: Session
    graph: GraphFile  # whose last input is STARTS
    nodes: RandomNodes

    def given(self, *starts: Sequence[int]) -> GraphFile:
        """Return a graph that is fed as the original is, with one list of starts for all inputs or one for each."""
        feeds = tuple(saved(np.array(one, np.int64), self.session.store.scratch) for one in starts)
        return replace(self.graph, noise_starts=feeds)


def noisy_copy(session: Session, graph: GraphFile) -> NoisyCopy | None:
    """Return None if the graph has no random node that can take the shared noise. It may raise UnjudgedError."""
    if graph.host or not any(operator.startswith(RANDOM_PREFIXES) for operator in graph.facts.operators):
        return None
    writing = call(workers.draws.in_graph.write_copy, graph.file)
    done = session.once(("noisy copy", graph.identity), lambda: session.job(surgery_role(session), writing))
    copy = written_graph(session, done, GRAPH)
    if done.value is None or copy is None:
        raise UnjudgedError(done)
    assert copy.facts.inputs[-1].name == STARTS
    copy = replace(graph, path=copy.path, facts=copy.facts, sidecars=copy.sidecars)
    return NoisyCopy(session, copy, done.value) if done.value.shared else None
