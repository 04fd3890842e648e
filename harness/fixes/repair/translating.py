"""Choosing the translation of a group of nodes: the first that gives torch's own answers when it runs alone."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from harness.facts.repair import GraphChange, Method, NodeGroup
from harness.fixes.repair.edges import EdgeCheck, EdgeDifference
from harness.fixes.repair.jobs import RepairJobs
from harness.fixes.repair.proof import group_batch, proof
from harness.graphs.file import GraphFile
from harness.judge import wording
from harness.judge.messages import root
from harness.judge.mode import is_standard
from harness.judge.status import of_export_failure
from harness.results.vocabulary import Status
from harness.runner.calls import call, workers

TRANSLATION = "translation.onnx"


class Replacement(Struct, frozen=True):
    """A translation that passed, and the line that reports it."""

    graph: GraphFile
    change: GraphChange


class NoReplacement(Struct, frozen=True):
    """Why one method, or every method, gave no translation that passes."""

    reason: str
    inapplicable: bool = False  # the method is a rule that is not meant for this call, which is not worth reporting


class Translator:
    """Finds the replacement for one group of nodes. It exports by each method at most once."""

    def __init__(
        self,
        jobs: RepairJobs,
        group: NodeGroup,
        folder: Path,
        opset: int,
        targets: Sequence[str] = (),
        lenient: bool = False,
    ) -> None:
        """`folder` holds the group's samples, and `targets` are all the runtimes of the repair.

        With `lenient`, a translation that differs from torch on edge cases is accepted, and the difference reported.
        """
        self.group, self._jobs, self._opset, self._targets, self._lenient = group, jobs, opset, targets, lenient
        self._batch = group_batch(jobs, group, group.samples, folder)
        self._edges = EdgeCheck(jobs, group, self._batch.feeds)
        self._translations: dict[Method, Replacement | NoReplacement] = {}

    def choose(self, runtimes: Sequence[str], by_rule: bool = False) -> Replacement | NoReplacement:
        """Return the first translation that passes in all these runtimes, on the samples and on edge cases."""
        reasons: dict[str, str] = {}
        differing: list[tuple[EdgeDifference, Replacement]] = []
        # Alone, a group's computed numbers are inputs, and not every runtime can take them so.
        edge_runtimes = runtimes if self.group.computed else self._targets or runtimes
        for method in self.group.methods:
            # Both exporters write the same operators, so where a runtime's operator loses NaN only a rule can help.
            rules_only = by_rule or any(difference.only_nan for difference, _ in differing)
            if rules_only and (not method.rule or method.exporter == "dynamo"):
                continue
            found = self._passing(method, runtimes)
            if isinstance(found, Replacement):
                difference = self._edges.difference(found.graph, edge_runtimes)
                if difference is None:
                    return found
                differing.append((difference, found))
                reasons[_label(method)] = f"{difference.summary}, {difference.detail}"
            elif not found.inapplicable:
                reasons[_label(method)] = found.reason
        lines = [f"{label}: {reason}" for label, reason in reasons.items()]
        if differing:
            difference, best = min(differing, key=lambda pair: not pair[0].only_nan)
            if difference.only_nan or self._lenient:
                return replace(
                    best, change=dataclasses.replace(best.change, into=f"{best.change.into}, but {difference.summary}")
                )
            lines.append("If no such values reach it, give inputs of your own with --inputs FILE.npz")
        return NoReplacement("\n  ".join([f"{self.group.place} has no translation that passes.", *lines]))

    def _passing(self, method: Method, runtimes: Sequence[str]) -> Replacement | NoReplacement:
        """Return the method's translation if it gives torch's answers to the samples in all these runtimes."""
        if method not in self._translations:
            self._translations[method] = self._translate(method)
        found = self._translations[method]
        if isinstance(found, Replacement):
            for runtime in runtimes:
                finding = proof(self._jobs.session, found.graph, self._batch, runtime).finding
                if finding.status is not Status.PASS:
                    return NoReplacement(f"{finding.status} in {runtime}, {wording.detail(finding)}")
        return found

    def _translate(self, method: Method) -> Replacement | NoReplacement:
        translate = workers.fixes.repair.translation.translate
        translating = call(translate, method.call, method.exporter, self._opset, self._batch.feeds)
        done = self._jobs.run(translating, dynamo=method.exporter == "dynamo")
        made = done.value
        if made is None:
            return NoReplacement(done.detail)
        if made.failure:
            inapplicable = method.rule and root(made.failure).type == "NotImplementedError"
            return NoReplacement(wording.detail(of_export_failure(made.failure)), inapplicable)
        assert made.graph is not None
        if made.frozen:
            return NoReplacement("the exporter froze a dynamic axis or a computed argument")
        if made.graph.opset != self._opset or made.graph.functions or not is_standard(made.graph):
            return NoReplacement(f"the exporter did not write plain nodes of opset {self._opset}")
        assumed = ", for the sizes that were the same in every input" if method.assumes else ""
        change = GraphChange(
            self.group.title, f"{', '.join(made.operators)} ({_label(method)}{assumed})", self.group.count
        )
        return Replacement(GraphFile(done.folder / TRANSLATION, made.graph, {}), change)


def _label(method: Method) -> str:
    return f"by {'rule' if method.rule else method.exporter}{' in float32' if method.in_float32 else ''}"
