"""One repair: run the original, translate each group of nodes, splice the translations in, and prove the whole."""

import collections
import contextlib
from collections.abc import Callable, Sequence
from pathlib import Path

from msgspec import Struct

from harness.errors import HarnessError, UsageError
from harness.facts import Feed, File
from harness.facts.noise import Noise, Spread
from harness.facts.repair import GraphChange
from harness.files import file_digest
from harness.fixes.repair.errors import NoRepairError
from harness.fixes.repair.jobs import RepairJobs, check_file
from harness.fixes.repair.proof import as_answered_by, by_name, proof
from harness.fixes.repair.translating import NoReplacement, Replacement, Translator
from harness.graphs.file import GraphFile, read_graph
from harness.graphs.weights import weight_files, with_weights
from harness.judge import wording
from harness.judge.finding import Finding, Kind
from harness.judge.mode import is_standard
from harness.judge.outcome import Outcome
from harness.judge.tolerance import AUTOMATIC, UserTolerance
from harness.references.file import FileReference
from harness.references.reference import Batch
from harness.results.vocabulary import Status
from harness.runner.calls import call, workers

DRAFT, REPAIRED = "draft.onnx", "repaired.onnx"
NEWER_OPSETS = (13, 17)  # that an older graph is converted to, if a runtime fails on it
FAITHFUL_RUNTIME = "ort-noopt"  # ONNX's reference evaluator is wrong on some pooling, and this is not


class RepairRequest(Struct, frozen=True, kw_only=True):
    """The file to repair, and what the result must pass."""

    path: Path
    runtimes: tuple[str, ...]
    inputs: tuple[Path, ...] = ()  # .npz files
    given: UserTolerance = AUTOMATIC
    sidecar: str = f"{REPAIRED}.data"  # the name for external weights, if the original has any
    identity: str | None = None  # of the file's content. With it, the store may answer


class Repaired(Struct, frozen=True, kw_only=True):
    """A graph that was proven in every runtime asked for. Its files last as long as the session."""

    graph: GraphFile
    changes: tuple[GraphChange, ...]
    sizes: tuple[dict[str, int], ...]  # of the dynamic axes, in each input of the proof
    oracle: str  # what evaluated the original
    sources: tuple[Path, ...]  # the files that were read


def repair(jobs: RepairJobs, request: RepairRequest, note: Callable[[str], object] = len) -> Repaired:
    """Repair a file, and tell `note` of each step.

    This raises NoRepairError with the obstacles, or UsageError for a file that is unreadable or past a limit.
    """
    check_file(jobs.session, request.path, request.identity)
    return _Repair(jobs, request, note).prove()


class _Assembled(Struct, frozen=True):
    """A whole graph that was assembled from one choice of translations, and how it did."""

    replacements: list[Replacement]
    graph: GraphFile
    changes: tuple[GraphChange, ...]  # those that the assembly made
    failures: dict[str, Finding]  # by runtime


class _Repair:
    """The state of one repair. Making it runs the original."""

    def __init__(self, jobs: RepairJobs, request: RepairRequest, note: Callable[[str], object]) -> None:
        self._jobs, self._request, self._note = jobs, request, note
        self._path = request.path.absolute()
        self._original = self._read_original()
        note("running the original")
        self._file = File(str(self._original.path), request.identity)
        inputs = [File(str(file.absolute())) for file in request.inputs]
        self._surveyed = jobs.run(call(workers.fixes.repair.survey.survey, self._file, inputs))
        survey = self._surveyed.value
        if survey is None:
            raise NoRepairError(f"the original cannot be evaluated: {self._surveyed.detail}")
        if survey.unreadable:
            raise UsageError(f"{request.path}: {survey.unreadable}")
        if survey.obstacles:
            raise NoRepairError(*survey.obstacles)
        self._survey = survey
        self._batch = Batch.of(FileReference(self._measure, request.given), survey.examples, self._surveyed.folder)

    def prove(self) -> Repaired:
        survey, session, runtimes = self._survey, self._jobs.session, self._request.runtimes
        oracle = f"torch {self._jobs.environment.torch} and ONNX's reference evaluator"
        if is_standard(self._original.facts) and (
            faithful := as_answered_by(session, self._batch, self._original, FAITHFUL_RUNTIME)
        ):
            self._batch, oracle = faithful, "ONNX Runtime without optimizations"
        translators = [
            Translator(self._jobs, group, self._surveyed.folder, survey.opset, runtimes, bool(self._request.inputs))
            for group in survey.groups
        ]
        attempt = self._best_attempt(translators)
        changes = _merged(
            [*(replacement.change for replacement in attempt.replacements), *survey.changes, *attempt.changes]
        )
        sources = (self._path, *weight_files(self._path, self._original.facts, str(self._request.path)).values())
        return Repaired(graph=attempt.graph, changes=changes, sizes=tuple(survey.sizes), oracle=oracle, sources=sources)

    def _best_attempt(self, translators: Sequence[Translator]) -> _Assembled:
        """Return a whole graph that passes in every runtime, or raise NoRepairError.

        Each translation first runs alone, since later nodes may hide its error. That is done in one runtime only,
        because TVM is slow at it. If the whole graph then fails, the translations are chosen again: first among those
        that also pass alone in the failing runtimes, and then among the rules.
        """
        runtimes = self._request.runtimes
        first = min(runtimes, key=lambda name: name == "tvm")
        choices = self._choose(translators, [first])
        if obstacles := [choice.reason for choice in choices if isinstance(choice, NoReplacement)]:
            raise NoRepairError(*obstacles)
        attempt = self._attempt([choice for choice in choices if isinstance(choice, Replacement)])
        if attempt.failures:
            choices = self._choose(translators, list(dict.fromkeys([first, *attempt.failures])))
            # One that fails alone is kept. It may pass in place, where the runtime can tell its computed numbers.
            if (replacements := _updated(attempt.replacements, choices)) != attempt.replacements:
                attempt = self._attempt(replacements)
        if attempt.failures:
            # A runtime may fuse right nodes wrongly, or need a rule's spelling of a computed number.
            by_rule = _updated(attempt.replacements, self._choose(translators, [first], by_rule=True))
            if by_rule != attempt.replacements:
                attempt = min(attempt, self._attempt(by_rule), key=_failure_count)
        attempt = self._in_other_version(attempt)
        if not attempt.failures:
            return attempt
        lines = [
            f"the result is {found.status} in {name}: {wording.detail(found)}"
            for name, found in attempt.failures.items()
        ]
        pairs = zip(self._survey.groups, choices, strict=True)
        lines += [choice.reason for group, choice in pairs if isinstance(choice, NoReplacement) and not group.computed]
        if passed := ",".join(name for name in runtimes if name not in attempt.failures):
            lines.append(f"It passed in {passed}. If that is enough, add --runtime {passed}")
        raise NoRepairError(*lines)

    def _in_other_version(self, attempt: _Assembled) -> _Assembled:
        """Raise an old opset. Lower the IR version, and then the opset, while a runtime is older than the file."""
        opset, refusals = self._survey.opset, list(attempt.failures.values())
        is_too_new = any(found.kind is Kind.LACKS_VERSION for found in refusals)
        newer = [target for target in NEWER_OPSETS if target > opset and opset < NEWER_OPSETS[0]]
        for target in range(opset, NEWER_OPSETS[0] - 1, -1) if is_too_new else newer if refusals else ():
            with contextlib.suppress(NoRepairError):
                if not (converted := self._attempt(attempt.replacements, target)).failures:
                    return converted
                if is_too_new and all(found.kind is not Kind.LACKS_VERSION for found in converted.failures.values()):
                    return converted
        return attempt

    def _choose(
        self, translators: Sequence[Translator], runtimes: Sequence[str], by_rule: bool = False
    ) -> list[Replacement | NoReplacement]:
        found = []
        for translator in translators:
            self._note(f"translating {translator.group.title}")
            found.append(translator.choose(runtimes, by_rule))
        return found

    def _attempt(self, replacements: list[Replacement], opset: int | None = None) -> _Assembled:
        """Assemble the whole graph and run it in each runtime. Constants are folded only if a runtime needs that."""
        attempts = []
        for fold in (False, True):
            graph, changes = self._assemble(replacements, fold, opset)
            failures = {}
            for runtime in self._request.runtimes:
                self._note(f"proving it in {runtime}")
                finding = proof(self._jobs.session, graph, self._batch, runtime).finding
                if finding.status is not Status.PASS:
                    failures[runtime] = finding
            attempts.append(_Assembled(replacements, graph, changes, failures))
            if all(found.kind is Kind.LACKS_VERSION for found in failures.values()):
                break
        return min(reversed(attempts), key=_failure_count)

    def _assemble(
        self, replacements: Sequence[Replacement], fold: bool, opset: int | None
    ) -> tuple[GraphFile, tuple[GraphChange, ...]]:
        survey, sidecar = self._survey, self._request.sidecar
        draft = File(str(self._surveyed.folder / DRAFT), self._surveyed.files[DRAFT])
        pairs = zip(survey.groups, replacements, strict=True)
        translations = {group.name: replacement.graph.file for group, replacement in pairs}
        assemble = workers.fixes.repair.assembly.assemble
        done = self._jobs.run(call(assemble, draft, self._file, translations, survey.opset, sidecar, fold, opset))
        if done.value is None or done.value.graph is None:
            raise NoRepairError(done.value.obstacle if done.value else f"it cannot be rewritten: {done.detail}")
        sidecars = {name: digest for name, digest in done.files.items() if name != REPAIRED}
        return GraphFile(done.folder / REPAIRED, done.value.graph, sidecars), tuple(done.value.changes)

    def _read_original(self) -> GraphFile:
        read = read_graph(self._jobs.session, self._path, file_digest(self._path))
        if read.value is None:
            raise HarnessError(f"the harness could not read {self._request.path}: {read.detail}")
        return with_weights(self._jobs.session, self._path, read.value, str(self._request.path))

    def _measure(
        self, feeds: Sequence[Sequence[Feed]], noise: Noise, scratch: Path | None
    ) -> Outcome[Sequence[Spread]]:
        return self._jobs.run(
            call(workers.fixes.repair.noise.of_graph, self._file, by_name(self._original, feeds), noise)
        )


def _failure_count(attempt: _Assembled) -> int:
    return len(attempt.failures)


def _updated(replacements: Sequence[Replacement], choices: Sequence[Replacement | NoReplacement]) -> list[Replacement]:
    """Take each new choice that is a replacement, and keep the old replacement where there is none."""
    return [new if isinstance(new, Replacement) else old for old, new in zip(replacements, choices, strict=True)]


def _merged(changes: Sequence[GraphChange]) -> tuple[GraphChange, ...]:
    counts: collections.Counter[tuple[str, str]] = collections.Counter()
    for change in changes:
        counts[change.what, change.into] += change.count
    return tuple(GraphChange(what, into, count) for (what, into), count in counts.items())
