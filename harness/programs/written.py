"""Whether a script's run on the files made what its first run made: what it prints, and the files that it writes."""

import dataclasses
from collections.abc import Collection
from pathlib import Path

from harness.facts.programs import ProgramRun, WrittenFile
from harness.models.catalogue import is_named, relative
from harness.programs import calls, wording
from harness.programs.printed import Rounding, compare_text
from harness.results.wording import counted


@dataclasses.dataclass
class Products:
    rounding: Rounding
    tolerance: float
    waived: Collection[str]
    differences: list[str] = dataclasses.field(default_factory=list)
    unread: list[str] = dataclasses.field(default_factory=list)  # files that differ, in a format that is not known
    notes: list[str] = dataclasses.field(default_factory=list)

    def compare(self, reference: ProgramRun, other: ProgramRun, again: ProgramRun | None) -> None:
        """`again` is a second plain run. What differs there too is not compared."""
        self._texts("what it prints", reference.printed, other.printed, again.printed if again else None)
        own, its, repeated = (
            {one.path: one for one in run.written} if run else {} for run in (reference, other, again)
        )
        for path in {**own, **its}:
            shown, first, second = relative(Path(path)), own.get(path), its.get(path)
            if is_named(Path(path), self.waived):
                self.notes.append(f"{shown} is waived, and was not compared")
            elif first and second:
                self._files(shown, first, second, repeated.get(path))
            elif again and (own.keys() != repeated.keys()):
                self.notes.append(f"{shown} was not compared, as two plain runs write files of other names")
            else:
                self.differences.append(
                    f"on the files, the script {'does not write' if first else 'also writes'} {shown}"
                )

    def _files(self, shown: str, first: WrittenFile, second: WrittenFile, repeated: WrittenFile | None) -> None:
        if first.text is not None and second.text is not None:
            self._texts(shown, first.text, second.text, repeated.text if repeated else None)
        elif self._are_alike(first, second):
            return
        elif repeated and first.arrays and not self._are_alike(first, repeated):
            self.notes.append(f"{shown} was not compared, as it differs between two plain runs too")
        elif first.arrays is None or second.arrays is None:
            self.unread.append(shown)
        else:
            self.differences.append(wording.other_arrays(shown, first.arrays, second.arrays))

    def _are_alike(self, first: WrittenFile, second: WrittenFile) -> bool:
        if first.arrays is None or second.arrays is None or len(first.arrays) != len(second.arrays):
            return first.digest == second.digest
        return max(map(calls.distance, first.arrays, second.arrays), default=0) <= self.tolerance

    def _texts(self, name: str, expected: str, actual: str, repeated: str | None) -> None:
        compared = compare_text(expected, actual, self.rounding, repeated)
        if compared.difference:
            self.differences.append(wording.other_text(name, compared.difference))
        if compared.unsteady:
            self.notes.append(f"{counted(compared.unsteady, 'word')} of {name} also differ between two plain runs")
