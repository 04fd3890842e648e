"""The cases of one run of a script: each export, and each file that it changed or made from one."""

import collections
import dataclasses
from collections.abc import Sequence
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from harness.auditing.binding import as_called
from harness.engine.catalogue import Case, GivenGraph, Source, relative
from harness.engine.export_call import ExportOptions
from harness.engine.given.opening import open_file
from harness.engine.graph import GraphFile
from harness.engine.pool import Role
from harness.engine.session import Session
from harness.errors import UsageError
from harness.facts import ListedCase
from harness.facts.auditing import ScriptRun
from harness.facts.script_exports import ScriptExport
from harness.judge import status
from harness.judge.finding import Finding, Kind
from harness.progress import say
from harness.results.records import GIVEN_FILE
from harness.results.vocabulary import ExportType, Stage


class Script(Struct, frozen=True):
    target: str  # a file, or the name of a module
    is_module: bool
    arguments: tuple[str, ...]
    bindings: dict[str, str] = {}  # for names in its files, the model's

    @property
    def name(self) -> str:
        return self.target if self.is_module else relative(Path(self.target))

    @property
    def command(self) -> tuple[str, ...]:
        bound = [f"--bind={theirs}={ours}" for theirs, ours in self.bindings.items()]
        target = ("-m", self.target, "--") if self.is_module else ("--", self.name)
        return ("audit", *bound, *target, *self.arguments)


def script_of(words: Sequence[str], module: str | None, bindings: dict[str, str]) -> Script:
    """Without a module, the first word is the script."""
    if module is not None:
        if not all(part.isidentifier() for part in module.split(".")):
            raise UsageError(f"-m {module} is not the name of a module")
        return Script(module, True, tuple(words), bindings)
    if not words:
        raise UsageError("give the script to run, or -m MODULE")
    if not (path := Path(words[0]).expanduser()).is_file():
        raise UsageError(f"{words[0]}: no such file")
    return Script(str(path), False, tuple(words[1:]), bindings)


class ScriptCases:
    def __init__(self, session: Session, script: Script, role: Role, run: ScriptRun) -> None:
        self._session, self._script, self._role, self._run = session, script, role, run
        self._names: dict[str, collections.Counter[str]] = collections.defaultdict(collections.Counter)

    def cases(self, problems: list[str]) -> list[Case]:
        kept = [self._opened(export.kept, "the exported graph", problems) for export in self._run.exports]
        left = [file for file in self._run.written if Path(file.path).is_file()]
        graphs = {file.path: self._opened(file.path, relative(Path(file.path)), problems) for file in left}
        cases = []
        for number, (export, graph) in enumerate(zip(self._run.exports, kept, strict=True)):
            its = {file.path: found for file in left if file.export == number and (found := graphs[file.path])}
            same = [path for path, found in its.items() if graph and found.identity == graph.identity]
            place = same[0] if same and export.destination not in same else export.destination
            exported = self._of_export(export, graph, relative(Path(place)) if place else f"export {number + 1}")
            cases.append(exported)
            for path, found in its.items() if graph else ():
                assert graph is not None
                shares_inputs = {one.name for one in found.facts.inputs} & {one.name for one in graph.facts.inputs}
                if path not in same and (shares_inputs or path == export.destination or not export.destination):
                    cases.append(self._of_file(exported, found))
                elif path not in same:
                    say(f"{relative(Path(path))} is not judged, since it shares no input with an export.")
        return cases

    def sidecars(self, path: Path) -> list[str]:
        graph = self._opened(str(path), path.name, [])
        return list(graph.sidecars) if graph else []

    def _opened(self, path: str | None, shown: str, problems: list[str]) -> GraphFile | None:
        try:
            return open_file(self._session, Path(path), shown) if path else None
        except UsageError as error:
            failed = {export.destination for export in self._run.exports if not export.kept}
            problems.extend([] if path in failed else [f"{self._script.name}: {error}"])
            return None

    def _of_export(self, export: ScriptExport, graph: GraphFile | None, shown: str) -> Case:
        export_type = next((kind for kind in ExportType if kind.value == export.export_type), ExportType.ONNX)
        given = GivenGraph(
            path=graph.path if graph else None,
            shown=shown,
            command=self._script.command,
            options=ExportOptions(export.exporter, export_type, export.opset),
            call=export.code,
            notes=tuple(export.notes),
            finding=None if graph else self._why_no_graph(export),
            failure=export.failure,
        )
        source = Source(path=Path(export.filename), file=self._script.name, given=given)
        listed = ListedCase(self._unique(shown, export.exporter), "the script", 0, export.code, export.line)
        case = Case(source, listed, role=replace(self._role, snapshot=export.snapshot))
        return as_called(self._session, case, export, graph) if graph else case

    def _of_file(self, exported: Case, graph: GraphFile) -> Case:
        assert exported.given is not None
        shown = relative(graph.path)
        given = replace(exported.given, path=graph.path, shown=shown, options=ExportOptions(GIVEN_FILE))
        listed = dataclasses.replace(exported.listed, name=self._unique(shown, GIVEN_FILE))
        return replace(exported, source=replace(exported.source, given=given), listed=listed)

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
