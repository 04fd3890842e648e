"""Collecting a run's cells, with the records that they refer to."""

import datetime
from collections.abc import Iterable

from msgspec.structs import replace

from harness.engine.trial import Trial
from harness.environments.environment import Environment
from harness.environments.matrix import matrix
from harness.files import digest
from harness.models.catalogue import relative, users_file
from harness.results import quoting
from harness.results.records import CaseRecord, Cell, CellKey, EnvironmentRecord, Results, Shard, cell_order
from harness.runner.releases import Release
from harness.runner.session import Session
from harness.settings import USUAL_PROBES, Settings


class Ledger:
    def __init__(self) -> None:
        self.cells: dict[CellKey, Cell] = {}
        self.problems: list[str] = []
        self.stale: list[str] = []
        self.shards: tuple[Shard, ...] = ()
        self.written: list[Cell] | None = None  # the cells of the files that `export` wrote, once it has ended
        self._environments: dict[str, EnvironmentRecord] = {}
        self._cases: dict[str, CaseRecord] = {}

    def add(self, trial: Trial, cells: Iterable[Cell]) -> None:
        case, release = trial.case, trial.release
        is_private = holds_users_code(trial)
        self._cases[case.key] = CaseRecord(
            source="" if is_private else case.listed.source,
            digest=digest(case.listed.source) if is_private else "",
            line=case.listed.line,
            catalogue=case.source.catalogue,
            tags=tuple(case.listed.tags),
            link=case.listed.link,
            rtol=trial.tolerance.rtol,
            atol=trial.tolerance.atol,
            probe_flags=judging_flags(trial.session.settings, is_users=case.source.catalogue is None),
            command=case.given.command if case.given else case.source.command,
        )
        self._environments[release.environment.id] = _torch_record(release, trial.session.settings)
        for cell in cells:
            if not self._environments.keys() >= set(cell.environments):
                environment = trial.session.constant(matrix().runtime_named(cell.runtime).environment)
                assert isinstance(environment, Environment)
                self._environments[environment.id] = _record(environment)
            self.cells[cell.key] = _shareable(trial, cell) if is_private else cell

    def add_comparison(self, session: Session, cell: Cell, command: tuple[str, ...]) -> None:
        """The reference always runs beside ONNX Runtime, and the file wherever its runtime does."""
        settings = session.settings
        flags = judging_flags(replace(settings, probes=USUAL_PROBES, probe_nan=False), is_users=True)
        self._cases[cell.case_key] = CaseRecord(
            source="", line=0, rtol=settings.rtol, atol=settings.atol, probe_flags=flags, command=command
        )
        names = [
            "ort",
            *(matrix().runtime_named(name).environment for name in settings.runtimes if name == cell.runtime),
        ]
        used = [found for found in map(session.constant, dict.fromkeys(names)) if isinstance(found, Environment)]
        self._environments.update(
            (environment.id, _with_own_runtime(_record(environment), settings)) for environment in used
        )
        self.cells[cell.key] = replace(cell, environments=tuple(environment.id for environment in used))

    def add_program(self, session: Session, release: Release, cell: Cell, command: tuple[str, ...]) -> Cell:
        """Add the cell of a whole script's run on files, and return it as it was added."""
        settings, runner = session.settings, session.constant(matrix().runtime_named(cell.runtime).environment)
        assert isinstance(runner, Environment)
        flags = judging_flags(settings, is_users=True)
        self._cases[cell.case_key] = CaseRecord(
            source="", line=0, rtol=settings.rtol, atol=settings.atol, probe_flags=flags, command=command
        )
        self._environments[release.environment.id] = _torch_record(release, settings)
        self._environments.setdefault(runner.id, _record(runner))
        cell = replace(cell, environments=tuple(dict.fromkeys((release.environment.id, runner.id))))
        self.cells[cell.key] = quoting.shareable(cell, ())
        return cell

    def absorb(self, results: Results) -> None:
        """Add what another process collected."""
        self._environments.update(results.environments)
        self._cases.update(results.cases)
        self.cells.update((cell.key, cell) for cell in results.cells)
        self.problems += results.problems
        self.shards = results.shards or self.shards

    def results(self) -> Results:
        return Results(
            created=datetime.datetime.now(datetime.timezone.utc).isoformat(timespec="seconds"),
            environments=dict(sorted(self._environments.items())),
            cases=dict(sorted(self._cases.items())),
            shards=self.shards,
            problems=tuple(dict.fromkeys(map(quoting.without_excerpt, self.problems))),
            stale=tuple(dict.fromkeys(self.stale)),
            cells=sorted(self.cells.values(), key=cell_order),
        )


def holds_users_code(trial: Trial) -> bool:
    """A catalogue is there to be shown, and the bulk commands write their other cases themselves."""
    return trial.case.source.catalogue is None and not trial.session.settings.bulk


def _shareable(trial: Trial, cell: Cell) -> Cell:
    path = trial.case.source.path
    code = [path.read_text(encoding="utf-8", errors="replace")] if path.is_file() else []
    if trial.case.given:
        return quoting.shareable(replace(cell, call=quoting.export_statement(cell.call)), code)
    return quoting.shareable(cell, code)


def judging_flags(settings: Settings, *, is_users: bool) -> tuple[str, ...]:
    flags = [] if settings.probes == (USUAL_PROBES if is_users else 0) else ["--probes", str(settings.probes)]
    if settings.probes:
        for bound in settings.bounds:
            flags += [
                "--bound",
                f"{bound.name}={'..'.join('' if end is None else f'{end:.17g}' for end in (bound.low, bound.high))}",
            ]
        flags += [f"--equal-axes={equal}" for equal in settings.equal_axes]
    flags += [minimum.flag for minimum in settings.minimums]
    flags += [f"--state={pair}" for pair in settings.state]
    if settings.steps is not None:
        flags.append(f"--steps={settings.steps}")
    for name, named in (("inputs", settings.inputs), ("metric", settings.metric)):
        if named:
            flags.append(f"--{name}={users_file(named).shown}")
    if settings.min_share < 1:
        flags.append(f"--min-share={settings.min_share!r}")
    flags += [f"--provider-option={option}" for option in settings.provider_options]
    flags += [f"--waive={name}" for name in settings.waived]
    return (*flags, *(["--probe-nan"] if settings.probes and settings.probe_nan else []))


def _record(environment: Environment) -> EnvironmentRecord:
    inventory = environment.inventory
    return EnvironmentRecord(
        python=inventory.python,
        platform=inventory.platform,
        packages=inventory.packages,
        requirements=environment.added,
    )


def _torch_record(release: Release, settings: Settings) -> EnvironmentRecord:
    environment = release.environment
    return replace(
        _with_own_runtime(_record(environment), settings),
        torch=release.version,
        exporters=tuple(release.abilities.opsets),
        caffe2=release.abilities.caffe2,
        interpreter=None if environment.folder else relative(environment.python),
    )


def _with_own_runtime(record: EnvironmentRecord, settings: Settings) -> EnvironmentRecord:
    return replace(
        record,
        ort_library=relative(settings.ort_library) if settings.ort_library else None,
        runtime_python=relative(settings.runtime_python) if settings.runtime_python else None,
    )
