"""One failing cell, from the witnesses to the places and the smallest model that fails."""

import functools
import re
from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

from msgspec import Struct
from msgspec.structs import replace

from harness.diagnose.blame import REFERENCE, STRICT, Attribution, CrossCheck, decide, revise
from harness.diagnose.calls import CallSearch, trial_of
from harness.diagnose.cross_check import cross_check, evidence
from harness.diagnose.errors import needed
from harness.diagnose.nodes import NodeSearch
from harness.diagnose.optimizer import faulty_passes
from harness.diagnose.parting import first_parting, noisiest
from harness.diagnose.program import FUNCTION
from harness.diagnose.reduction import Piece, Reduction, fails_alike
from harness.diagnose.repro.export_script import export_script
from harness.diagnose.repro.graph_script import graph_script
from harness.diagnose.repro.literals import TooLargeError
from harness.diagnose.repro.script import Script
from harness.diagnose.repro.user_source import has_whole_script, user_source
from harness.engine.trial import Trial
from harness.errors import HarnessError
from harness.facts.explain import Site
from harness.facts.exports import ExporterWarning
from harness.judge import wording
from harness.judge.finding import WRONG_OUTPUTS, Finding, Kind
from harness.models.export_options import ExportOptions
from harness.references.reference import UnjudgedError
from harness.results.explanation import Place
from harness.results.probes import FailedProbe
from harness.results.vocabulary import Party, Stage
from harness.results.wording import listed
from harness.runner.calls import call, workers

T = TypeVar("T")
CROPS = (4, 16, None)  # the longest axis to try a repro with, before its real size
MOST_RETRIED = 3


class Located(Struct):
    """The places of one fault, and scripts to try for it, the smallest first."""

    places: list[Place]
    scripts: Callable[[], Iterator[Script]]
    notes: list[str]
    sources: tuple[str, ...] = ()  # of models that each hold one of the places


def attempted(work: Callable[[], T], notes: list[str]) -> T | None:
    """A failure of our own costs one part of the explanation, and says so."""
    try:
        return work()
    except (HarnessError, UnjudgedError) as error:
        notes.append(str(error))
        return None


class Diagnosis:
    """Into the cells of one graph, or of one failed export."""

    def __init__(self, trial: Trial, options: ExportOptions, probe: FailedProbe | None = None) -> None:
        """`probe` describes the trial's last example, where that is a failing probe."""
        self._trial, self._options, self._probe = trial, options, probe
        self._sites = functools.cache(self._trace_nodes)
        self._on_parts = functools.cache(self._check_parts)
        self._in_calls = functools.cache(self._search_calls)

    def judge(self, runtime: str) -> tuple[Attribution, tuple[str, ...], Located | None]:
        judgement, graph = self._trial.verified(self._options, runtime), self._trial.exported(self._options).graph
        own = judgement.finding
        if own.loss and graph and judgement.shares_noise:
            return Attribution(Party.UNKNOWN, "it is quantised or held to a metric, so it may differ"), (), None
        if own.loss and graph:
            reason = (
                "it is quantised or held to a metric, so it may differ. These nodes add the most noise, the worst first"
            )
            places = noisiest(self._trial, graph, own.example, own.loss)
            return Attribution(Party.UNKNOWN, reason), (), Located(places, _none, [])
        case = cross_check(self._trial, self._options, runtime)
        finding, verdict, said = case.finding, decide(case), evidence(case)
        if verdict.party is Party.MODEL:
            return verdict, said, Located(self._in_model(case), _none, [])
        if verdict.party is Party.OPTIMIZER and (passes := faulty_passes(self._trial, self._options)):
            reason = f"the same runtime gives eager's answer once its optimizer goes without {listed(passes)}"
            verdict = replace(verdict, reason=reason, passes=passes)
        if case.shares_noise and verdict.party is Party.EXPORTER and not (self._trial.source.exports or self._probe):
            reason = "the file itself is wrong, whether by its graph or by weights from another checkpoint"
            verdict = replace(verdict, party=Party.UNKNOWN, reason=reason)
        if not verdict.searchable:
            return verdict, said, None
        if verdict.party in (Party.RUNTIME, Party.OPTIMIZER):
            return verdict, said, self._in_graph(case, verdict.party)
        if not self._trial.source.exports:
            verdict, located = self._in_file(finding, verdict)
            return verdict, said, located
        if finding.stage is Stage.EXPORT:
            return verdict, said, self._in_calls(STRICT, finding)
        # Where plain ONNX Runtime shows the same fault, one search serves the cells of all runtimes.
        strict, exporters = case.findings.get(STRICT), verdict.party is Party.EXPORTER
        shared = STRICT in case.alike and (exporters or case.own_witness in case.alike)
        if strict and strict.status.failed and (shared or (exporters and not case.alike)):
            runtime, finding = STRICT, strict
        # A witness that could not run the whole model, or was too slow to be asked, may run the parts that fail.
        if not exporters or (case.alike and REFERENCE not in case.findings):
            verdicts, lines = self._on_parts(runtime, finding)
            revised = revise(verdict, verdicts)
            verdict, said = revised, (*said, *lines) if exporters or revised != verdict else said
        return verdict, said, self._in_calls(runtime, finding)

    def _in_model(self, case: CrossCheck) -> list[Place]:
        if case.asked_for:
            return [replace(_place(list(case.left), case.asked_for, "the node is asked for here"), node=case.left[0])]
        trial, places = self._trial, []
        for attribute in case.finding.attributes[:MOST_RETRIED]:
            site = trial.job(call(workers.fixes.places.of_state, trial.function, trial.examples.feeds, attribute)).value
            places += [_place([], site, f"{attribute} changes here")] if site and site.source else []
        return places

    def _in_file(self, finding: Finding, verdict: Attribution) -> tuple[Attribution, Located]:
        """There is no export to repeat on parts of the model, so the file's inner values are held against eager's."""
        graph, notes = self._trial.exported(self._options).graph, list[str]()
        places = self._frozen_place()
        if graph and not places and finding.kind in WRONG_OUTPUTS:
            found = attempted(lambda: first_parting(self._trial, graph, finding.example, verdict), notes)
            verdict, places = found or (verdict, [])
        return verdict, Located(places, _none, notes)

    def _frozen_place(self) -> list[Place]:
        said = "Python decides otherwise here on the probe, and the graph holds the first example's path"
        probe = self._probe
        return [_place([], Site(probe.source, probe.code), said)] if probe and probe.source else []

    def _check_parts(self, runtime: str, target: Finding) -> tuple[list[Attribution], list[str]]:
        verdicts, said = [], []
        for source in self._in_calls(runtime, target).sources:
            with trial_of(self._trial, source) as trial:
                if fails_alike(target, trial.verified(self._options, runtime).finding):
                    case = cross_check(trial, self._options, runtime)
                    verdicts.append(decide(case))
                    said += [f"on a failing part alone, {line}" for line in evidence(case)]
        return verdicts, list(dict.fromkeys(said))

    def _in_graph(self, case: CrossCheck, party: Party) -> Located:
        graph, notes = self._trial.exported(self._options).graph, list[str]()
        assert graph is not None
        search = attempted(lambda: NodeSearch(self._trial, graph, case), notes)
        reduction = attempted(search.search, notes) if search else None
        if search is None or reduction is None or not reduction.found:
            located = self._in_calls(case.runtime, case.finding)
            return replace(located, notes=notes + located.notes)
        sites, places = attempted(self._sites, notes) or {}, []
        for piece, finding in sorted(reduction.found.items()):
            nodes = [search.nodes[at] for at in piece]
            # A fusion starts at its first node. Any other node fails on what those before it hand over.
            suspects = nodes if party is Party.OPTIMIZER else nodes[::-1]
            known = [site for node in suspects for name in node.outputs if (site := sites.get(name)) and site.source]
            # These were held against a witness, on inputs that are none of the examples.
            is_wrong = finding.kind in WRONG_OUTPUTS
            detail = wording.differing(finding, "the right answer is") if is_wrong else wording.detail(finding)
            place = _place([node.op_type for node in nodes], next(iter(known), Site()), detail)
            places.append(replace(place, node=suspects[0].op_type, node_name=suspects[0].name))
        if not places[0].source:  # an exporter's own rewrite makes nodes that carry no note of their origin
            calls = self._in_calls(case.runtime, case.finding).places
            for at, place in enumerate(calls if len(calls) == len(places) else calls[:1]):
                places[at] = _moved(places[at], place)

        def scripts() -> Iterator[Script]:
            for longest in CROPS:
                found = search.repro(min(reduction.found), longest)
                if found and (script := _small(graph_script, found, case.runtime)):
                    yield script
            yield from self._in_calls(case.runtime, case.finding).scripts()

        return Located(places, scripts, notes + _shortfall(reduction))

    def _trace_nodes(self) -> dict[str, Site]:
        if not self._trial.source.exports:
            return {}
        exporter, source = self._options.exporter, self._trial.exported(self._options).call
        tracing = call(workers.diagnose.sites.of_nodes, self._trial.function, exporter != "torchscript", source)
        outcome = self._trial.job(tracing, exporter)
        return needed(outcome, "trace nodes to their source")

    def _search_calls(self, runtime: str, target: Finding) -> Located:
        notes = list[str]()

        def search(modules: bool) -> tuple[CallSearch, Reduction]:
            made = CallSearch(self._trial, self._options, runtime, target, modules=modules)
            return made, made.search()

        def whole() -> Iterator[Script]:
            case = self._trial.case
            if has_whole_script(case):
                source = user_source(case)
                yield export_script(self._trial, self._options, runtime, target, source, case.listed.function)

        if not self._trial.source.exports:
            return Located([], _none, notes)
        if places := self._frozen_place():
            return Located(places, whole, notes)
        by_call = attempted(lambda: search(False), notes)
        if by_call and by_call[1].found:
            return self._located(*by_call, runtime, target, whole)
        if by_call and target.example and (frozen := by_call[0].program.frozen()):
            taken = "Python takes a value here that differs between the examples"
            steps = [by_call[0].program.steps[at] for at in frozen]
            return Located([_place([step.title], step.site, taken) for step in steps], whole, notes)
        may_be_frozen = target.example or target.kind is Kind.INPUT_DROPPED
        if may_be_frozen and (warned := warned_places(self._trial.exported(self._options).warnings)):
            return Located(warned, whole, notes)
        by_module = attempted(lambda: search(True), notes)
        if by_module and by_module[1].found:
            located = self._located(*by_module, runtime, target, whole)
            steps = by_call[0].program.steps if by_call else []
            for at, place in enumerate(located.places):
                sites = {step.site for step in steps if step.site.module == place.module}
                if len(sites) == 1:  # only one line of its forward does anything
                    located.places[at] = _moved(place, sites.pop())
            return located
        failure = self._trial.exported(self._options).failure
        places = (
            [_place([], Site(failure.line, failure.code), "the exporter raised here")]
            if failure and failure.line
            else []
        )
        return Located(places, whole, [*notes, "no call or submodule fails like this on its own"])

    def _located(
        self,
        search: CallSearch,
        reduction: Reduction,
        runtime: str,
        target: Finding,
        whole: Callable[[], Iterator[Script]],
    ) -> Located:
        program, pieces = search.program, sorted(reduction.found)

        def place(piece: Piece) -> Place:
            titles = [program.steps[at].title for at in program.members(piece)]
            return _place(titles, program.culprit(piece).site, wording.detail(reduction.found[piece]))

        def scripts() -> Iterator[Script]:
            sources = (_small(search.standalone_source, pieces[0], longest) for longest in CROPS)
            for source in dict.fromkeys(filter(None, sources)):
                with trial_of(self._trial, source) as trial:
                    finding = trial.verified(self._options, runtime).finding
                    if fails_alike(target, finding):
                        yield export_script(trial, self._options, runtime, finding, source, FUNCTION)
            yield from whole()

        sources = tuple(search.probe_source([piece]) for piece in pieces[:MOST_RETRIED])
        return Located([place(piece) for piece in pieces], scripts, _shortfall(reduction), sources)


def _none() -> Iterator[Script]:
    return iter(())


def _place(operations: list[str], site: Site, detail: str) -> Place:
    names = tuple(f"Tensor{name}" if name.startswith(".") else name or "an unnamed call" for name in operations)
    return Place(operations=names, source=site.source, code=site.code, module=site.module, detail=detail)


def warned_places(warnings: Sequence[ExporterWarning]) -> list[Place]:
    """Find where the tracer says that it froze a value. An eager run does not show that for a size."""
    found = (
        (warning, re.match(r"(Converting a tensor to|Using len|Iterating over)[^.]*", warning.text))
        for warning in warnings
    )
    return [
        Place(operations=(), source=warning.line, code=warning.code, detail=f"the tracer warns: {said[0]}")
        for warning, said in found
        if warning.line and said
    ]


def _moved(place: Place, to: Site | Place) -> Place:
    return replace(place, source=to.source, code=to.code, module=to.module)


def _shortfall(reduction: Reduction) -> list[str]:
    return ["the search was cut short, so there may be more places"] if reduction.cut_short else []


def _small(write: Callable[..., T], *arguments: object) -> T | None:
    """Nothing, where the data would make a script too large to file."""
    try:
        return write(*arguments)
    except TooLargeError:
        return None
