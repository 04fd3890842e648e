"""Choosing a site's translation: the first that gives torch's own answers when it runs alone."""

from collections.abc import Sequence
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from harness.engine.graph import GraphFile
from harness.judge.mode import is_standard
from harness.judge.status import of_export_failure
from harness.repair.edges import EdgeProof, Flaw
from harness.repair.facts import Change, Site, Translation, Way
from harness.repair.jobs import RepairJobs
from harness.repair.proof import site_evidence
from harness.results.vocabulary import Status

SNIPPET = "snippet.onnx"


class Chosen(Struct, frozen=True):
    graph: GraphFile
    change: Change


class Translator:
    def __init__(
        self, jobs: RepairJobs, site: Site, folder: Path, opset: int, targets: Sequence[str] = (), lenient: bool = False
    ) -> None:
        """`folder` holds the site's samples, and `targets` are all the runtimes of the repair.

        If `lenient`, a flaw at the edges is reported where it would otherwise be refused.
        """
        self.site, self._jobs, self._opset, self._targets, self._lenient = site, jobs, opset, targets, lenient
        self._evidence = site_evidence(jobs, site, site.samples, folder)
        self._edges = EdgeProof(jobs, site, self._evidence.inputs)
        self._translations: dict[Way, Chosen | str] = {}

    def choose(self, runtimes: Sequence[str], by_rule: bool = False) -> Chosen | str:
        """A translation that passes in all these runtimes and at the edges, or why there is none."""
        reasons: dict[str, str] = {}
        flawed: list[tuple[Flaw, Chosen]] = []
        for way in self.site.ways:
            # Both exporters write the same operators, so where a runtime's loses NaN only a rule can help.
            if (by_rule or any(flaw.only_nan for flaw, _ in flawed)) and (not way.rule or way.exporter == "dynamo"):
                continue
            found = self._passing(way, runtimes)
            if isinstance(found, Chosen):
                # Alone, a site's computed numbers are inputs, and not every runtime can take them so.
                flaw = self._edges.flaw(found.graph, runtimes if self.site.computed else self._targets or runtimes)
                if flaw is None:
                    return found
                flawed.append((flaw, found))
                found = f"{flaw.summary}, {flaw.detail}"
            if not found.startswith("NotImplementedError") or not way.rule:
                reasons[_maker(way)] = found
        lines = [f"{maker}: {reason}" for maker, reason in reasons.items()]
        if flawed:
            flaw, best = min(flawed, key=lambda pair: not pair[0].only_nan)
            if flaw.only_nan or self._lenient:
                return replace(best, change=replace(best.change, into=f"{best.change.into}, but {flaw.summary}"))
            lines.append("If no such values reach it, give inputs of your own with --inputs FILE.npz")
        return "\n  ".join([f"{self.site.place} has no translation that passes.", *lines])

    def _passing(self, way: Way, runtimes: Sequence[str]) -> Chosen | str:
        if way not in self._translations:
            self._translations[way] = self._translate(way)
        found = self._translations[way]
        if isinstance(found, Chosen):
            for runtime in runtimes:
                finding = self._evidence.judge(self._jobs.session, found.graph, runtime)
                if finding.status is not Status.PASS:
                    return f"{finding.status} in {runtime}, {finding.detail}"
        return found

    def _translate(self, way: Way) -> Chosen | str:
        shapes = [[(each.dtype, each.shape) for each in feeds] for feeds in self._evidence.inputs]
        arguments = {"call": way.call, "exporter": way.exporter, "opset": self._opset}
        done = self._jobs.run(
            "translation:translate",
            Translation,
            (arguments, shapes),
            way.exporter == "dynamo",
            samples=self._evidence.inputs,
            **arguments,
        )
        made = done.value
        if made is None or made.failure:
            return of_export_failure(made.failure).detail if made and made.failure else done.detail
        assert made.graph is not None
        if made.frozen:
            return "the exporter froze a dynamic axis or a computed argument"
        if made.graph.opset != self._opset or made.graph.functions or not is_standard(made.graph):
            return f"the exporter did not write plain nodes of opset {self._opset}"
        assumed = ", for the sizes that were the same in every input" if way.assumes else ""
        change = Change(self.site.title, f"{', '.join(made.operators)} ({_maker(way)}{assumed})", self.site.count)
        return Chosen(GraphFile(done.folder / SNIPPET, made.graph, {}), change)


def _maker(way: Way) -> str:
    return f"by {'rule' if way.rule else way.exporter}{' in float32' if way.in_float32 else ''}"
