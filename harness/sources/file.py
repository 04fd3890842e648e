"""A source of one graph that the harness did not export: a file that exists already, or one from a user's script."""

import collections
from collections.abc import Mapping
from pathlib import Path

from msgspec.structs import replace

from harness.errors import UsageError
from harness.facts.flow import Flow, OutputFeed
from harness.facts.probes import Axis
from harness.flags import Named
from harness.graphs.file import GraphFile, reader_role
from harness.graphs.opening import open_file
from harness.graphs.pairing import Paired, few, paired
from harness.inputs.data.real import RealInputs
from harness.inputs.probes.prober import Prober
from harness.judge.finding import Finding, Kind
from harness.judge.rule import USUAL, Rule
from harness.models.catalogue import GivenGraph
from harness.models.export_options import ExportOptions
from harness.models.jobs import ModelJobs
from harness.references.eager import EagerReference
from harness.references.reference import UnjudgedError, needed
from harness.results.records import GIVEN_FILE, Cell
from harness.results.vocabulary import Stage
from harness.runner.calls import call, workers
from harness.sources.source import Exported, Source


class FileSource(Source):
    def __init__(self, model: ModelJobs, given: GivenGraph) -> None:
        self.model, self._given = model, given
        self._was_changed = given.options.exporter == GIVEN_FILE  # since its export

    def exported(self, options: ExportOptions) -> Exported:
        return self.model.once("opened", self._opened)

    def reference(self) -> EagerReference:
        usual = super().reference()
        return self.model.once("for the file", lambda: usual.held_to(self._rule(usual)))

    def prober(self, reference: EagerReference, graph: GraphFile) -> Prober:
        return self.model.once(
            ("prober", reference.rule), lambda: _prober(reference, self.real_inputs(reference), graph)
        )

    def own_inputs(self, named: Named) -> Named:
        """A script may export several files. Each takes the folder that has its name, if there is one."""
        folder = named.path / Path(self._given.shown).stem
        return Named(folder) if folder.is_dir() else named

    def names_in_file(self) -> Mapping[str, str]:
        graph = self.exported(self._given.options).graph
        if graph is None or graph.wiring is None:
            return {}
        pairs, inputs = zip(graph.facts.inputs, graph.wiring.inputs, strict=True), self.reference().inputs
        return {**graph.wiring.names, **{inputs[at].name: wanted.name for wanted, at in pairs if isinstance(at, int)}}

    def described(self, cell: Cell, options: ExportOptions) -> Cell:
        cell = replace(cell, onnx=self._given.shown)
        if self.exported(options).graph is None:
            return cell
        reference, lines = self.reference(), list(self._paired().lines)
        for precision in ("float16", "bfloat16"):
            outputs = enumerate(reference.layout.output_names)
            if names := [name for at, name in outputs if reference.rule.of(at).precision == precision]:
                lines.append(f"the file computes in {precision} for {few(names)}, and is held to that dtype's rule")
        return replace(cell, binding=tuple(lines))

    @property
    def _file(self) -> GraphFile:
        assert self._given.path is not None
        return open_file(self.model.session, self._given.path, self._given.shown)

    def _flow(self, file: GraphFile) -> Flow:
        session = self.model.session
        return needed(session.job(reader_role(session), call(workers.onnx.flow.follow, file.file)))

    def _paired(self) -> Paired:
        given, file = self._given, self._file
        eager, waived = super().reference().eager, self.model.session.settings.waived
        declared = dict(given.declared)
        if original := given.made_from:  # whose outputs are the model's, whatever the script calls them
            own = {wanted.name: declared[wanted.name] for wanted in original.facts.inputs if wanted.name in declared}
            names = paired(original.facts, self._flow(original), eager, own, (), as_exported=True).wiring.names
            declared.update((theirs, ours) for ours, theirs in names.items())
        ends = {*(wanted.name for wanted in file.facts.inputs), *file.facts.outputs}
        told = {name: own for name, own in declared.items() if name in ends and own not in given.bindings.values()}
        told.update(given.bindings)
        return paired(file.facts, self._flow(file), eager, told, waived, as_exported=not self._was_changed)

    def _opened(self) -> Exported:
        given = self._given
        made = Exported(call=given.call, notes=given.notes, failure=given.failure, finding=given.finding)
        if given.path is None:
            return made
        file = self._file
        if unusable := self.without_eager():
            return unusable
        if given.finding:
            return made
        try:
            wiring = self._paired().wiring
            self.reference()
        except UsageError as error:
            return Exported(finding=Finding(Kind.OUR_FAILURE, Stage.LOAD, f"{given.shown}: {error}"))
        except UnjudgedError as error:
            return Exported(finding=error.finding)
        if wiring.switch and given.other_branch_judged:
            elsewhere = {*wiring.switch.if_true.placeholders, *wiring.switch.if_false.placeholders}
            unpaired = [name for name in wiring.unpaired if name not in elsewhere]
            wiring = replace(wiring, unpaired=unpaired, other_branch_judged=True)
        return replace(made, graph=replace(file, wiring=wiring))

    def _rule(self, usual: EagerReference) -> Rule:
        """Hold each output to the precision that feeds it. A file may only be less exact where the model is not."""
        if not self._was_changed:
            return USUAL
        example, wiring = usual.eager.examples[0], self._paired().wiring
        has_metric = bool(self.model.session.settings.minimums or self.model.session.settings.metric)
        by_name = dict(zip(self._file.facts.outputs, self._flow(self._file).outputs, strict=True))
        feeds = [by_name.get(name) or by_name[name.rpartition(".")[0]] for name in wiring.output_names]
        is_lossy = any(feed.is_quantised for feed in feeds) and (has_metric or not _rounds_in_steps(usual))

        def rule_of(feed: OutputFeed, dtype: str) -> Rule:
            if feed.is_quantised and is_lossy:
                return Rule(precision=feed.precision, is_quantised=True)
            is_narrower = feed.precision not in (dtype, *(given.dtype for given in example.inputs))
            return Rule(precision=feed.precision) if is_narrower else USUAL

        pairs = zip(wiring.outputs or range(len(feeds)), example.outputs, strict=False)
        return Rule.for_each([USUAL if at is None else rule_of(feeds[at], output.dtype) for at, output in pairs])


def _rounds_in_steps(reference: EagerReference) -> bool:
    """Say whether the model is quantised itself, or the user's own tolerance takes the place of any rule."""
    return bool(reference.tolerance or next(iter(reference.examples.answers[0].movements(None))).step)


def _prober(reference: EagerReference, real_inputs: RealInputs | None, graph: GraphFile) -> Prober:
    """Probe the axes that the file declares dynamic. Those to which it gives one name keep one size."""
    assert graph.wiring is not None
    axes, by_name, examples = [], collections.defaultdict(list), reference.eager.examples
    for wanted, at in zip(graph.facts.inputs, graph.wiring.inputs, strict=not graph.noise_starts):
        if not isinstance(at, int):
            continue
        for number in range(len(examples[0].inputs[at].shape)):
            if wanted.shape is None or wanted.shape[number] is None:
                axes.append(Axis(at, number))
                sizes = tuple(example.inputs[at].shape[number] for example in examples)
                by_name[wanted.axis_names[number] if wanted.axis_names else "", sizes].append(axes[-1])
    tied = [tuple(group) for (name, _), group in by_name.items() if name and len(group) > 1]
    # An input that the file lacks may have any size, and may have to keep step with one that the file has.
    dynamic = {(axis.axis, examples[0].inputs[axis.input].shape[axis.axis]) for axis in axes}
    for at, tensor in enumerate(examples[0].inputs):
        if at not in graph.wiring.inputs:
            axes += [Axis(at, number) for number, size in enumerate(tensor.shape) if (number, size) in dynamic]
    return Prober(reference, real_inputs, tuple(dict.fromkeys(axes)), tied)
