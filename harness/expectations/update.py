"""--update-expectations: rewriting the file beside each source that a run covered."""

import itertools
from collections.abc import Sequence
from pathlib import Path

from harness.engine.catalogue import Source, list_cases
from harness.engine.releases import open_release, wanted_releases
from harness.engine.session import Session
from harness.expectations.rewrite import rewrite
from harness.results.records import Results


def update_expectations(session: Session, sources: Sequence[Source], results: Results) -> list[Path]:
    """The files that changed."""
    by_file = {file: list(cells) for file, cells in itertools.groupby(results.cells, lambda cell: cell.file)}
    if not by_file:
        return []
    release = open_release(session, wanted_releases(session.settings)[-1])
    return [
        source.path.with_suffix(".toml")
        for source in sources
        if source.file in by_file
        and rewrite(source.path, [case.listed for case in list_cases(session, release, source)], by_file[source.file])
    ]
