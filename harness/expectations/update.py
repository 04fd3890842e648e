"""Carry out --update-expectations: rewrite the file beside each source that a run covered."""

import collections
from collections.abc import Sequence
from pathlib import Path

from harness.environments.machines import machine_name
from harness.expectations.rewrite import rewrite
from harness.models.catalogue import FunctionFile, list_cases
from harness.results.records import Cell, Results
from harness.runner.releases import open_release, wanted_releases
from harness.runner.session import Session


def update_expectations(session: Session, sources: Sequence[FunctionFile], results: Results) -> list[Path]:
    """Rewrite the expectations from these results, and return the files that changed."""
    # With remote workers, the cells come from other machines than this one.
    by_file: dict[str, dict[str, list[Cell]]] = collections.defaultdict(lambda: collections.defaultdict(list))
    for cell in results.cells:
        if cell.status.counts:
            by_file[cell.file][machine_name(results.environments[cell.environments[0]].platform)].append(cell)
    if not by_file:
        return []
    release = open_release(session, wanted_releases(session.settings)[-1])
    changed = {
        source.path.with_suffix(".toml")
        for source in sources
        for machine, cells in by_file[source.file].items()
        if rewrite(source.path, [case.listed for case in list_cases(session, release, source)], cells, machine)
    }
    return sorted(changed)
