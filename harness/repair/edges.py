"""Holding a site's translation against torch on zeros, ties, negative indices, large values and NaN."""

import functools
import math
from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import replace

from harness.engine.feeding import Feed
from harness.engine.graph import GraphFile
from harness.facts import Outcome
from harness.judge.tolerance import Given
from harness.repair.facts import Edges, Site
from harness.repair.jobs import RepairJobs
from harness.repair.proof import Evidence, site_evidence
from harness.results.vocabulary import Stage, Status
from harness.results.wording import listed

# Edges are ill-conditioned on purpose and look for gross errors. Precision is judged on the probes.
COARSE = Given(rtol=1e-3, atol=1e-3)


class Flaw(Struct, frozen=True):
    summary: str
    detail: str
    only_nan: bool = False


class EdgeProof:
    def __init__(self, jobs: RepairJobs, site: Site, samples: Sequence[Sequence[Feed]]) -> None:
        self._jobs, self._site = jobs, site
        sizes = [[math.prod(each.shape) for each in feeds] for feeds in samples]
        self._sample = samples[sizes.index(min(sizes, key=lambda each: (0 in each, sum(each))))]

    def flaw(self, graph: GraphFile, runtimes: Sequence[str]) -> Flaw | None:
        """The worst. A runtime that cannot load the translation alone says nothing."""
        if not self._site.free:
            return None
        if self._observed.value is None:
            return Flaw("not tried on edge values", self._observed.detail)
        flaws = [(flaw, runtime) for runtime in runtimes for flaw in self._flaws(graph, runtime, self._observed.value)]
        if not flaws:
            return None
        worst = min((flaw for flaw, _ in flaws), key=lambda flaw: flaw.only_nan)
        places = dict.fromkeys(runtime for flaw, runtime in flaws if flaw.summary == worst.summary)
        return replace(worst, summary=f"{worst.summary} in {listed(list(places))}")

    def _flaws(self, graph: GraphFile, runtime: str, observed: Edges) -> list[Flaw]:
        if not observed.edges:
            return []
        judge = functools.partial(self._evidence.findings, self._jobs.session, graph, runtime)
        coarse = judge(COARSE)
        if all(each.status is Status.PASS or each.stage is Stage.LOAD for each in coarse):
            return []
        if len(coarse) != len(observed.edges):
            return [Flaw("gives no answer on edge values", coarse[0].detail)]
        return [
            Flaw(f"differs from torch on {edge.name}", fine.detail, edge.nan)
            for edge, rough, fine in zip(observed.edges, coarse, judge(Given()), strict=True)
            if rough.status is not Status.PASS and fine.status not in (Status.PASS, Status.INCONCLUSIVE)
        ]

    @functools.cached_property
    def _observed(self) -> Outcome[Edges]:
        call, free = self._site.call, self._site.free
        key = (call, free, [each.identity for each in self._sample])
        return self._jobs.run("edges:observe", Edges, key, call=call, sample=self._sample, free=free)

    @functools.cached_property
    def _evidence(self) -> Evidence:
        assert self._observed.value is not None
        examples = [edge.example for edge in self._observed.value.edges]
        return site_evidence(self._jobs, self._site, examples, self._observed.folder)
