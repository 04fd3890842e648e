"""One case in one torch release: the jobs that its cells need, each done once."""

import shutil
import tempfile
from pathlib import Path
from typing import Any, TypeVar

from msgspec import Struct
from packaging.version import Version

from harness.engine import feeding
from harness.engine.catalogue import Case
from harness.engine.export_call import GRAPH, Setting, export_call, small_axis_warnings, unavailable
from harness.engine.graph import GraphFile, check_graph, read_graph, run_graph
from harness.engine.once import Once
from harness.engine.releases import Release
from harness.engine.session import Session
from harness.engine.worker import Call
from harness.environments.environment import Environment
from harness.environments.matrix import matrix
from harness.errors import HarnessError
from harness.facts import Eager, Export, Noise, Outcome, Run, Runs, Tensor
from harness.judge import mode, status
from harness.judge.arrays import Array, arrays
from harness.judge.compare import compare
from harness.judge.finding import Finding, worst
from harness.judge.tolerance import Given
from harness.results.records import Cell
from harness.results.vocabulary import ExportType, Mode, Stage, Status

T = TypeVar("T")


class Exported(Struct, frozen=True, kw_only=True):
    """What came of one setting: a graph, or else the finding that all its cells share."""

    graph: GraphFile | None = None
    finding: Finding | None = None
    mode: Mode | None = None
    call: str = ""
    warnings: tuple[str, ...] = ()
    cached: bool = False


class UnjudgedError(Exception):
    """A job that only serves the judgement gave no answer."""

    def __init__(self, outcome: Outcome[Any]) -> None:
        self.finding = status.of_ours(outcome, Stage.COMPARE)


class Trial:
    """Safe to use from several threads. Its graphs and tensors last until `close`."""

    def __init__(self, session: Session, release: Release, case: Case) -> None:
        self.session, self.release, self.case = session, release, case
        asked = Given(session.settings.rtol, session.settings.atol)
        self.given = asked or Given(case.listed.rtol, case.listed.atol)
        self.scratch = Path(tempfile.mkdtemp(dir=session.store.scratch))
        self._once = Once()

    def close(self) -> None:
        shutil.rmtree(self.scratch, ignore_errors=True)
        self._once = Once()

    def cell(self, setting: Setting, runtime: str) -> Cell:
        exported = self.exported(setting)
        graph, finding, cached = exported.graph, exported.finding, exported.cached
        if graph is not None:
            finding, stored = (
                self._judge_hosted(setting, exported, runtime) if self.release.host else self.judge(graph, runtime)
            )
            cached &= stored
        assert finding is not None
        used = [self.release.environment, graph and self.session.constant(matrix().runtime_named(runtime).environment)]
        opset = graph.facts.opset if graph else None
        swapped = f"the graph has opset {opset}, not {setting.opset}" if setting.opset not in (None, opset) else ""
        return Cell(
            file=self.case.source.file,
            case=self.case.name,
            torch=self.release.version,
            variant=self.release.variant_for(setting.exporter),
            exporter=setting.exporter,
            export_type=setting.export_type,
            runtime=runtime,
            opset_requested=setting.opset,
            opset=opset,
            status=finding.status,
            stage=finding.stage,
            detail=finding.detail or swapped,
            mode=exported.mode,
            aten_ops=graph.facts.aten_ops if graph else (),
            cached=cached and finding.status is not Status.HARNESS_ERROR,
            cause=finding.cause,
            environments=tuple(dict.fromkeys(each.id for each in used if isinstance(each, Environment))),
            operators=graph.facts.operators if graph else {},
            call=exported.call,
            warnings=exported.warnings,
            difference=finding.difference,
            placement=finding.placement,
            shortcut=bool(exported.call) and self.release.takes_shortcut(setting.exporter),
        )

    def job(self, exporter: str, handler: str, shape: type[T], key: object = None, **arguments: object) -> Outcome[T]:
        """A job on this case in its torch environment. `key` stands in for arguments that hold paths."""
        gradients = bool(self.release.host and self.release.host.gradients)
        call = Call(handler, {"case": {**self.case.for_worker, "gradients": gradients}, **arguments})
        full_key = self.case.source.key(self.case.for_worker, arguments if key is None else key)
        return self.session.job(self.release.role(exporter), call, shape, key=full_key, scratch=self.scratch)

    def eager(self) -> Outcome[Eager]:
        return self._once("eager", lambda: self.job("torchscript", "eager:observe", Eager))

    def exported(self, setting: Setting) -> Exported:
        return self._once(setting, lambda: self._export(setting))

    def judge(self, graph: GraphFile, runtime: str) -> tuple[Finding, bool]:
        """Run any graph that stands for this case against eager. Also says whether the run was stored."""
        try:
            feeds, misfits = self.feeds(graph)
        except HarnessError as error:
            return Finding(Status.HARNESS_ERROR, Stage.RUN, str(error), "inputs not matched"), False
        return self._judge_runs(graph, runtime, run_graph(self.session, graph, runtime, feeds), misfits)

    def feeds(self, graph: GraphFile) -> tuple[list[dict[str, feeding.Feed] | None], list[Finding]]:
        """Each example's feeds, or None and a finding where it does not fit the graph."""
        outcome = self.eager()
        assert outcome.value is not None
        assert outcome.value.layout is not None
        inputs = outcome.value.layout.inputs
        pairs = list(zip(graph.facts.inputs, feeding.positions(graph.facts, inputs), strict=True))
        examples: list[dict[str, feeding.Feed] | None] = []
        misfits = []
        for number, example in enumerate(outcome.value.examples, 1):
            feeds = {
                wanted.name: feeding.feed(wanted, inputs[at], example.inputs[at], outcome.folder, self.scratch)
                for wanted, at in pairs
            }
            found = [each for wanted, _ in pairs if (each := feeding.misfit(wanted, feeds[wanted.name], number))]
            examples.append(None if found else feeds)
            misfits += found
        return examples, misfits

    def _export(self, setting: Setting) -> Exported:
        if lacking := self._not_applicable(setting):
            return Exported(finding=Finding(Status.NOT_APPLICABLE, Stage.ENVIRONMENT, lacking), cached=False)
        observed = self.eager()
        eager = observed.value
        if eager is None:
            return Exported(finding=status.of_unfinished(observed, Stage.EAGER), cached=observed.cached)
        if eager.failure:
            return Exported(finding=status.of_eager_failure(eager, eager.failure))
        assert eager.layout is not None
        host, abilities = self.release.host, self.release.abilities
        call = host.call_of(setting.exporter) if host else export_call(setting, abilities, eager.layout, eager.examples)
        done = self.job(setting.exporter, f"{host.module if host else 'exporting'}:export", Export, call=call)
        notes = small_axis_warnings(eager.layout, eager.examples) if "dynamo" in setting.exporter else []
        warnings = (*eager.notes, *notes, *(done.value.warnings if done.value else ()))

        def result(**fields: Any) -> Exported:
            return Exported(call=call, warnings=warnings, cached=observed.cached and done.cached, **fields)

        if done.value is None:
            return result(finding=status.of_unfinished(done, Stage.EXPORT))
        if failure := done.value.failure:
            return result(finding=status.of_export_failure(failure), mode=mode.of_failure(setting.export_type, failure))
        if GRAPH not in done.files:
            return result(finding=Finding(Status.EXPORT_ERROR, Stage.EXPORT, "the exporter wrote no file", "no file"))
        read = read_graph(self.session, done.folder / GRAPH, done.files[GRAPH])
        if read.value is None:
            return result(finding=status.of_ours(read, Stage.EXPORT))
        sidecars = {name: digest for name, digest in done.files.items() if name != GRAPH}
        audit = mode.of_graph(
            setting.exporter, setting.export_type, read.value, lambda: self._plain_is_standard(setting)
        )
        # A host takes no export type, so it makes no promise to audit.
        return result(graph=GraphFile(done.folder / GRAPH, read.value, sidecars), mode=None if host else audit)

    def _not_applicable(self, setting: Setting) -> str | None:
        since, version = self.case.listed.since, self.release.version
        if since and Version(Version(version).base_version) < Version(since):
            return f"the case needs torch {since} or later"
        lacking = unavailable(setting, self.release.abilities)
        return lacking and f"torch {version} has {lacking}"

    def _plain_is_standard(self, setting: Setting) -> bool | None:
        plain = self.exported(Setting(setting.exporter, ExportType.ONNX, setting.opset))
        if plain.graph:
            return mode.is_standard(plain.graph.facts)
        return False if plain.finding and plain.finding.status in (Status.EXPORT_ERROR, Status.CRASH) else None

    def _judge_hosted(self, setting: Setting, exported: Exported, runtime: str) -> tuple[Finding, bool]:
        """A host runs the model it wrapped, and takes no file."""
        assert exported.graph is not None
        handler, (inputs, feeds) = f"{matrix().runtime_named(runtime).module}:run", self.saved_inputs()
        ran = self.job(setting.exporter, handler, Runs, key=(exported.call, inputs), call=exported.call, inputs=feeds)
        return self._judge_runs(exported.graph, runtime, ran, [])

    def _judge_runs(
        self, graph: GraphFile, runtime: str, ran: Outcome[Runs], misfits: list[Finding]
    ) -> tuple[Finding, bool]:
        if ran.value is None:
            return status.of_unfinished(ran, Stage.LOAD), ran.cached
        try:
            findings = [
                self._judge_run(graph, runtime, at, run, ran.folder) for at, run in enumerate(ran.value.runs) if run
            ]
        except UnjudgedError as error:
            return error.finding, False
        return status.with_placement(worst([*misfits, *findings]), ran.value.placement), ran.cached

    def _judge_run(self, graph: GraphFile, runtime: str, index: int, run: Run, folder: Path) -> Finding:
        if run.failure:
            checked = check_graph(self.session, graph) if status.needs_checker(run) else None
            if checked and checked.value is None:
                raise UnjudgedError(checked)
            title = matrix().runtime_named(runtime).title
            return status.of_run_failure(title, run, index + 1, graph.facts, checked.value if checked else None)
        eager = self.eager()
        assert eager.value is not None
        example = eager.value.examples[index]
        return compare(
            arrays(example.outputs, eager.folder),
            arrays(run.outputs, folder),
            example=index + 1,
            labels=example.labels,
            given=self.given,
            repeat=None if example.repeat is None else arrays(example.repeat, eager.folder),
            witnesses=lambda: self.witnesses(index),
        )

    def saved_inputs(self) -> tuple[list[tuple[Tensor, ...]], list[list[feeding.Feed]]]:
        """Each example's inputs as eager saved them: what they are, and where."""
        eager = self.eager()
        assert eager.value is not None
        inputs = [example.inputs for example in eager.value.examples]
        return inputs, [[feeding.Feed.of(each, eager.folder / each.digest) for each in tensors] for tensors in inputs]

    def witnesses(self, index: int) -> list[list[Array]]:
        """One example's outputs from eager runs that differ by rounding alone. It may raise UnjudgedError."""

        def measure() -> Outcome[Noise]:
            inputs, feeds = self.saved_inputs()
            return self.job("torchscript", "eager:noise", Noise, key=inputs, examples=feeds)

        noise = self._once("noise", measure)
        if noise.value is None:
            raise UnjudgedError(noise)
        return [arrays(outputs, noise.folder) for outputs in noise.value.witnesses[index]]
