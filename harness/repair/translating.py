"""Choosing a site's translation: the first that gives torch's own answers when it runs alone."""

from collections.abc import Sequence
from pathlib import Path

from msgspec import Struct

from harness.engine.graph import GraphFile
from harness.facts import Noise, Outcome
from harness.judge.mode import is_standard
from harness.judge.status import of_export_failure
from harness.repair.bench import Bench
from harness.repair.facts import Change, Site, Translation, Way
from harness.repair.proof import Evidence
from harness.results.vocabulary import Status

SNIPPET = "snippet.onnx"


class Chosen(Struct, frozen=True):
    graph: GraphFile
    change: Change


class Translator:
    def __init__(self, bench: Bench, site: Site, folder: Path, opset: int) -> None:
        """`folder` holds the site's samples."""
        self.site, self._bench, self._opset = site, bench, opset
        self._evidence = Evidence(site.samples, folder, self._noise)
        self._translations: dict[Way, Chosen | str] = {}

    def choose(self, runtimes: Sequence[str]) -> Chosen | str:
        """A translation that passes in all these runtimes, or why there is none."""
        reasons = {}
        for way in self.site.ways:
            if way not in self._translations:
                self._translations[way] = self._translate(way)
            found = self._translations[way]
            if isinstance(found, Chosen):
                failure = self._failure(found.graph, runtimes)
                if failure is None:
                    return found
                found = failure
            if not found.startswith("NotImplementedError") or not way.rule:
                reasons[_maker(way)] = found
        return f"{self.site.place} has no translation that passes." + "".join(
            f"\n  {maker}: {reason}" for maker, reason in reasons.items()
        )

    def _failure(self, graph: GraphFile, runtimes: Sequence[str]) -> str | None:
        for runtime in runtimes:
            finding = self._evidence.judge(self._bench.session, graph, runtime)
            if finding.status is not Status.PASS:
                return f"{finding.status} in {runtime}, {finding.detail}"
        return None

    def _translate(self, way: Way) -> Chosen | str:
        shapes = [[(each.dtype, each.shape) for each in feeds] for feeds in self._evidence.inputs]
        arguments = {"call": way.call, "exporter": way.exporter, "opset": self._opset}
        done = self._bench.job(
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

    def _noise(self) -> Outcome[Noise]:
        call, inputs = self.site.ways[0].call, [sample.inputs for sample in self.site.samples]
        return self._bench.job("translation:noise", Noise, (call, inputs), call=call, samples=self._evidence.inputs)


def _maker(way: Way) -> str:
    return "by rule" if way.rule else f"by {way.exporter}"
