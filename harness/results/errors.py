"""List the errors that keep a result from being evidence."""

import collections

from harness.results.records import Results
from harness.results.vocabulary import Status
from harness.results.wording import counted


def errors(results: Results) -> list[str]:
    """Say why the run is incomplete or is no evidence. Any of these makes the exit status 2."""
    by_detail: dict[str, dict[str, None]] = collections.defaultdict(dict)
    for cell in results.cells:
        if cell.status is Status.HARNESS_ERROR:
            by_detail[cell.detail][cell.case_key] = None
    found = list(results.problems)
    for detail, cases in by_detail.items():
        others = f" and {counted(len(cases) - 1, 'other case')}" if len(cases) > 1 else ""
        found.append(f"{next(iter(cases))}{others}: {detail}")
    return found
