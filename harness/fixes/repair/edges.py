"""Comparing a translation with torch on edge cases: zeros, ties, negative indices, large values and NaN."""

import functools
import math
from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import replace

from harness.facts import Feed
from harness.facts.repair import EdgeCase, NodeGroup
from harness.fixes.repair.jobs import RepairJobs
from harness.fixes.repair.proof import group_batch, proof
from harness.graphs.file import GraphFile
from harness.judge import wording
from harness.judge.outcome import Outcome
from harness.judge.tolerance import AUTOMATIC, UserTolerance
from harness.references.reference import Batch
from harness.results.vocabulary import Stage, Status
from harness.results.wording import listed
from harness.runner.calls import call, workers

# Edge cases are ill-conditioned on purpose and look for gross errors. Precision is judged on the samples.
COARSE_TOLERANCE = UserTolerance(rtol=1e-3, atol=1e-3)


class EdgeDifference(Struct, frozen=True):
    """How a translation differs from torch on an edge case."""

    summary: str
    detail: str
    only_nan: bool = False


class EdgeCheck:
    """Runs translations of one group on edge cases, which are made from the group's smallest sample."""

    def __init__(self, jobs: RepairJobs, group: NodeGroup, samples: Sequence[Sequence[Feed]]) -> None:
        self._jobs, self._group = jobs, group
        sizes = [[math.prod(feed.shape) for feed in feeds] for feeds in samples]
        self._sample = samples[sizes.index(min(sizes, key=lambda counts: (0 in counts, sum(counts))))]

    def difference(self, graph: GraphFile, runtimes: Sequence[str]) -> EdgeDifference | None:
        """Return the worst difference in any of the runtimes. One that cannot load the translation alone is skipped."""
        if not self._group.free:
            return None
        if self._observed.value is None:
            return EdgeDifference("not tried on edge values", self._observed.detail)
        differences = [
            (difference, runtime)
            for runtime in runtimes
            for difference in self._differences(graph, runtime, self._observed.value)
        ]
        if not differences:
            return None
        worst = min((difference for difference, _ in differences), key=lambda difference: difference.only_nan)
        places = dict.fromkeys(runtime for difference, runtime in differences if difference.summary == worst.summary)
        return replace(worst, summary=f"{worst.summary} in {listed(list(places))}")

    def _differences(self, graph: GraphFile, runtime: str, observed: Sequence[EdgeCase]) -> list[EdgeDifference]:
        if not observed:
            return []
        session, batch = self._jobs.session, self._batch(AUTOMATIC)
        coarse = proof(session, graph, self._batch(COARSE_TOLERANCE), runtime)
        rough = [result.finding for result in coarse.results] or [coarse.finding]
        if all(finding.status is Status.PASS or finding.stage is Stage.LOAD for finding in rough):
            return []
        if not coarse.results:
            return [EdgeDifference("gives no answer on edge values", wording.detail(coarse.finding))]
        fine = [result.finding for result in proof(session, graph, batch, runtime).results]
        return [
            EdgeDifference(f"differs from torch on {edge.name}", wording.detail(finding), edge.nan)
            for edge, roughly, finding in zip(observed, rough, fine, strict=True)
            if roughly.status is not Status.PASS and finding.status not in (Status.PASS, Status.INCONCLUSIVE)
        ]

    @functools.cached_property
    def _observed(self) -> Outcome[Sequence[EdgeCase]]:
        return self._jobs.run(
            call(workers.fixes.repair.edges.observe, self._group.call, self._sample, self._group.free)
        )

    def _batch(self, tolerance: UserTolerance) -> Batch:
        assert self._observed.value is not None
        examples = [edge.example for edge in self._observed.value]
        return group_batch(self._jobs, self._group, examples, self._observed.folder, tolerance)
