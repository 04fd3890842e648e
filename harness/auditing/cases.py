"""The cases of one run of a script: each export, and each ONNX file that it left behind."""

import collections
import dataclasses
import shlex
from collections.abc import Sequence
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from harness.auditing.binding import as_called
from harness.auditing.lineage import Lineage, lineage
from harness.errors import HarnessError, UsageError
from harness.facts.auditing import ScriptRun, Written
from harness.facts.cases import ListedCase
from harness.facts.script_exports import ScriptExport
from harness.graphs.file import GraphFile, reader_role
from harness.graphs.opening import open_file
from harness.judge import status
from harness.judge.finding import Finding, Kind
from harness.models.catalogue import Case, FunctionFile, GivenGraph, is_named, relative
from harness.models.export_options import ExportOptions
from harness.results.records import GIVEN_FILE
from harness.results.vocabulary import ExportType, Stage
from harness.runner.calls import call, workers
from harness.runner.pool import Role
from harness.runner.session import Session

_ORT_FORMAT = "it is in ONNX Runtime's own .ort format, which the harness cannot read"
_NO_EXPORT = "it comes from none of the script's exports, so there is no model to compare it with"
_UNLIKE = "it has none of an export's weights, or takes more inputs"


class AuditedScript(Struct, frozen=True):
    target: str  # a file, or the name of a module
    is_module: bool
    arguments: tuple[str, ...]
    bindings: dict[str, str] = {}  # for names in its files, the model's

    @property
    def name(self) -> str:
        return self.target if self.is_module else relative(Path(self.target))

    @property
    def known_file(self) -> Path:
        """The file of its `[[known]]` entries. That of a module is in the current folder."""
        return Path(f"{self.target}.toml") if self.is_module else Path(self.target).with_suffix(".toml")

    @property
    def command(self) -> tuple[str, ...]:
        bound = [f"--bind={theirs}={ours}" for theirs, ours in self.bindings.items()]
        target = ("-m", self.target, "--") if self.is_module else ("--", self.name)
        return ("audit", *bound, *target, *self.arguments)


def script_of(words: Sequence[str], module: str | None, bindings: dict[str, str]) -> AuditedScript:
    """Without a module, the first word is the script."""
    if module is not None:
        if not all(part.isidentifier() for part in module.split(".")):
            raise UsageError(f"-m {module} is not the name of a module")
        return AuditedScript(module, True, tuple(words), bindings)
    if not words:
        raise UsageError("give the script to run, or -m MODULE")
    if not (path := Path(words[0]).expanduser()).is_file():
        raise UsageError(f"{words[0]}: no such file")
    return AuditedScript(str(path), False, tuple(words[1:]), bindings)


class _LeftFile(Struct, frozen=True):
    written: Written
    graph: GraphFile

    @property
    def shown(self) -> str:
        return relative(Path(self.written.path))


class ScriptCases:
    def __init__(self, session: Session, script: AuditedScript, role: Role, run: ScriptRun) -> None:
        self._session, self._script, self._role, self._run = session, script, role, run
        self._names: dict[str, collections.Counter[str]] = collections.defaultdict(collections.Counter)
        self.names_in_files: set[str] = set()  # of the inputs and outputs of every graph that has been opened

    def cases(self, problems: list[str]) -> list[Case]:
        """Every file that the script left becomes a case or a problem."""
        graphs = self._exported_graphs(problems)
        files, cases = self._left_files(problems)
        exported = []
        for number, export in enumerate(self._run.exports):
            same = [file for file in files if self._unchanged_export(file, graphs) == number]
            own = min(same, key=lambda file: file.written.path != export.destination, default=None)
            place = own.written.path if own else export.destination
            shown = relative(Path(place)) if place else f"export {number + 1}"
            exported.append(self._of_export(export, graphs.get(number), shown))
            files = [file for file in files if file is not own]
        try:
            lineages = self._lineages(files, graphs)
        except HarnessError as error:
            problems.append(str(error))
            return exported + cases
        for file, found in zip(files, lineages, strict=True):
            if not found.exports:
                cases.append(self._unjudged(file.written, _NO_EXPORT))
                continue
            takes_more = len(file.graph.facts.inputs) > max(len(graphs[one].facts.inputs) for one in found.exports)
            if self._is_waived(file.written) and (takes_more or not found.is_sure):
                cases.append(self._unjudged(file.written, _UNLIKE))
            else:
                cases += [self._of_file(exported[number], graphs[number], file, found) for number in found.exports]
        return exported + cases

    def _exported_graphs(self, problems: list[str]) -> dict[int, GraphFile]:
        graphs = {}
        for number, export in enumerate(self._run.exports):
            try:
                if export.kept:
                    graphs[number] = self._opened(export.kept, "the exported graph")
            except UsageError as error:
                problems.append(f"{self._script.name}: {error}")
        return graphs

    def _left_files(self, problems: list[str]) -> tuple[list[_LeftFile], list[Case]]:
        """Return the files that open, and the cases of those that do not and are no problem of the run."""
        failed = {export.destination for export in self._run.exports if not export.kept}
        files, cases = [], []
        for written in self._run.written:
            if written.is_ort_format:
                cases.append(self._unjudged(written, _ORT_FORMAT))
                continue
            try:
                files.append(_LeftFile(written, self._opened(written.stored, relative(Path(written.path)))))
            except (UsageError, HarnessError) as error:
                if self._is_waived(written):
                    cases.append(self._unjudged(written, str(error)))
                elif written.path not in failed:  # which has the failing cell of its export
                    problems.append(f"{self._script.name}: {error}")
        return files, cases

    def _opened(self, path: str, shown: str) -> GraphFile:
        graph = open_file(self._session, Path(path), shown)
        self.names_in_files |= _ends(graph)
        return graph

    def _unchanged_export(self, file: _LeftFile, graphs: dict[int, GraphFile]) -> int | None:
        same = [number for number, graph in graphs.items() if graph.identity == file.graph.identity]
        likeliest = self._likeliest_export(file.written)
        return max(same, key=lambda number: (number == likeliest, number), default=None)

    def _likeliest_export(self, written: Written) -> int | None:
        """Return the export to choose among those that the graphs do not tell apart."""
        to_it = [number for number, export in enumerate(self._run.exports) if export.destination == written.path]
        return to_it[-1] if to_it else written.export

    def _lineages(self, files: Sequence[_LeftFile], graphs: dict[int, GraphFile]) -> list[Lineage]:
        if not (files and graphs):
            return [Lineage()] * len(files)
        originals = [graph.file for graph in graphs.values()]
        measuring = call(workers.auditing.kinship.measure, [file.graph.file for file in files], originals)
        measured = self._session.job(reader_role(self._session), measuring)
        if measured.value is None:
            raise HarnessError(f"the files of {self._script.name} could not be traced to exports: {measured.detail}")
        return [
            lineage(kinship, list(graphs), self._likeliest_export(file.written))
            for file, kinship in zip(files, measured.value, strict=True)
        ]

    def _of_export(self, export: ScriptExport, graph: GraphFile | None, shown: str) -> Case:
        export_type = next((kind for kind in ExportType if kind.value == export.export_type), ExportType.ONNX)
        given = GivenGraph(
            path=graph.path if graph else None,
            shown=shown,
            command=self._script.command,
            options=ExportOptions(export.exporter, export_type, export.opset),
            bindings=self._bindings(graph) if graph else {},
            call=export.code,
            notes=tuple(export.notes),
            finding=None if graph else self._why_no_graph(export),
            failure=export.failure,
        )
        source = FunctionFile(path=Path(export.filename), file=self._script.name, given=given)
        listed = ListedCase(self._unique(shown, export.exporter), "the script", 0, export.code, export.line)
        case = Case(source, listed, role=replace(self._role, snapshot=export.snapshot), is_captured=True)
        return as_called(self._session, case, export, graph) if graph else case

    def _of_file(self, exported: Case, original: GraphFile, file: _LeftFile, found: Lineage) -> Case:
        assert exported.given is not None
        given = replace(
            exported.given,
            path=file.graph.path,
            shown=file.shown,
            options=ExportOptions(GIVEN_FILE),
            bindings=self._bindings(file.graph),
            made_from=original,
            other_branch_judged=found.covers_branches,
        )
        name = f"{file.shown} as {exported.name}" if len(found.exports) > 1 else file.shown
        listed = dataclasses.replace(exported.listed, name=self._unique(name, GIVEN_FILE))
        return replace(exported, source=replace(exported.source, given=given), listed=listed)

    def _unjudged(self, written: Written, why: str) -> Case:
        shown = relative(Path(written.path))
        if self._is_waived(written):
            finding = Finding(Kind.NOT_APPLICABLE, Stage.COMPARE, f"{shown} is waived, and was not judged: {why}")
        else:
            said = f"{shown} was not judged: {why}. To accept that, add --waive {shlex.quote(shown)}"
            finding = Finding(Kind.FILE_UNJUDGED, Stage.COMPARE, said)
        given = GivenGraph(path=None, shown=shown, command=self._script.command, finding=finding)
        source = FunctionFile(path=Path(self._script.target), file=self._script.name, given=given)
        listed = ListedCase(self._unique(shown, GIVEN_FILE), "the script", 0, "", 0)
        return Case(source, listed, role=self._role, is_captured=True)

    def _is_waived(self, written: Written) -> bool:
        return is_named(Path(written.path), self._session.settings.waived)

    def _bindings(self, graph: GraphFile) -> dict[str, str]:
        return {theirs: ours for theirs, ours in self._script.bindings.items() if theirs in _ends(graph)}

    def _why_no_graph(self, export: ScriptExport) -> Finding:
        if export.failure:
            return status.of_export_failure(export.failure)
        if export.returned:
            return Finding(Kind.OUR_FAILURE, Stage.EXPORT, "the graph went where the harness could not read it back")
        if self._run.code is None:
            return Finding(Kind.TIMEOUT, Stage.EXPORT, "the script passed its deadline")
        return Finding(Kind.CRASH, Stage.EXPORT, f"the script's process ended with status {self._run.code}")

    def _unique(self, name: str, exporter: str) -> str:
        self._names[exporter][name] += 1
        return name if (count := self._names[exporter][name]) == 1 else f"{name}[{count}]"


def _ends(graph: GraphFile) -> set[str]:
    return {*(wanted.name for wanted in graph.facts.inputs), *graph.facts.outputs}
