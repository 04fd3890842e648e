"""Judging a graph past its first failure, which is where `judgement.py` stops."""

from collections.abc import Collection, Iterator

from msgspec.structs import asdict, replace

from harness.engine.judgement import Judgement, Standard
from harness.graphs.file import GraphFile
from harness.inputs.feedback.unstepped import Unstepped
from harness.inputs.inputs import Evidence, Inputs
from harness.inputs.probes.evidence import ProbeEvidence, Probing
from harness.inputs.probes.faults import each_fault, to_the_end
from harness.judge.finding import PASS, Finding
from harness.references.reference import UnjudgedError
from harness.results.vocabulary import Status
from harness.results.wording import few, listed
from harness.runner.session import Session
from harness.verify.gaps import each_gap
from harness.verify.verification import InputResult
from harness.verify.verify import verify

NOTHING_MORE = "nothing more of this cell was judged"


class Faults:
    """Every failure of one graph in one runtime, each as the judgement that it would be if it were the only one."""

    def __init__(self, session: Session, graph: GraphFile, runtime: str, standard: Standard) -> None:
        self._session, self._graph, self._runtime, self._standard = session, graph, runtime, standard
        self._results: list[InputResult] = []
        self._unjudged: list[str] = []
        self._is_stuck = False

    @property
    def unjudged(self) -> str:
        """Once all failures have been taken, say what they kept from being judged."""
        if self._is_stuck:
            return NOTHING_MORE
        return f"it left unjudged {listed(list(dict.fromkeys(self._unjudged)))}" if self._unjudged else ""

    def __iter__(self) -> Iterator[Judgement]:
        graph, standard = self._graph, self._standard
        assert standard.examples is not None
        found = Judgement(**asdict(verify(self._session, graph, standard.examples, self._runtime, standard.checks)))
        self._results = list(found.results)
        by_input = [one for result in found.results for one in (result.finding, *result.by_output)]
        for finding in filter(_is_fault, [found.finding, *by_input]):
            yield replace(found, finding=finding)
        names = standard.output_names
        lost = [at for at in range(len(names)) if all(_fails_at(result, at) for result in found.results)]
        if len(lost) == len(names):
            self._is_stuck = True
            return
        if lost:
            self._unjudged.append(f"{few([names[at] for at in lost], 3)} beyond the examples")
        if _is_fault(found.finding):
            self._unjudged.append("the checks of kept state, unread inputs and threads")
        try:
            for inputs in standard.further:
                for evidence in self._failures(inputs, lost):
                    yield replace(found, finding=evidence.finding, evidence=[evidence])
        except UnjudgedError as error:
            self._is_stuck = True
            yield replace(found, finding=error.finding)
            return
        # An output that was compared and is wrong is no gap.
        wrong = [at for result in self._results for at, one in enumerate(result.by_output) if _is_fault(one)]
        for gap in each_gap(graph, names, [*self._results, InputResult(PASS, compared=wrong)]):
            if gap.output not in standard.waived:
                yield replace(found, finding=gap)

    def _failures(self, inputs: Inputs, lost: Collection[int]) -> Iterator[Evidence]:
        """The outputs that are `lost` fail on every example, and only probes can be judged without them."""
        if isinstance(inputs, Unstepped) or not inputs.follows(PASS):
            return
        name = "the real inputs or the stream"
        if isinstance(inputs, Probing):
            run = to_the_end(inputs.tried(self._graph, self._runtime, self._results).run)
            self._results += ProbeEvidence(run).results
            self._unjudged += ["some probes"] if run.untried else []
            yield from each_fault(run, lost)
        elif lost:
            self._unjudged.append(name)
        else:
            evidence = inputs.tried(self._graph, self._runtime, self._results)
            self._results += evidence.results
            if _is_fault(evidence.finding):
                self._unjudged.append(f"any lesser failure on {name}")
                yield evidence


def _is_fault(finding: Finding) -> bool:
    return finding.status is not Status.PASS


def _fails_at(result: InputResult, at: int) -> bool:
    return _is_fault(result.by_output[at] if at < len(result.by_output) else result.finding)
