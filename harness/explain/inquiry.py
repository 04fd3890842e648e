"""One failing cell, from the witnesses to the places and the smallest model that fails."""

import functools
import re
from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

from msgspec import Struct
from msgspec.structs import replace

from harness.engine.export_call import Setting
from harness.engine.trial import Trial, UnjudgedError
from harness.errors import HarnessError
from harness.explain.blame import REFERENCE, STRICT, Testimony, Verdict, decide, revise
from harness.explain.calls import CallSearch, finding_of, trial_of
from harness.explain.facts import Site, needed
from harness.explain.nodes import NodeSearch
from harness.explain.program import FUNCTION
from harness.explain.reduction import Piece, Reduction, fails_alike
from harness.explain.witnesses import evidence, hear
from harness.facts import Export
from harness.judge.finding import Finding
from harness.repro.export_script import export_script
from harness.repro.graph_script import graph_script
from harness.repro.literals import TooLargeError
from harness.repro.script import Script
from harness.repro.user_source import user_source
from harness.results.explanation import Place
from harness.results.vocabulary import Party, Stage, Status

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
        notes.append(error.finding.detail if isinstance(error, UnjudgedError) else str(error))
        return None


class Inquiry:
    """Into the cells of one graph, or of one failed export."""

    def __init__(self, trial: Trial, setting: Setting) -> None:
        self._trial, self._setting = trial, setting
        self._sites = functools.cache(self._trace_nodes)
        self._on_parts = functools.cache(self._hear_parts)
        self._in_calls = functools.cache(self._search_calls)

    def judge(self, runtime: str, finding: Finding) -> tuple[Verdict, tuple[str, ...], Located | None]:
        case = hear(self._trial, self._setting, runtime, finding)
        verdict, said = decide(case), evidence(self._trial, case)
        if not verdict.searchable:
            return verdict, said, None
        if verdict.party in (Party.RUNTIME, Party.OPTIMIZER):
            return verdict, said, self._in_graph(case, verdict.party)
        if finding.stage is Stage.EXPORT:
            return verdict, said, self._in_calls(STRICT, finding)
        # Where plain ONNX Runtime shows the same fault, one search serves the cells of all runtimes.
        strict, exporters = case.heard.get(STRICT), verdict.party is Party.EXPORTER
        shared = STRICT in case.alike and (exporters or case.witness in case.alike)
        if strict and strict.status.failed and (shared or (exporters and not case.alike)):
            runtime, finding = STRICT, strict
        # A witness that could not run the whole model, or was too slow to be asked, may run the parts that fail.
        if not exporters or (case.alike and REFERENCE not in case.heard):
            verdicts, lines = self._on_parts(runtime, finding)
            revised = revise(verdict, verdicts)
            verdict, said = revised, (*said, *lines) if exporters or revised != verdict else said
        return verdict, said, self._in_calls(runtime, finding)

    def _hear_parts(self, runtime: str, target: Finding) -> tuple[list[Verdict], list[str]]:
        verdicts, said = [], []
        for source in self._in_calls(runtime, target).sources:
            with trial_of(self._trial, source) as trial:
                if fails_alike(target, finding := finding_of(trial, self._setting, runtime)):
                    case = hear(trial, self._setting, runtime, finding)
                    verdicts.append(decide(case))
                    said += [f"on a failing part alone, {line}" for line in evidence(trial, case)]
        return verdicts, list(dict.fromkeys(said))

    def _in_graph(self, case: Testimony, party: Party) -> Located:
        graph, notes = self._trial.exported(self._setting).graph, list[str]()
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
            place = _place([node.op_type for node in nodes], next(iter(known), Site()), finding)
            places.append(replace(place, node=suspects[0].op_type, node_name=suspects[0].name))
        if not places[0].source:  # an exporter's own rewrite makes nodes that carry no note of their origin
            calls = self._in_calls(case.runtime, case.finding).places
            for at, call in enumerate(calls if len(calls) == len(places) else calls[:1]):
                places[at] = _moved(places[at], call)

        def scripts() -> Iterator[Script]:
            for longest in CROPS:
                found = search.repro(min(reduction.found), longest)
                if found and (script := _small(graph_script, found, case.runtime)):
                    yield script
            yield from self._in_calls(case.runtime, case.finding).scripts()

        return Located(places, scripts, notes + _shortfall(reduction))

    def _trace_nodes(self) -> dict[str, Site]:
        exporter, call = self._setting.exporter, self._trial.exported(self._setting).call
        arguments = {"dynamo": exporter != "torchscript", "call": call}
        outcome = self._trial.job(exporter, "explain.sites:of_nodes", dict[str, Site], **arguments)
        return needed(outcome, "trace nodes to their source")

    def _search_calls(self, runtime: str, target: Finding) -> Located:
        notes = list[str]()

        def search(modules: bool) -> tuple[CallSearch, Reduction]:
            made = CallSearch(self._trial, self._setting, runtime, target, modules=modules)
            return made, made.search()

        def whole() -> Iterator[Script]:
            case = self._trial.case
            yield export_script(self._trial, self._setting, runtime, target, user_source(case), case.listed.function)

        by_call = attempted(lambda: search(False), notes)
        if by_call and by_call[1].found:
            return self._located(*by_call, runtime, target, whole)
        if by_call and target.example and (frozen := by_call[0].program.frozen()):
            taken = Finding(target.status, detail="Python takes a value here that differs between the examples")
            steps = [by_call[0].program.steps[at] for at in frozen]
            return Located([_place([step.title], step.site, taken) for step in steps], whole, notes)
        if target.example and (warned := _warned(self._trial.exported(self._setting).warnings)):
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
        raised = self._raised_at() if target.status is Status.EXPORT_ERROR else None
        places = [Place(operations=(), source=raised, detail="the exporter raised here")] if raised else []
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
            return _place(titles, program.culprit(piece).site, reduction.found[piece])

        def scripts() -> Iterator[Script]:
            sources = (_small(search.standalone_source, pieces[0], longest) for longest in CROPS)
            for source in dict.fromkeys(filter(None, sources)):
                with trial_of(self._trial, source) as trial:
                    finding = finding_of(trial, self._setting, runtime)
                    if fails_alike(target, finding):
                        yield export_script(trial, self._setting, runtime, finding, source, FUNCTION)
            yield from whole()

        sources = tuple(search.probe_source([piece]) for piece in pieces[:MOST_RETRIED])
        return Located([place(piece) for piece in pieces], scripts, _shortfall(reduction), sources)

    def _raised_at(self) -> str | None:
        call = self._trial.exported(self._setting).call
        done = self._trial.job(self._setting.exporter, "exporting:export", Export, call=call).value
        return done.failure.line if done and done.failure else None


def _place(operations: list[str], site: Site, finding: Finding) -> Place:
    names = tuple(f"Tensor{name}" if name.startswith(".") else name or "an unnamed call" for name in operations)
    return Place(operations=names, source=site.source, code=site.code, module=site.module, detail=finding.detail)


def _warned(warnings: Sequence[str]) -> list[Place]:
    """Where the tracer says that it froze a value. An eager run does not show that for a size."""
    found = (re.match(r"TracerWarning \((.+?:\d+)\): (Converting a tensor to [^.]*)", each) for each in warnings)
    return [Place(operations=(), source=each[1], detail=f"the tracer warns: {each[2]}") for each in found if each]


def _moved(place: Place, to: Site | Place) -> Place:
    return replace(place, source=to.source, code=to.code, module=to.module)


def _shortfall(reduction: Reduction) -> list[str]:
    return ["the search was cut short, so there may be more places"] * reduction.cut_short


def _small(write: Callable[..., T], *arguments: object) -> T | None:
    """Nothing, where the data would make a script too large to file."""
    try:
        return write(*arguments)
    except TooLargeError:
        return None
