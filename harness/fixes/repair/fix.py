"""Offering `harness repair` for a cell that no way to export mends."""

import shlex
from collections.abc import Collection, Sequence

from msgspec.structs import replace

from harness.engine.trial import Trial
from harness.environments.build import is_built
from harness.environments.specs import newest_torch
from harness.errors import HarnessError
from harness.fixes.fix import Failing, Fix, Obstacle, Solution
from harness.fixes.repair.errors import NoRepairError
from harness.fixes.repair.jobs import RepairJobs
from harness.fixes.repair.pipeline import REPAIRED, RepairRequest, repair
from harness.graphs.file import GRAPH, GraphFile
from harness.judge.finding import Finding
from harness.judge.mode import is_standard
from harness.models.export_options import ExportOptions
from harness.progress import say
from harness.results.vocabulary import ExportType, Status
from harness.results.workaround import Remedy, Workaround

_REWRITTEN = ("Loop", "MaxPool", "Constant")  # what `repair` mends in a standard graph, besides functions
# Where the exporter is at fault, it can leave the operators to `repair` and the newest torch.
_LEAVING_ATEN = {Status.EXPORT_ERROR: ExportType.ONNX_ATEN_FALLBACK, Status.MISMATCH: ExportType.ONNX_ATEN}


class Repairing:
    def applies(self, failing: Failing, helped: Collection[Fix]) -> bool:
        return not helped and not failing.ships and failing.obstacle is not Obstacle.STATE

    def solve(self, failing: Failing) -> Sequence[Solution]:
        trial, cell = failing.trial, failing.cell
        candidates = [ExportOptions.of(cell)]
        if cell.exporter == "torchscript" and cell.status in _LEAVING_ATEN:
            candidates.append(replace(candidates[0], export_type=_LEAVING_ATEN[cell.status]))
        for options in dict.fromkeys(candidates):
            exported = trial.exported(options)
            graph = exported.graph
            if not (graph and options.opset in (None, graph.facts.opset) and _is_repairable(graph, failing.finding)):
                continue
            repaired = _repaired(trial, graph, cell.runtime)
            if repaired and trial.verify(repaired, cell.runtime).finding.status is Status.PASS:
                summary = failing.describe(options, "repair the file")
                if repaired.facts.opset != graph.facts.opset:
                    summary += f", which takes it to opset {repaired.facts.opset}"
                command = shlex.join(["harness", "repair", GRAPH, "--out", REPAIRED, "--runtime", cell.runtime])
                return [Solution(Workaround(kind=Remedy.REPAIR, summary=summary, call=exported.call, command=command))]
        return []


def _is_repairable(graph: GraphFile, finding: Finding) -> bool:
    lacked = finding.status is Status.UNSUPPORTED and not set(_REWRITTEN).isdisjoint(finding.operators)
    return lacked or not is_standard(graph.facts) or bool(graph.facts.functions)


def _repaired(trial: Trial, graph: GraphFile, runtime: str) -> GraphFile | None:
    def attempt() -> GraphFile | None:
        request = RepairRequest(path=graph.path, runtimes=(runtime,), identity=graph.identity)
        try:
            return repair(RepairJobs(trial.session), request).graph
        except NoRepairError:
            return None
        except HarnessError as error:
            say(f"{trial.case.key}: `harness repair` could not be tried: {error}")
            return None

    if not trial.session.once("can repair", _can_repair):
        return None
    return trial.session.once(("repaired", graph.identity, runtime), attempt)


def _can_repair() -> bool:
    """Advice is not worth a download of gigabytes that nobody asked for."""
    ready = is_built(newest_torch())
    if not ready:
        say("`harness repair` is not tried as a workaround until `harness env create latest` has been run.")
    return ready
