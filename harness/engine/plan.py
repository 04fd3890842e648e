"""Which cells a case has, and which cases a shard has."""

from harness.environments.matrix import matrix
from harness.files import digest
from harness.flags import ALL_OPSETS
from harness.models.catalogue import Case, Selection
from harness.models.export_options import ExportOptions
from harness.results.records import Shard
from harness.results.vocabulary import ExportType
from harness.runner.releases import Release
from harness.settings import Settings


def export_settings(settings: Settings, release: Release, case: Case) -> list[ExportOptions]:
    if case.given:
        return [case.given.options]
    ranges = release.abilities.opsets
    found = []
    named = [name for name in settings.exporters if matrix().hosted.get(name) == release.host]
    for exporter in named if settings.exporters else ranges:
        lowest, highest = ranges.get(exporter, (0, -1))
        opsets: list[int | None] = []
        for asked in settings.opsets or (None, *(() if release.host else case.listed.opsets)):
            opsets += (range(lowest, highest + 1) or [None]) if asked == ALL_OPSETS else [asked]  # type: ignore[list-item]
        types = settings.export_types
        if len(release.abilities.export_types_of(exporter)) == 1 and ExportType.ONNX in types:  # it has no other
            types = (ExportType.ONNX,)
        found += [
            ExportOptions(exporter, export_type, opset) for export_type in types for opset in dict.fromkeys(opsets)
        ]
    return found


def runtimes(settings: Settings, release: Release) -> tuple[str, ...]:
    return (release.host.runtime,) if release.host else settings.runtimes


def in_shard(settings: Settings, case: Case) -> bool:
    """By name alone, so that a case stays in its shard as the catalogue grows."""
    index, count = settings.shard or (1, 1)
    return int(digest(case.key)[:8], 16) % count == index - 1


def shards(settings: Settings, selection: Selection, versions: list[str]) -> tuple[Shard, ...]:
    if settings.shard is None:
        return ()
    files = [(source.file, source.name) for source in selection.sources]
    axes = (settings.requirements, settings.exporters, settings.export_types, settings.opsets, settings.runtimes)
    asked = digest(files, sorted(selection.patterns), sorted(selection.tags), versions, axes)
    return (Shard(asked[:12], *settings.shard),)
