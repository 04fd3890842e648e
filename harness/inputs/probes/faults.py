"""Telling apart the faults that the probes of one graph show, for a caller that lives with some of them."""

from collections.abc import Collection, Iterator, Sequence

from msgspec import Struct
from msgspec.structs import replace

from harness.graphs.running import GraphAnswers
from harness.inputs.probes.evidence import ProbeEvidence
from harness.inputs.probes.prober import JudgedProbe, ProbeRun, withholds_a_pass
from harness.judge.finding import PASS
from harness.verify.verification import InputResult, Meeting, Verification


class _OnlyOutputs(Struct, frozen=True):
    """A check that forgets what is wrong with the other outputs."""

    places: Collection[int]

    def apply(self, meeting: Meeting, ran: GraphAnswers, so_far: Verification) -> Verification:
        return so_far.with_results(list(map(self.of, so_far.results)))

    def of(self, result: InputResult) -> InputResult:
        if not _wrong_outputs(result):
            return result
        return result.with_findings([one if at in self.places else PASS for at, one in enumerate(result.by_output)])


def to_the_end(run: ProbeRun) -> ProbeRun:
    rest = run.prober.tried(run.graph, run.runtime, run.checks, run.untried, to_the_end=True)
    return replace(run, tried=[*run.tried, *rest], untried=run.untried[len(rest) :]).with_broadcasts()


def each_fault(run: ProbeRun, set_aside: Collection[int]) -> Iterator[ProbeEvidence]:
    """Yield each failure but those of the outputs that are `set_aside`. To ask for the next is to accept the last.

    A probe that turns the decision of an accepted failure is that failure again. Any other is reduced by itself,
    and is kept away from those decisions, lest it be reduced to a failure that is accepted.
    """
    accepted: frozenset[str] = frozenset()
    reduced: set[object] = set()
    for probe in run.tried:
        if not withholds_a_pass(probe.finding):
            continue
        wrong = _wrong_outputs(probe.result)
        left = wrong - set(set_aside)
        while (left or not wrong) and not probe.made.turns(accepted):
            evidence = ProbeEvidence(_about(run, probe, _OnlyOutputs(frozenset(left)), accepted))
            shrunk = evidence.shrunk
            recipe, outputs = shrunk.failing.recipe, _wrong_outputs(shrunk.failing.result)
            fault = recipe.resizes, recipe.changes, recipe.step, shrunk.failing.finding.kind, outputs
            if fault not in reduced:
                reduced.add(fault)
                yield from evidence.for_each_output()
            if shrunk.decision:
                accepted |= {shrunk.decision.key}
                if not probe.made.turns(accepted) and shrunk.decision.key not in evidence.run.avoided:
                    continue  # it was reduced to another failure than its own
            if not left & outputs:
                break
            left -= outputs


def _about(run: ProbeRun, probe: JudgedProbe, only: _OnlyOutputs, avoided: frozenset[str]) -> ProbeRun:
    others: Sequence[JudgedProbe] = [one for one in run.tried if one is not probe and not one.made.turns(avoided)]
    tried = [replace(one, result=only.of(one.result)) for one in (probe, *others)]
    return replace(run, checks=[*run.checks, only], tried=tried, chosen=tried[0], avoided=avoided)


def _wrong_outputs(result: InputResult) -> frozenset[int]:
    return frozenset(at for at, one in enumerate(result.by_output) if withholds_a_pass(one))
