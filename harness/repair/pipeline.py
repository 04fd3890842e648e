"""One repair: survey the original, translate its sites, splice them in, and prove the whole."""

import collections
from collections.abc import Callable, Sequence
from pathlib import Path

from msgspec import Struct

from harness.engine.graph import GraphFile, read_graph
from harness.errors import HarnessError, UsageError
from harness.facts import Noise, Outcome
from harness.files import file_digest
from harness.judge.finding import Finding
from harness.judge.mode import is_standard
from harness.judge.tolerance import Given
from harness.repair.errors import NoRepairError
from harness.repair.facts import Assembly, Change, Survey
from harness.repair.jobs import RepairJobs, check_file
from harness.repair.proof import Evidence
from harness.repair.translating import Chosen, Translator
from harness.results.vocabulary import Status

DRAFT, REPAIRED = "draft.onnx", "repaired.onnx"
FAITHFUL_RUNTIME = "ort-noopt"  # ONNX's reference evaluator is wrong on some pooling, and this is not


class Request(Struct, frozen=True, kw_only=True):
    path: Path
    runtimes: tuple[str, ...]
    inputs: tuple[Path, ...] = ()  # .npz files
    given: Given = Given()
    sidecar: str = f"{REPAIRED}.data"  # the name for external weights, if the original has any
    identity: object = None  # of the file's content. With it, the store may answer


class Repaired(Struct, frozen=True, kw_only=True):
    """A graph that was proven in every runtime asked for. Its files last as long as the session."""

    graph: GraphFile
    changes: tuple[Change, ...]
    sizes: tuple[dict[str, int], ...]  # of the dynamic axes, in each input of the proof
    oracle: str  # what evaluated the original
    sources: tuple[Path, ...]  # the files that were read


def repair(jobs: RepairJobs, request: Request, note: Callable[[str], object] = len) -> Repaired:
    """Raises NoRepairError with the obstacles, or UsageError for a file that cannot be read."""
    check_file(jobs.session, request.path, request.identity)
    return _Repair(jobs, request, note).prove()


class _Repair:
    def __init__(self, jobs: RepairJobs, request: Request, note: Callable[[str], object]) -> None:
        self._jobs, self._request, self._note = jobs, request, note
        self._path = request.path.absolute()
        note("running the original")
        inputs = [str(each.absolute()) for each in request.inputs]
        self._surveyed = jobs.run("survey:survey", Survey, request.identity, path=str(self._path), inputs=inputs)
        survey = self._surveyed.value
        if survey is None:
            raise NoRepairError(f"the original cannot be evaluated: {self._surveyed.detail}")
        if survey.unreadable:
            raise UsageError(f"{request.path}: {survey.unreadable}")
        if survey.obstacles:
            raise NoRepairError(*survey.obstacles)
        self._survey, self._original = survey, self._read_original(survey)
        self._evidence = Evidence(survey.examples, self._surveyed.folder, self._noise)

    def prove(self) -> Repaired:
        survey, session, runtimes = self._survey, self._jobs.session, self._request.runtimes
        oracle = f"torch {self._jobs.environment.torch} and ONNX's reference evaluator"
        if is_standard(self._original.facts) and self._evidence.take_answers(session, self._original, FAITHFUL_RUNTIME):
            oracle = "ONNX Runtime without optimizations"
        translators = [
            Translator(self._jobs, site, self._surveyed.folder, survey.opset, runtimes, bool(self._request.inputs))
            for site in survey.sites
        ]
        # Each site runs alone on its probes in one runtime, since later nodes may hide its error. TVM is slow at that.
        first = min(runtimes, key=lambda name: name == "tvm")
        tried = self._choose(translators, [first])
        if obstacles := [each for each in tried if isinstance(each, str)]:
            raise NoRepairError(*obstacles)
        chosen = [each for each in tried if isinstance(each, Chosen)]
        graph, changes, failed = self._attempt(chosen)
        if failed:
            tried = self._choose(translators, list(dict.fromkeys([first, *failed])))
            # One that fails alone may pass in place, where the runtime can tell its computed numbers.
            again = _updated(chosen, tried)
            if again != chosen:
                graph, changes, failed = self._attempt(again)
            # A runtime may fuse right nodes wrongly, or need a rule's spelling of a computed number.
            ruled = _updated(again, self._choose(translators, [first], by_rule=True)) if failed else again
            if ruled != again and len((last := self._attempt(ruled))[2]) < len(failed):
                graph, changes, failed = last
        if failed:
            lines = [f"the result is {each.status} in {name}: {each.detail}" for name, each in failed.items()]
            pairs = zip(survey.sites, tried, strict=True)
            lines += [each for site, each in pairs if isinstance(each, str) and not site.computed]
            if passed := ",".join(name for name in runtimes if name not in failed):
                lines.append(f"It passed in {passed}. If that is enough, add --runtime {passed}")
            raise NoRepairError(*lines)
        sources = (self._path, *(self._path.parent / name for name in survey.sidecars))
        return Repaired(graph=graph, changes=changes, sizes=survey.sizes, oracle=oracle, sources=sources)

    def _choose(
        self, translators: Sequence[Translator], runtimes: Sequence[str], by_rule: bool = False
    ) -> list[Chosen | str]:
        found = []
        for translator in translators:
            self._note(f"translating {translator.site.title}")
            found.append(translator.choose(runtimes, by_rule))
        return found

    def _attempt(self, chosen: Sequence[Chosen]) -> tuple[GraphFile, tuple[Change, ...], dict[str, Finding]]:
        """The whole graph, and where it fails. Constants are folded only if a runtime needs that."""
        attempts = []
        for fold in (False, True):
            graph, changes = self._assemble(chosen, fold)
            failed = {}
            for runtime in self._request.runtimes:
                self._note(f"proving it in {runtime}")
                finding = self._evidence.judge(self._jobs.session, graph, runtime, self._request.given)
                if finding.status is not Status.PASS:
                    failed[runtime] = finding
            attempts.append((graph, changes, failed))
            if not failed:
                break
        graph, changes, failed = min(reversed(attempts), key=lambda attempt: len(attempt[2]))
        return graph, _merged([*(each.change for each in chosen), *self._survey.changes, *changes]), failed

    def _assemble(self, chosen: Sequence[Chosen], fold: bool) -> tuple[GraphFile, tuple[Change, ...]]:
        identity, sites = self._request.identity, self._survey.sites
        settings = {"opset": self._survey.opset, "sidecar": self._request.sidecar, "fold": fold}
        done = self._jobs.run(
            "assembly:assemble",
            Assembly,
            identity and (identity, settings, [each.graph.identity for each in chosen]),
            False,
            draft=str(self._surveyed.folder / DRAFT),
            folder=str(self._path.parent),
            snippets={site.name: str(each.graph.path) for site, each in zip(sites, chosen, strict=True)},
            **settings,
        )
        if done.value is None or done.value.graph is None:
            raise NoRepairError(done.value.obstacle if done.value else f"it cannot be rewritten: {done.detail}")
        sidecars = {name: digest for name, digest in done.files.items() if name != REPAIRED}
        return GraphFile(done.folder / REPAIRED, done.value.graph, sidecars), done.value.changes

    def _read_original(self, survey: Survey) -> GraphFile:
        read = read_graph(self._jobs.session, self._path, file_digest(self._path))
        if read.value is None:
            raise HarnessError(f"the harness could not read {self._request.path}: {read.detail}")
        return GraphFile(
            self._path, read.value, {name: file_digest(self._path.parent / name) for name in survey.sidecars}
        )

    def _noise(self) -> Outcome[Noise]:
        examples = self._evidence.feeds(self._original)
        return self._jobs.run("survey:noise", Noise, self._request.identity, path=str(self._path), examples=examples)


def _updated(chosen: Sequence[Chosen], tried: Sequence[Chosen | str]) -> list[Chosen]:
    return [new if isinstance(new, Chosen) else old for old, new in zip(chosen, tried, strict=True)]


def _merged(changes: Sequence[Change]) -> tuple[Change, ...]:
    counts: collections.Counter[tuple[str, str]] = collections.Counter()
    for change in changes:
        counts[change.what, change.into] += change.count
    return tuple(Change(what, into, count) for (what, into), count in counts.items())
