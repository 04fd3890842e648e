"""Pack the data that the page's scripts read. assets/scripts/data.js unpacks it."""

import base64
import gzip
from collections import defaultdict
from collections.abc import Iterable, Sequence
from operator import attrgetter

import msgspec
from msgspec import Struct

from harness.report.advice import advise, export_commands
from harness.report.answers.tables import answers
from harness.report.findings import MAIN_RUNTIMES, Section
from harness.report.numbering import numbered
from harness.report.overview import Overview, architecture_files
from harness.report.timeline import Timeline, default_exporter
from harness.report.verdicts import Verdict
from harness.results.records import Cell, Results
from harness.results.rerun import rerun_parts
from harness.results.vocabulary import Status
from harness.results.wording import (
    coverage_lines,
    data_lines,
    distribution_line,
    drift_lines,
    loss_figures,
)

LARGEST_PLAIN = 256 * 1024
_UNSHOWN = ("cached", "shortcut", "losses", "placement")


class Field(Struct, frozen=True):
    """One field of many records: its distinct values, and which each record has (empty if they all agree)."""

    values: list[object]
    index: list[int]


def payload(
    results: Results,
    timeline: Timeline,
    sections: Sequence[Section],
    verdict: Verdict | None,
    overview: Overview | None,
) -> str:
    """Return the data as JSON, or as gzip in base64 if it is large. Either is safe inside a script element."""
    cells = results.cells
    case_keys = _field(cell.case_key for cell in cells)
    records = [results.cases.get(str(key)) for key in case_keys.values]
    reruns = [rerun_parts(cell, results.cases.get(cell.case_key), results.environments) for cell in cells]
    findings = [finding for section in sections for finding in section.findings]
    memberships: dict[int, tuple[int, ...]] = defaultdict(tuple)
    for number, finding in enumerate(findings):
        for cell in finding.cells:
            memberships[id(cell)] += (number,)

    numbers = {id(cell): number for number, cell in enumerate(cells)}
    fields = {name: _field(map(attrgetter(name), cells)) for name in Cell.__struct_fields__ if name not in _UNSHOWN}
    advice = advise(results)
    fields |= {
        "case_key": case_keys,
        "column": _field(map(timeline.index, cells)),
        "works": _field(cell.works for cell in cells),
        "other_opset": _field(cell.other_opset for cell in cells),
        "swept": _field(cell.swept for cell in cells),
        "coverage": _field(tuple(coverage_lines(cell)) for cell in cells),
        "loss_lines": _field(tuple(f"{one.output}: {loss_figures(one)}" for one in cell.losses) for cell in cells),
        "data_lines": _field(tuple(data_lines(cell.data)) if cell.data else () for cell in cells),
        "distribution_lines": _field(
            tuple(map(distribution_line, cell.data.distributions)) if cell.data else () for cell in cells
        ),
        "drift_lines": _field(drift_lines(cell.drift) if cell.drift else () for cell in cells),
        "findings": _field(memberships.get(id(cell), ()) for cell in cells),
        "proven_in_ort": _field(advice.proven_in_ort),
        "for_release": _field(advice.for_release),
        "rerun_case": _field(parts[0] for parts in reruns),
        "rerun_settings": _field(parts[1] for parts in reruns),
        "rerun_extras": _field(parts[2] for parts in reruns),
    }
    content = msgspec.json.encode(
        {
            "count": len(cells),
            "fields": fields,
            "cases": records,
            "columns": timeline.columns,
            "exportCommands": export_commands(results),
            "environments": results.environments,
            "answers": answers(results, timeline, list(map(str, case_keys.values))),
            "verdict": verdict,
            "overview": overview,
            "defaultExporter": default_exporter(timeline.newest_release),
            "mainRuntimes": MAIN_RUNTIMES,
            "countedStatuses": [status for status in Status if status.counts],
            "failedStatuses": [status for status in Status if status.failed],
            "architectureFiles": sorted(architecture_files(results)),
            "sections": [{"id": section.id, "title": section.title} for section in sections if not section.swept],
            "findings": [
                {
                    **msgspec.structs.asdict(finding),
                    "cells": len(finding.cells),
                    "lead": numbers[id(finding.lead)],
                    "section": section.id,
                    "swept": section.swept,
                }
                for section in sections
                for finding in section.findings
            ],
        }
    )
    if len(content) <= LARGEST_PLAIN:
        return content.decode().replace("<", "\\u003c")
    return base64.b64encode(gzip.compress(content, compresslevel=6, mtime=0)).decode()


def _field(column: Iterable[object]) -> Field:
    items = list(column)
    try:
        index, values = numbered(items)
    except TypeError:  # dicts and lists have no hash
        index, _ = numbered(map(msgspec.json.encode, items))
        values = list(dict(zip(index, items, strict=True)).values())
    return Field(values, index if len(values) > 1 else [])
