"""A trial of a graph that the harness did not export."""

import collections

from msgspec.structs import replace

from harness.engine.trial import Trial
from harness.errors import UsageError
from harness.facts.flow import Flow, OutputFeed
from harness.facts.probes import Axis
from harness.graphs.file import GraphFile, RangeWatch, Wiring, reader_role, surgery_role, written_graph
from harness.graphs.opening import open_file
from harness.graphs.pairing import Paired, few, paired
from harness.inputs.probes.prober import Prober
from harness.judge.finding import Finding, Kind
from harness.judge.tolerance import USUAL, Rule
from harness.models.catalogue import GivenGraph
from harness.references.eager import EagerOracle, UnjudgedError, needed
from harness.results.records import GIVEN_FILE, Cell, Loss
from harness.results.vocabulary import Mode, Stage
from harness.runner.calls import call, workers
from harness.sources.export_call import GRAPH, ExportOptions
from harness.sources.exporter import Exported


class GivenTrial(Trial):
    @property
    def given(self) -> GivenGraph:
        assert self.case.given is not None
        return self.case.given

    def cell(self, options: ExportOptions, runtime: str, *, in_full: bool = True) -> Cell:
        cell = replace(super().cell(options, runtime, in_full=in_full), onnx=self.given.shown)
        if self.exported(options).graph is None:
            return cell
        rule, held = self.oracle.rule, []
        for precision in ("float16", "bfloat16"):
            names = [
                name for at, name in enumerate(self.oracle.layout.output_names) if rule.of(at).precision == precision
            ]
            held += (
                [f"the file computes in {precision} for {few(names)}, and is held to that dtype's rule"]
                if names
                else []
            )
        return replace(cell, binding=(*self._paired().lines, *held), losses=self._losses(options, runtime))

    @property
    def oracle(self) -> EagerOracle:
        usual = super().oracle

        def ruled() -> EagerOracle:
            rule = self._rule(usual)
            return usual if rule == USUAL else EagerOracle(self, usual.eager, usual.folder, rule)

        return self.once("oracle of the file", ruled)

    def exported(self, options: ExportOptions) -> Exported:
        return self.once(options, self._opened)

    def prober(self, graph: GraphFile) -> Prober:
        """Probe the axes that the file declares dynamic. Those to which it gives one name keep one size."""
        assert graph.wiring is not None
        axes, by_name, examples = [], collections.defaultdict(list), self.oracle.eager.examples
        for wanted, at in zip(graph.facts.inputs, graph.wiring.inputs, strict=True):
            for number in range(len(examples[0].inputs[at].shape)) if isinstance(at, int) else ():
                if isinstance(at, int) and (wanted.shape is None or wanted.shape[number] is None):
                    axes.append(Axis(at, number))
                    sizes = tuple(example.inputs[at].shape[number] for example in examples)
                    by_name[wanted.axis_names[number] if wanted.axis_names else "", sizes].append(axes[-1])
        tied = [tuple(group) for (name, _), group in by_name.items() if name and len(group) > 1]
        # An input that the file lacks may have any size, and may have to keep step with one that the file has.
        sizes_of_dynamic = {(axis.axis, examples[0].inputs[axis.input].shape[axis.axis]) for axis in axes}
        for at, tensor in enumerate(examples[0].inputs):
            pairs = enumerate(tensor.shape) if at not in graph.wiring.inputs else ()
            axes += [Axis(at, pair[0]) for pair in pairs if pair in sizes_of_dynamic]
        return self.once("prober", lambda: Prober(self, self.oracle, tuple(dict.fromkeys(axes)), tied))

    def mode(self, options: ExportOptions) -> Mode | None:
        """The audit of a mode takes a second export, with other arguments."""
        return None

    @property
    def _file(self) -> GraphFile:
        assert self.given.path is not None
        return open_file(self.session, self.given.path, self.given.shown)

    def _paired(self) -> Paired:
        given, file = self.given, self._file
        eager, waived, declared = super().oracle.eager, self.session.settings.waived, dict(given.declared)
        if original := given.made_from:  # whose outputs are the model's, whatever the script calls them
            own = {wanted.name: declared[wanted.name] for wanted in original.facts.inputs if wanted.name in declared}
            names = paired(original.facts, self._flow(original), eager, own, (), as_exported=True).wiring.names
            declared.update((theirs, ours) for ours, theirs in names.items())
        ends = {*(wanted.name for wanted in file.facts.inputs), *file.facts.outputs}
        told = {name: own for name, own in declared.items() if name in ends and own not in given.bindings.values()}
        told.update(given.bindings)
        as_exported = given.options.exporter != GIVEN_FILE
        return paired(file.facts, self._flow(file), eager, told, waived, as_exported=as_exported)

    def _flow(self, file: GraphFile) -> Flow:
        return needed(self.session.job(reader_role(self.session), call(workers.onnx.flow.follow, file.file)))

    def _wiring(self) -> Wiring:
        wiring = self._paired().wiring
        if not (wiring.switch and self.given.other_branch_judged):
            return wiring
        elsewhere = {*wiring.switch.if_true.placeholders, *wiring.switch.if_false.placeholders}
        unpaired = [name for name in wiring.unpaired if name not in elsewhere]
        return replace(wiring, unpaired=unpaired, other_branch_judged=True)

    def _opened(self) -> Exported:
        given = self.given
        made = Exported(call=given.call, notes=given.notes, failure=given.failure)
        if given.path is None:
            return replace(made, finding=given.finding)
        file = self._file
        if unusable := self._without_eager():
            return unusable
        if given.finding:
            return replace(made, finding=given.finding)
        try:
            file = replace(file, wiring=self._wiring())
            return replace(made, graph=replace(file, ranges=self._ranges(file)))
        except UsageError as error:
            return Exported(finding=Finding(Kind.OUR_FAILURE, Stage.LOAD, f"{given.shown}: {error}"))
        except UnjudgedError as error:
            return Exported(finding=error.finding)

    def _rule(self, usual: EagerOracle) -> Rule:
        """Hold each output to the precision that feeds it. A file may only be less exact where the model is not."""
        if self.given.path is None or self.given.options.exporter != GIVEN_FILE:
            return USUAL
        example, min_snr, wiring = usual.eager.examples[0], self.session.settings.min_snr, self._paired().wiring
        by_name = dict(zip(self._file.facts.outputs, self._flow(self._file).outputs, strict=True))
        feeds = [by_name.get(name) or by_name[name.rpartition(".")[0]] for name in wiring.output_names]
        is_lossy = any(feed.is_quantised for feed in feeds) and (
            min_snr is not None or not (self.tolerance or next(iter(usual.answers[0].leeways(None))).step)
        )

        def rule_of(feed: OutputFeed, dtype: str) -> Rule:
            if feed.is_quantised and is_lossy:
                return Rule(feed.precision, is_quantised=True, min_snr=min_snr)
            is_narrower = feed.precision not in (dtype, *(given.dtype for given in example.inputs))
            return Rule(feed.precision) if is_narrower else USUAL

        rules = tuple(
            USUAL if place is None else rule_of(feeds[place], output.dtype)
            for place, output in zip(wiring.outputs or range(len(feeds)), example.outputs, strict=False)
        )
        if len(set(rules)) == 1:
            return rules[0]
        precision = max(
            (rule.precision for rule in rules if rule.precision), default=None
        )  # float16 has the least range
        return Rule(precision, any(rule.is_quantised for rule in rules), min_snr, rules)

    def _ranges(self, file: GraphFile) -> RangeWatch | None:
        if self.oracle.rule.precision != "float16":
            return None
        watched = self.session.job(surgery_role(self.session), call(workers.onnx.ranges.watch, file.file), self.scratch)
        graph = written_graph(self.session, watched, GRAPH)
        if watched.value is None or graph is None:
            raise UnjudgedError(watched)
        return RangeWatch(replace(graph, wiring=file.wiring), watched.value)

    def _losses(self, options: ExportOptions, runtime: str) -> tuple[Loss, ...]:
        verified = self.verified(options, runtime)
        findings = [finding for result in verified.results for finding in result.by_output]
        findings += (
            [finding for one in verified.probes.tried for finding in one.result.by_output] if verified.probes else []
        )
        losses = sorted((finding.loss for finding in findings if finding.loss), key=lambda loss: -loss.snr)
        return tuple({loss.output: loss for loss in losses}.values())[::-1]
