"""Judging the graph of a model that draws random numbers.

The untouched graph must run, be random, and have random nodes that the runtime draws rightly. All else is asked of its
copy, against an eager that has the same noise. Where no draws can be paired, the untouched graph is judged as far as
it can be.
"""

from collections.abc import Callable, Sequence

from msgspec import Struct
from msgspec.structs import asdict, replace

from harness.draws.copies import NoisyCopy, noisy_copy
from harness.draws.other_noise import OtherNoise
from harness.draws.pairing import Pairing, PairingSearch
from harness.draws.samplers import sampled
from harness.engine.judgement import Judgement
from harness.facts.draws import Draw, PairedNoise, SharedNoise
from harness.graphs.file import GraphFile
from harness.judge.finding import PASS, WRONG_OUTPUTS, Finding, Kind, worst
from harness.references.eager import EagerReference
from harness.references.reference import UnjudgedError, needed
from harness.results.vocabulary import Stage, Status
from harness.results.wording import counted, listed
from harness.runner.calls import call, workers
from harness.verify.randomness import LostRandomness
from harness.verify.verify import verify

MOST_NAMED = 3


class RandomModel(Struct, frozen=True):
    reference: EagerReference
    runtime: str
    plainly: Callable[[GraphFile], Judgement]
    sharing: Callable[[GraphFile, SharedNoise], Judgement | None]  # None if eager does not run on that noise

    def judged(self, graph: GraphFile) -> Judgement:
        try:
            copy = noisy_copy(self.reference.model.session, graph)
            return self._with_copy(graph, copy) if copy else self._unpaired(self.plainly(graph), 0)
        except UnjudgedError as error:
            return Judgement(error.finding)

    def _with_copy(self, graph: GraphFile, copy: NoisyCopy) -> Judgement:
        session, nodes = self.reference.model.session, len(copy.nodes.shared)
        untouched = verify(session, graph, self.reference.examples, self.runtime, [LostRandomness()])
        # Its values and shapes come of other noise than eager's.
        findings = [one for result in untouched.results for one in (result.finding, *result.by_output)]
        fault = worst([PASS, *(one for one in (untouched.finding, *findings) if _is_fault(one))])
        if fault != PASS:
            return replace(Judgement(**asdict(untouched)), finding=fault)
        draws = [draw for draw in self._draws(nodes) if draw.operator]
        search = PairingSearch(self.reference, copy, self.runtime, draws)
        if _has_lost_a_draw(graph, search):
            mattering = [draw for draw in draws if draw.matters]
            said = f"{len(mattering)} times, at {_named(mattering)}, and the graph has {counted(nodes, 'random node')}"
            return Judgement(Finding(Kind.LOST_DRAW, Stage.COMPARE, said))
        pairing = search.best()
        found = self.sharing(copy.given(pairing.starts()), pairing.noise()) if pairing else None
        if pairing is None or found is None:
            return self._unpaired(self.plainly(graph), nodes)
        paired = [number for number in pairing.draws if draws[number].kind]
        note = f"a copy was compared, with PyTorch's noise in place of {counted(len(paired), 'random node')}"
        notes = [*found.notes, note] if paired else found.notes
        noise = PairedNoise(pairing.noise(), pairing.starts())
        found = replace(found, notes=notes, noise=noise, cached=found.cached and untouched.cached)
        if found.finding.status.failed:
            return replace(found, finding=_other_kind(found.finding, search, pairing))
        found = replace(found, finding=worst([found.finding, sampled(session, graph, self.runtime)]))
        if found.finding.status is Status.PASS:
            other = OtherNoise(self.reference, copy, pairing).finding(draws, self.runtime)
            found = replace(found, finding=worst([found.finding, other]))
        return self._unpaired(found, nodes, paired)

    def _unpaired(self, found: Judgement, nodes: int, paired: Sequence[int] = ()) -> Judgement:
        """Name the calls that leave an output random."""
        if found.finding.kind not in (Kind.RANDOM, Kind.NOT_RANDOM):
            return found
        left = [draw for number, draw in enumerate(self._draws(nodes)) if number not in paired]
        named = _named([draw for draw in left if draw.matters] or left)
        return replace(found, finding=replace(found.finding, draws=named))

    def _draws(self, nodes: int) -> Sequence[Draw]:
        model = self.reference.model
        surveying = call(workers.draws.eager_jobs.survey, model.function, self.reference.examples.feeds, nodes)
        return needed(model.job(surveying))


def _is_fault(finding: Finding) -> bool:
    is_of_noise = finding.kind in WRONG_OUTPUTS or finding.loss is not None
    return finding.status not in (Status.PASS, Status.INCONCLUSIVE) and not is_of_noise


def _has_lost_a_draw(graph: GraphFile, search: PairingSearch) -> bool:
    """An exporter writes a node for each draw. A file that someone else made might draw for several in one."""
    nodes, draws = search.copy.nodes, search.draws
    if nodes.others or not all(draw.kind for draw in draws) or sum(draw.matters for draw in draws) <= len(nodes.shared):
        return False
    return graph.wiring is None or search.merges_draws()


def _other_kind(finding: Finding, search: PairingSearch, pairing: Pairing) -> Finding:
    """Where wrong values come with a node that draws another kind of noise than eager does, say that."""
    nodes, draws = search.copy.nodes.shared, [search.draws[number] for number in pairing.draws]
    kinds = [draw.kind for draw in draws if draw.kind]
    if finding.kind is not Kind.VALUES or finding.on_probe or len(kinds) < len(nodes):
        return finding
    if sorted(kinds) == sorted(node.kind for node in nodes):
        return finding
    node, draw = next((node, draw) for node, draw in zip(nodes, draws, strict=True) if node.kind != draw.kind)
    said = f"{draw.kind} noise at {_named([draw])}, and the graph's {node.operator} draws {node.kind} noise"
    return Finding(Kind.WRONG_NOISE, Stage.COMPARE, said, finding.example, output=finding.output)


def _named(draws: Sequence[Draw]) -> str:
    names = list(
        dict.fromkeys(
            f"`{draw.code}`, {draw.source}" if draw.code else f"a call of `{draw.operator}`" for draw in draws
        )
    )
    rest = [counted(len(names) - MOST_NAMED, "other line")] if len(names) > MOST_NAMED else []
    return listed([*names[:MOST_NAMED], *rest]) if names else ""
