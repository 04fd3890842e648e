"""What a verdict's text depends on, besides the results."""

from collections.abc import Mapping
from pathlib import Path

from msgspec import Struct

from harness.results.records import Cell


class View(Struct, frozen=True, kw_only=True):
    verbose: bool = False
    searched: bool = False  # for fixes
    quotes_code: bool = False  # that is in no file, as for a test's failure
    report: Path | None = None  # the folder, if one was written
    code: Mapping[tuple[str, str], Path] = {}  # for a case's key and an export call, the file that runs it

    def file_of(self, cell: Cell, call: str) -> Path | None:
        return self.code.get((cell.case_key, call))
