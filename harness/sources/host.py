"""ORTModule as a source: it exports a model for itself, and runs the graph inside that model."""

from collections.abc import Sequence

from msgspec.structs import replace

from harness.environments.matrix import Host
from harness.facts import Feed
from harness.facts.runs import Runs
from harness.judge.outcome import Outcome
from harness.models.export_options import ExportOptions
from harness.models.jobs import ModelJobs
from harness.runner.calls import call, workers
from harness.sources.exporter import read_export
from harness.sources.source import Exported, Source


class HostSource(Source):
    checks = ()
    gives_files = False

    def __init__(self, model: ModelJobs, host: Host) -> None:
        self.model, self._host = model, host

    def exported(self, options: ExportOptions) -> Exported:
        return self.model.once(options, lambda: self.obstacle(options) or self._wrapped(options.exporter))

    def _wrapped(self, exporter: str) -> Exported:
        model, source = self.model, self._host.call_of(exporter)

        def run(examples: Sequence[Sequence[Feed]]) -> Outcome[Runs]:
            return model.job(call(workers.exporters.ortmodule.run, model.function, source, examples), exporter)

        done = model.job(call(workers.exporters.ortmodule.export, model.function, source), exporter)
        exported = read_export(model.session, done, source, cached=self.eager().cached)
        return replace(exported, graph=exported.graph and replace(exported.graph, host=run))
