"""Sum up the cells in sentences, grouped by cause and with the worst first."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from itertools import groupby
from typing import TypeVar

from msgspec import Struct
from msgspec.structs import replace
from packaging.version import Version

from harness.environments.matrix import ORT_RELEASE
from harness.files import digest
from harness.report.answers.subjects import split_operator, torch_call
from harness.report.timeline import Timeline, default_exporter
from harness.results.records import Cell, Known, Results
from harness.results.vocabulary import ExportType, Mode, Party, Stage, Status
from harness.results.wording import common_cause, counted, few, listed

Key = TypeVar("Key", bound=Hashable)
MOST_NAMES = 2
MAIN_RUNTIMES = ("ort", "tvm")  # what most visitors deploy on, the commoner first
VERBS = {  # of one function, and of several
    Status.MISMATCH: ("gives a wrong answer", "give a wrong answer"),
    Status.CRASH: ("crashes", "crash"),
    Status.TIMEOUT: ("times out", "time out"),
    Status.EXPORT_ERROR: ("does not export", "do not export"),
    Status.UNSUPPORTED: ("is unsupported", "are unsupported"),
    Status.INVALID_GRAPH: ("gives an invalid graph", "give an invalid graph"),
    Status.RUNTIME_ERROR: ("fails to run", "fail to run"),
}
BROKEN_PROMISES = {
    Mode.IGNORED: "is ignored",
    Mode.NEEDLESS_ATEN: "leaves needless ATen nodes",
    Mode.LEAKED: "leaks non-standard nodes",
}


class Headline(Struct, frozen=True, kw_only=True):
    id: str  # the same from one night's page to the next, so that links last
    aliases: tuple[str, ...] = ()  # the ids of its parts, one for each function, which links may hold too
    sentence: str  # names are between backticks
    examples: str  # the cases that show it, where the sentence names their torch calls. Others may be right
    settings: str  # the exporters and runtimes that it concerns
    cause: str = ""
    known: Known | None = None
    party: Party | None = None  # if its newest cells agree on one
    lead: Cell  # the cell that best shows the fault, its fix and its script
    current: bool  # still so in the newest release that ran its cases this way
    over: bool  # no longer so, and not merely replaced by another failure
    cases: int
    cells: list[Cell]


class Section(Struct, frozen=True):
    id: str
    title: str
    swept: bool  # of a sweep, whose thousands of cells are kept apart from the other cases'
    findings: list[Headline]


def find(results: Results, timeline: Timeline, *, swept: bool = False) -> list[Section]:
    finder = _Sections(results, timeline, swept)
    failures = [*_ranked(finder.failures(True)), *_ranked(finder.failures(False))]
    return [
        Section("silent", "Silent wrong answers", swept, _ranked(finder.silent())),
        Section("regressions", "Regressions", swept, _ranked(finder.regressions())),
        Section("modes", "Ignored modes", swept, [*finder.modes(), *_ranked(finder.opsets())]),
        Section("failures", "Failures by cause", swept, failures),
    ]


class _Sections:
    def __init__(self, results: Results, timeline: Timeline, swept: bool) -> None:
        self.timeline, self.swept, self.records = timeline, swept, results.cases
        self.cells = [cell for cell in results.cells if cell.status.counts and cell.swept == swept]
        self.caffe2 = {key for key, record in results.environments.items() if record.caffe2}
        self.histories = _grouped(sorted(self.cells, key=timeline.index), _series)
        failed = [cell for cell in self.cells if cell.status.failed]
        plain = {_symptom(cell) for cell in failed if _is_plain(cell)}
        # Another export type that fails just as plain ONNX does is the same finding.
        self.failed = [cell for cell in failed if _is_plain(cell) or _symptom(cell) not in plain]

    def silent(self) -> Iterator[Headline]:
        wrong = (cell for cell in self.failed if cell.status is Status.MISMATCH)
        for key, cells in _grouped(wrong, _root_cause).items():
            sentence = f"{self._names(cells)} {self._verb(cells)} in torch {self._ranges(cells)}"
            finding = self._finding(("silent", *key), sentence, cells, cause=cells[-1].detail)
            parts = {(cell.file, cell.function, cell.cause, _reason(cell)) for cell in cells}
            yield replace(finding, aliases=tuple(sorted(self._id("silent", *part) for part in parts - {key})))

    def regressions(self) -> Iterator[Headline]:
        groups: dict[tuple[str, ...], list[Cell]] = defaultdict(list)
        for history in self.histories.values():
            if _is_plain(history[0]):
                for good, run, fixed in _breaks(history):
                    groups[(good, self._ranges(run), fixed, run[0].exporter, run[0].status, *_fault(run[0]))] += run
        for key, cells in groups.items():
            good, ranges, fixed = key[:3]
            span = ranges + (f" (fixed by {fixed})" if fixed else "")
            if self.timeline.release_before(cells[0]) == good:
                sentence = f"{self._names(cells)} passed in torch {good} and {self._verb(cells)} in {span}"
            else:
                sentence = f"{self._names(cells)} {self._verb(cells)} in torch {span}"
                sentence += f". The last pass was in {good}, and the releases between were not run this way"
            cause = common_cause([cell for cell in cells if cell.torch == cells[0].torch])
            # The range is left out of the id, since it grows with each release.
            yield self._finding(("regression", good, fixed, *key[3:], cells[0].key), sentence, cells, cause=cause)

    def modes(self) -> list[Headline]:
        """List the broken modes. Releases that break one for most cases come before those that do for a few."""
        judged = _grouped(
            (cell for cell in self.cells if cell.mode),
            lambda cell: (cell.exporter, cell.export_type, self.timeline.index(cell)),
        )
        groups: dict[tuple[bool, bool, str, ExportType, Mode], list[Cell]] = defaultdict(list)
        for (exporter, export_type, _), cells in judged.items():
            for mode in BROKEN_PROMISES:
                if broken := [cell for cell in cells if cell.mode is mode]:
                    by_design = mode is Mode.NEEDLESS_ATEN and not self.caffe2.isdisjoint(broken[0].environments)
                    groups[by_design, 2 * len(broken) <= len(cells), exporter, export_type, mode] += broken
        findings = []
        for key, cells in groups.items():
            by_design, few, exporter, export_type, mode = key
            scope = "" if exporter == "torchscript" else f" under `{exporter}`"  # export types began as TorchScript's
            scope += f" for {self._names(cells)}" if few else ""
            sentence = f"`{export_type}` {BROKEN_PROMISES[mode]}{scope} in torch {self._ranges(cells)}"
            cause = "These are Caffe2 builds, which do so by design." if by_design else ""
            findings.append((key[:2], self._finding(("mode", *key), sentence, cells, cause=cause, of_export=True)))
        return [finding for _, finding in sorted(findings, key=lambda pair: (pair[0], -pair[1].cases))]

    def opsets(self) -> Iterator[Headline]:
        groups = _grouped((cell for cell in self.cells if cell.other_opset), lambda cell: (cell.exporter, cell.opset))
        for key, cells in groups.items():
            asked = listed([str(opset) for opset in sorted({cell.opset_requested or 0 for cell in cells})])
            sentence = f"Opset {key[1]} is written where {asked} was asked for in torch {self._ranges(cells)}"
            yield self._finding(("opset", *key), sentence, cells, of_export=True)

    def failures(self, plain: bool) -> Iterator[Headline]:
        loud = (cell for cell in self.failed if cell.status is not Status.MISMATCH and _is_plain(cell) == plain)
        for key, cells in _grouped(loud, lambda cell: (cell.status, *_fault(cell))).items():
            sentence = f"{self._names(cells)} {self._verb(cells)} in torch {self._ranges(cells)}"
            yield self._finding(("failure", plain, *key), sentence, cells, cause=common_cause(cells))

    def _finding(
        self, key: tuple[object, ...], sentence: str, cells: list[Cell], *, cause: str = "", of_export: bool = False
    ) -> Headline:
        cases = len({(cell.file, cell.case) for cell in cells})
        settings = [listed(sorted({cell.exporter for cell in cells}))]
        if not of_export and not any(map(_is_plain, cells)):
            settings.append(listed(sorted({cell.export_type.value for cell in cells})))
        if not of_export and any(cell.stage not in (Stage.EAGER, Stage.EXPORT) for cell in cells):
            settings.append(_runtimes(cells))
        if all(cell.opset_requested for cell in cells) and not of_export:
            settings.append("opset " + listed([str(n) for n in sorted({cell.opset_requested or 0 for cell in cells})]))
        # A reason is shown only if it is that of most cells and cases: it must not explain away the others.
        known, count = Counter(cell.known for cell in cells).most_common(1)[0]
        explained = len({cell.case_key for cell in cells if cell.known == known})
        newest = [self.histories[_series(cell)][-1] for cell in cells]
        current = any(last is cell for last, cell in zip(newest, cells, strict=True))
        reach = _reach(cells)
        latest = [cell for cell in cells if cell.torch == reach]
        parties = {cell.blame.party for cell in latest if cell.blame} - {Party.UNKNOWN}
        return Headline(
            id=self._id(*key),
            sentence=f"{sentence}: {counted(cases, 'sample' if self.swept else 'case')}",
            examples=self._examples(cells) if not of_export else "",
            settings=" · ".join(settings),
            cause=cause,
            known=known if 2 * count > len(cells) and 2 * explained > cases else None,
            party=parties.pop() if len(parties) == 1 and not of_export else None,
            lead=max(latest, key=_telling),
            current=current,
            over=not current and all(_is_sound(last) if of_export else last.works for last in newest),
            cases=cases,
            cells=cells,
        )

    def _calls(self, cells: Iterable[Cell]) -> list[str]:
        """Name the torch calls of the cells. A case that is about no one call stands under its own name."""
        names = []
        for function, own in _grouped(cells, lambda cell: cell.function).items():
            cases = {cell.case_key: cell for cell in own}.values()
            calls = [torch_call(cell, self.records.get(cell.case_key)) for cell in cases]
            names += [_case_name(own) if call == function else call for call in calls]
        return list(dict.fromkeys(names))

    def _names(self, cells: Iterable[Cell]) -> str:
        return _few([f"`{name}`" for name in self._calls(cells)])

    def _verb(self, cells: list[Cell]) -> str:
        one, several = VERBS[cells[0].status] if len({cell.status for cell in cells}) == 1 else ("fails", "fail")
        return several if len(self._calls(cells)) > 1 else one

    def _examples(self, cells: list[Cell]) -> str:
        names = [_case_name(own) for own in _grouped(cells, lambda cell: cell.function).values()]
        if self.swept:  # only the variants of an operator say more than its call
            names = names if any(split_operator(name)[1] for name in names) else []
        return "" if names == self._calls(cells) else _few(names)

    def _id(self, *key: object) -> str:
        return digest(*key)[:10] + ("-sweep" if self.swept else "")

    def _ranges(self, cells: Iterable[Cell]) -> str:
        return self.timeline.ranges(map(self.timeline.index, cells))


def _grouped(cells: Iterable[Cell], key: Callable[[Cell], Key]) -> dict[Key, list[Cell]]:
    groups = defaultdict(list)
    for cell in cells:
        groups[key(cell)].append(cell)
    return groups


def _ranked(findings: Iterable[Headline]) -> list[Headline]:
    """Sort the findings by who would meet them: first users of ORT or TVM on the newest torch, under plain ONNX."""

    def rank(finding: Headline) -> tuple[bool, int, bool, bool, int, str]:
        reach = _reach(finding.cells)
        latest = [cell for cell in finding.cells if cell.torch == reach]
        by_default = default_exporter(reach) in {cell.exporter for cell in latest}
        crashes = finding.lead.status is Status.CRASH
        return (
            not finding.current,
            min(map(_remoteness, latest)),
            not crashes,
            not by_default,
            -finding.cases,
            finding.sentence,
        )

    def audience(finding: Headline) -> tuple[bool, Version]:
        met = [cell for cell in finding.cells if _remoteness(cell) < len(MAIN_RUNTIMES)]
        return bool(met), Version(_reach(met or finding.cells))

    return sorted(sorted(findings, key=rank), key=audience, reverse=True)


def _reach(cells: Iterable[Cell]) -> str:
    return max({cell.torch for cell in cells}, key=Version)


def _remoteness(cell: Cell) -> int:
    return MAIN_RUNTIMES.index(cell.runtime) if cell.runtime in MAIN_RUNTIMES else len(MAIN_RUNTIMES)


def _telling(cell: Cell) -> tuple[bool, bool, bool, bool, int]:
    script = cell.explanation and cell.explanation.repro
    return _is_plain(cell), bool(cell.workarounds), bool(script), bool(cell.blame), -_remoteness(cell)


def _root_cause(cell: Cell) -> tuple[str, ...]:
    """Return a key that wrong answers share if one fault is known to cause them, or else if their function is one."""
    if cell.known:
        return (cell.known.issue or cell.known.reason,)
    return cell.file, cell.function, cell.cause, ""


def _runtimes(cells: Iterable[Cell]) -> str:
    """Name the runtimes. Many releases of ONNX Runtime are counted."""
    names = sorted({cell.runtime for cell in cells})
    releases = [name for name in names if name.startswith(ORT_RELEASE)]
    if len(releases) > MOST_NAMES:
        names = [*(name for name in names if name not in releases), f"{len(releases)} releases of ort"]
    return listed(names)


def _breaks(history: list[Cell]) -> Iterator[tuple[str, list[Cell], str]]:
    """Yield each run of failures after a pass: the release before it, its cells, and the release that mends it."""
    runs = [list(run) for _, run in groupby(history, lambda cell: cell.status.failed)]
    for before, run, after in zip(runs, runs[1:], [*runs[2:], []], strict=False):
        if before[-1].works and run[0].status.failed:
            yield before[-1].torch, run, after[0].torch if after and after[0].works else ""


def _series(cell: Cell) -> Hashable:
    """Return a key that cells share if they differ only in the release."""
    return cell.file, cell.subject, cell.variant, cell.exporter, cell.export_type, cell.opset_requested, cell.runtime


def _symptom(cell: Cell) -> Hashable:
    return cell.file, cell.case, cell.torch, cell.variant, cell.exporter, cell.runtime, cell.status, cell.cause


def _fault(cell: Cell) -> tuple[str, str]:
    """Return a key that groups failures by fault.

    A known reason joins errors that are worded differently. A mismatch's cause is only its kind, so mismatches are also
    kept apart by function.
    """
    function = cell.file + cell.function if cell.status is Status.MISMATCH else ""
    return _reason(cell) or cell.cause or cell.detail, function


def _is_sound(cell: Cell) -> bool:
    """Say whether a graph was exported as asked, whatever a runtime makes of it."""
    return cell.mode is Mode.HONOURED and not cell.other_opset


def _is_plain(cell: Cell) -> bool:
    return cell.export_type is ExportType.ONNX


def _reason(cell: Cell) -> str:
    return cell.known.reason if cell.known else ""


def _case_name(cells: list[Cell]) -> str:
    """Name the cells of one function. Its parameters are shown if only one set of them is concerned."""
    first = cells[0]
    return first.function if first.swept or len({cell.case for cell in cells}) > 1 else first.case


def _few(names: list[str]) -> str:
    return few(names, MOST_NAMES) if len(names) > MOST_NAMES + 1 else listed(names)
