"""Run the catalogue as pytest tests, one for each cell: `pytest cases --torch 1.12 -n 2`.

A test's id is FILE::CASE::CELL, so that xdist's loadscope keeps a case's cells on one worker. Cells
travel on the test reports, so workers need share neither a store nor a folder with the controller.
"""

import contextlib
import functools
import signal
from collections.abc import Generator, Iterator
from pathlib import Path
from typing import Any

import msgspec
import pytest

from harness.diagnose.repro.filing import check_repro_folder
from harness.engine import plan
from harness.engine.ledger import Ledger
from harness.engine.run import each_release, nothing_applicable, select_cases
from harness.engine.trial import Trial
from harness.errors import HarnessError
from harness.expectations.review import Expectations
from harness.expectations.update import update_expectations
from harness.fixes.releases import other_releases
from harness.fixes.run import Advice
from harness.flags import ADVICE, split_list
from harness.models.catalogue import Case, FunctionFile, Selection, builtin_folder, catalogue_sources
from harness.models.export_options import ExportOptions
from harness.report.output import STOPPED_EARLY, check_out, write_out
from harness.results.errors import errors
from harness.results.records import Results
from harness.results.rerun import rerun_in
from harness.results.vocabulary import Status
from harness.runner.releases import Release, open_release
from harness.runner.session import Session
from harness.settings import FLAGS, SHARED_FLAGS, bulk_defaults, read_settings
from harness.signals import stop_signals
from harness.terminal.console import as_text
from harness.terminal.summary import print_totals

_CELL = pytest.StashKey[str]()
_FLAGS = [FLAGS[name] for name in SHARED_FLAGS if name != "jobs"]  # pytest has -n for that


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("harness", "the conformance catalogue")
    for flag in _FLAGS:
        kind: dict[str, Any] = {"action": "append" if flag.repeats else "store", "metavar": flag.metavar}
        kind = kind if flag.metavar else {"action": "store_true", "default": None}
        group.addoption(f"--{flag.name}", dest=f"harness_{flag.name}", help=flag.help, **kind)
    group.addoption("--tag", action="append", default=[], help="Only the cases with this tag.")
    for name, text in ADVICE.items():
        group.addoption(f"--{name}", action="store_true", help=text)
    group.addoption("--update-expectations", action="store_true", help="Rewrite the expectations from this run.")


def pytest_configure(config: pytest.Config) -> None:
    paths = [(config.invocation_params.dir / argument.partition("::")[0]).resolve() for argument in config.args]
    if any(path.is_relative_to(builtin_folder()) for path in paths):
        with _as_exit():
            config.pluginmanager.register(Catalogue(config), "harness-catalogue")


@contextlib.contextmanager
def _as_exit() -> Iterator[None]:
    try:
        yield
    except (HarnessError, OSError) as error:
        pytest.exit(str(error), returncode=2)


def _restore(number: int, handler: Any) -> None:
    signal.signal(number, handler)


class Catalogue:
    """The plugin itself. It is registered only when pytest is given the catalogue's folder or a path in it."""

    def __init__(self, config: pytest.Config) -> None:
        flags = {flag.name: config.getoption(f"harness_{flag.name}") for flag in _FLAGS}
        self.settings = read_settings(flags, bulk_defaults())
        tags = tuple(split_list("--tag", config.getoption("tag")))
        self.selection = Selection(catalogue_sources(), tags=tags)
        self.expectations = Expectations(self.selection.sources)
        self.updating: bool = config.getoption("update_expectations")
        self.advice = Advice(**{name: config.getoption(name) for name in ADVICE})
        self.follow_ups = self.advice.follow_ups()
        if not config.getoption("collectonly"):
            check_out(self.settings.out)
            if self.advice.explain:
                check_repro_folder(self.settings.out)
        self.session, self.ledger = Session(self.settings), Ledger()
        self._is_worker, self._summary = hasattr(config, "workerinput"), ""
        config.add_cleanup(self.session.close)
        if not self._is_worker:
            for number in stop_signals():
                # pytest ends its session in good order only on Ctrl-C.
                config.add_cleanup(
                    functools.partial(_restore, number, signal.signal(number, signal.default_int_handler))
                )

    @functools.cached_property
    def cases(self) -> list[tuple[Release, Case]]:
        def listed(wanted: str | Path) -> tuple[Release, list[Case]]:
            release = open_release(self.session, wanted)
            return release, select_cases(self.session, release, self.selection, self.ledger.problems)

        releases = each_release(self.session, self.selection, self.ledger, listed, stay_warm=self._is_worker)
        return [(release, case) for release, cases in releases for case in cases if plan.in_shard(self.settings, case)]

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionstart(self) -> None:
        """Build the environments now, before xdist's workers start and while progress can still be seen."""
        with _as_exit():
            if not self._is_worker and not self.cases and self.ledger.problems:
                raise HarnessError("\n".join(self.ledger.problems))

    @pytest.hookimpl(wrapper=True)
    def pytest_collect_file(self, file_path: Path, parent: pytest.Collector) -> Generator[None, Any, Any]:
        others = yield
        if file_path.resolve().parent != builtin_folder():
            return others
        sources = [source for source in self.selection.sources if source.path == file_path.resolve()]
        return [CaseFile.from_parent(parent, path=file_path, catalogue=self, source=source) for source in sources]

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(self, item: pytest.Item, call: pytest.CallInfo[None]) -> Generator[None, Any, Any]:
        report = yield
        if call.when == "call" and isinstance(item, CellTest):
            report.harness = item.stash.get(_CELL, "")
        return report

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if self._is_worker:
            return
        if saved := vars(report).pop("harness", None):
            self.ledger.absorb(msgspec.json.decode(saved, type=Results))
        elif report.failed and report.nodeid.count("::") >= 2:
            self.ledger.problems.append(f"{report.nodeid} gave no result")

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if self._is_worker or session.config.getoption("collectonly"):
            return
        if session.exitstatus == pytest.ExitCode.INTERRUPTED or session.shouldfail:
            if not self.ledger.cells and session.exitstatus == pytest.ExitCode.INTERRUPTED:
                return  # earlier results are worth more than none
            self.ledger.problems.append(STOPPED_EARLY)
        stopped = len(self.ledger.problems) if session.shouldfail else 0
        if session.exitstatus == pytest.ExitCode.NO_TESTS_COLLECTED:
            if self.cases or not self.settings.shard:
                return
            session.exitstatus = pytest.ExitCode.OK  # an empty shard of a real selection
        self.ledger.problems += nothing_applicable(self.settings, self.ledger)
        if self.advice.workarounds:
            self.ledger.cells.update(other_releases(self.ledger.cells.values()))
        results = self.ledger.results()
        lines = [as_text(lambda out: print_totals(out, results)), *(f"error: {problem}" for problem in errors(results))]
        if len(errors(results)) > min(stopped, 1):
            session.exitstatus = 2
        with _as_exit():
            if self.updating:
                lines += [
                    f"Rewrote {path}" for path in update_expectations(self.session, self.selection.sources, results)
                ]
            lines.append(f"Report: {write_out(results, self.settings.out)}")
        self._summary = "\n".join(lines)

    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        if self._summary:
            terminalreporter.section("conformance")
            terminalreporter.line(self._summary)


class CaseFile(pytest.File):
    def __init__(self, *, catalogue: Catalogue, source: FunctionFile, **rest: Any) -> None:
        super().__init__(**rest)
        self._catalogue, self._source = catalogue, source

    def collect(self) -> Iterator[pytest.Collector]:
        by_name: dict[str, list[tuple[Release, Case]]] = {}
        for release, case in self._catalogue.cases:
            if case.source == self._source:
                by_name.setdefault(case.name, []).append((release, case))
        for name, cases in by_name.items():
            # pytest takes the first bracket of an id for the start of the last part's parameters.
            plain = name.replace("[", "-").replace("]", "")
            yield CaseGroup.from_parent(self, name=plain, catalogue=self._catalogue, cases=cases)


class CaseGroup(pytest.Collector):
    """A case's cells, which share its eager run and its exports."""

    def __init__(self, *, catalogue: Catalogue, cases: list[tuple[Release, Case]], **rest: Any) -> None:
        super().__init__(**rest)
        self.catalogue, self._cases = catalogue, cases
        self.trials: dict[str, Trial] = {}

    def collect(self) -> Iterator[pytest.Item]:
        settings = self.catalogue.settings
        for release, case in self._cases:
            for options in plan.export_settings(settings, release, case):
                opset = f"opset{options.opset}" if options.opset else "default"
                for runtime in plan.runtimes(settings, release):
                    name = f"{release.version}-{options.exporter}-{options.export_type}-{opset}-{runtime}"
                    yield CellTest.from_parent(self, name=name, cell=(release.environment.id, options, runtime))

    def setup(self) -> None:
        self.trials = {
            release.environment.id: Trial(self.catalogue.session, release, case) for release, case in self._cases
        }

    def teardown(self) -> None:
        while self.trials:
            self.trials.popitem()[1].close()


class CellTest(pytest.Item):
    parent: CaseGroup

    def __init__(self, *, cell: tuple[str, ExportOptions, str], **rest: Any) -> None:
        super().__init__(**rest)
        self._cell = cell

    def runtest(self) -> None:
        environment, options, runtime = self._cell
        trial, catalogue, ledger = self.parent.trials[environment], self.parent.catalogue, Ledger()
        cell, surprise = catalogue.expectations.review(trial.cell(options, runtime))
        advised = [cell]
        for follow_up in catalogue.follow_ups:
            advised = follow_up(trial, advised)
        ledger.add(trial, advised)
        results = ledger.results()
        self.stash[_CELL] = msgspec.json.encode(results).decode()
        if cell.status is Status.HARNESS_ERROR:
            surprise = f"the harness itself failed: {cell.detail}"
        elif surprise and catalogue.updating:
            pytest.xfail(surprise)
        if surprise:
            rerun = rerun_in(results, cell)
            pytest.fail(f"{surprise}\nrerun: {rerun}", pytrace=False)
        if cell.status is Status.NOT_APPLICABLE:
            pytest.skip(cell.detail)
        if cell.known:
            pytest.xfail(f"{cell.mode if cell.status is Status.PASS else cell.status}: {cell.known.reason}")

    def repr_failure(self, excinfo: pytest.ExceptionInfo[BaseException], style: Any = None) -> Any:
        """Give an expected failure no traceback, since pytest takes longer to write one than most cells take to run."""
        return str(excinfo.value) if excinfo.errisinstance(pytest.xfail.Exception) else super().repr_failure(excinfo)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, f"{self.parent.name} {self.name}"
