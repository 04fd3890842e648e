"""Which cases a run is about: files, the functions in them, and patterns of names."""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from harness.errors import UsageError, unknown
from harness.facts import CaseFunction, Failure, ModelFile
from harness.facts.cases import ListedCase
from harness.facts.data import UsersFile
from harness.facts.draws import SharedNoise
from harness.facts.eager import Eager
from harness.files import file_digest
from harness.flags import Named
from harness.graphs.file import GraphFile
from harness.judge.compare import Reviewer
from harness.judge.finding import Finding
from harness.judge.outcome import Outcome
from harness.judge.status import users_mistake
from harness.models.export_options import ExportOptions
from harness.results.records import GIVEN_FILE
from harness.results.sample import Sample
from harness.runner.calls import call, workers
from harness.runner.pool import Role
from harness.runner.releases import Release
from harness.runner.session import Session

BUILTIN = "builtin"


class GivenGraph(Struct, frozen=True, kw_only=True):
    """A graph that is judged in place of the harness's own exports."""

    path: Path | None  # None where a script's export made none
    shown: str  # as the user knows the file
    command: tuple[str, ...]  # that judges it again: the command's name, and its arguments
    options: ExportOptions = ExportOptions(GIVEN_FILE)
    bindings: dict[str, str] = {}  # for names of the file's, the model's
    # The rest is for a script's export.
    declared: dict[str, str] = {}  # like `bindings`, for the inputs that the script named and the file may have
    made_from: GraphFile | None = None  # the exported graph, if this is a file that was made from it
    call: str = ""
    notes: tuple[str, ...] = ()
    finding: Finding | None = None  # that holds whatever the runtime
    failure: Failure | None = None  # of the exporter
    other_branch_judged: bool = False  # of a file that was merged from two exports, in a case of its own


class FunctionFile(Struct, frozen=True, kw_only=True):
    """A file of model functions, and which of them are wanted."""

    path: Path
    file: str  # as the results name it
    catalogue: str | None = None  # BUILTIN or the --cases path. None for a user's model
    stored: bool = False  # whether the store may answer for its eager runs and exports
    name: str | None = None  # of one function or one case
    given: GivenGraph | None = None
    command: tuple[str, ...] = ()  # as that of a GivenGraph, for a script whose modules the harness exports

    @property
    def for_worker(self) -> ModelFile:
        """The store itself watches any other file that a job reads."""
        search_path = [] if self.catalogue == BUILTIN else _search_path()
        return ModelFile(str(self.path), search_path, file_digest(self.path) if self.stored else None)


class Case(Struct, frozen=True):
    """A model function with one set of its parameters. Another source of cases may know more about its own."""

    source: FunctionFile
    listed: ListedCase
    arguments: dict[str, object] | None = None  # for the model function, in place of its own parameter sets
    scales: bool = True  # whether a lone example gets a second, with other floats
    lacking: str | None = None  # why there is nothing to run
    role: Role | None = None  # of the workers that hold a script's model
    is_captured: bool = False  # the model is the one that they hold, and has no function
    has_real_calls: bool = False  # its examples are the calls of a program
    noise: SharedNoise | None = None  # that eager draws, in place of torch's random numbers

    @property
    def given(self) -> GivenGraph | None:
        return self.source.given

    @property
    def name(self) -> str:
        return self.listed.name

    @property
    def key(self) -> str:
        return f"{self.source.file}:{self.name}"

    @property
    def for_worker(self) -> CaseFunction:
        listed = self.listed
        return CaseFunction(
            self.source.for_worker,
            listed.function,
            listed.variant,
            self.arguments,
            self.scales,
            captured=self.is_captured,
            noise=self.noise,
        )

    @property
    def sample(self) -> Sample | None:
        return None

    @property
    def answers_alike(self) -> bool:
        """Say whether a later call owes the same answer, as it does unless that is uninitialised memory."""
        return True

    def unusable(self, observed: Outcome[Eager]) -> str | None:
        """Say why eager's failure leaves nothing to export, where it is no fault of the harness or the user."""
        return None

    def reviewer(self, eager: Eager, folder: Path) -> Reviewer | None:
        """Return what knows which of this case's outputs have more than one right answer."""
        return None


class Selection(Struct, frozen=True):
    sources: tuple[FunctionFile, ...]
    patterns: tuple[str, ...] = ()  # a case of a catalogue must match one, if there are any
    tags: tuple[str, ...] = ()  # likewise
    only_one: bool = False  # the command is about a single model

    def wants(self, case: Case) -> bool:
        if case.source.catalogue is None:
            return True
        named = not self.patterns or any(matches(pattern, case.name) for pattern in self.patterns)
        return named and (not self.tags or any(tag.lower() in map(str.lower, case.listed.tags) for tag in self.tags))

    def refuse_misspellings(self, cases: Sequence[Case]) -> None:
        """Every pattern and tag must stand for something, or a typo would quietly shrink the run."""
        cases = [case for case in cases if case.source.catalogue is not None]
        for pattern in self.patterns:
            if not any(matches(pattern, case.name) for case in cases):
                raise unknown("case", pattern, (case.listed.function for case in cases))
        tags = {tag.lower() for case in cases for tag in case.listed.tags}
        for tag in self.tags:
            if tag.lower() not in tags:
                raise unknown("tag", tag, sorted(tags))


class LoadError(UsageError):
    """A file's cases could not be listed."""


def matches(pattern: str, name: str) -> bool:
    """A pattern is part of a name, in any letter case, with * as its only wildcard."""
    name, at = name.lower(), 0
    for piece in pattern.lower().split("*"):
        at = name.find(piece, at)
        if at < 0:
            return False
        at += len(piece)
    return True


def builtin_folder() -> Path:
    """Inside the package in a wheel, and beside it in a checkout."""
    package = Path(__file__).resolve().parent.parent
    return package / "cases" if (package / "cases").is_dir() else package.parent / "cases"


def catalogue_sources(path: Path | None = None) -> tuple[FunctionFile, ...]:
    """The files of the built-in catalogue, or of the user's own: one file, or a folder with all below it."""
    folder = builtin_folder()
    if path is None or path.resolve() == folder:
        return tuple(
            FunctionFile(path=file, file=f"cases/{file.name}", catalogue=BUILTIN, stored=True)
            for file in _case_files(folder)
        )
    if not path.exists():
        raise UsageError(f"--cases {path}: no such file or folder")
    files = list(_case_files(path)) if path.is_dir() else [path]
    if not files:
        raise UsageError(f"--cases {path} holds no Python file")
    return tuple(
        FunctionFile(path=file.resolve(), file=relative(file), catalogue=relative(path), stored=True) for file in files
    )


def select_targets(targets: Iterable[str]) -> Selection:
    """Each target is FILE.py, FILE.py:NAME, or the name of a case in the built-in catalogue."""
    sources, patterns = [], []
    for target in targets:
        match = re.fullmatch(r"(.*?\.py)(?:::?(.+))?", target, re.IGNORECASE | re.DOTALL)
        if match is None and (os.sep in target or "." in target.partition("[")[0] or Path(target).is_file()):
            raise UsageError(f"{target} is not FILE.py, FILE.py:NAME or the name of a catalogue case")
        if match is None:
            patterns.append(target)
        elif not (path := Path(match[1]).expanduser()).is_file():
            raise UsageError(f"{match[1]}: no such file")
        else:
            sources.append(FunctionFile(path=path.resolve(), file=relative(path), name=match[2]))
    sources += [replace(source, stored=False) for source in catalogue_sources()] if patterns else []
    return Selection(tuple(sources), tuple(patterns))


def select_file(targets: Sequence[str], onnx: Path | None, bindings: Mapping[str, str]) -> Selection:
    """Select the targets. With `onnx`, that file is to be judged against the one model that they name."""
    selection = select_targets(targets)
    if onnx is None:
        if bindings:
            raise UsageError("--bind pairs the names of a file with the model's: give the file with --onnx")
        return selection
    if len(selection.sources) != 1 or selection.patterns:
        raise UsageError("--onnx judges one file against one model: give a single FILE.py:NAME")
    if not (path := onnx.expanduser()).is_file():
        raise UsageError(f"--onnx {onnx}: no such file")
    bound = [word for theirs, ours in bindings.items() for word in ("--bind", f"{theirs}={ours}")]
    command = ("check", "--onnx", relative(path), *bound, "--", *targets)
    given = GivenGraph(path=path.absolute(), shown=relative(path), command=command, bindings=dict(bindings))
    return Selection((replace(selection.sources[0], given=given),), only_one=True)


def list_cases(session: Session, release: Release, source: FunctionFile) -> list[Case]:
    function = source.name.partition("[")[0] if source.name else None
    outcome = session.job(release.role(), call(workers.model.functions.list_cases, source.for_worker, function))
    listing = outcome.value
    if listing is None or listing.failure:
        why = users_mistake(listing.failure) if listing and listing.failure else outcome.detail
        raise LoadError(f"cannot load {source.file} with torch {release.version}: {why}")
    cases = [Case(source, listed) for listed in listing.cases if source.name in (None, listed.function, listed.name)]
    if source.name and not cases:
        choices = [listed.name for listed in listing.cases] or listing.functions
        raise LoadError(f"{source.file}: {unknown('model function', source.name, choices)}")
    if not cases and source.catalogue is None:
        raise LoadError(
            f"{source.file} has no model function: a public function that takes no argument and ends with "
            f"`return model, example`. To name any other, write {source.file}:NAME"
        )
    return cases


def users_file(named: Named) -> UsersFile:
    shown = str(named._replace(path=Path(relative(named.path))))
    return UsersFile(str(named.path.absolute()), shown, named.function, _search_path())


def _search_path() -> list[str]:
    return [os.path.abspath(entry) for entry in (*os.environ.get("PYTHONPATH", "").split(os.pathsep), ".") if entry]


def relative(path: Path) -> str:
    try:
        return Path(os.path.relpath(path)).as_posix()
    except ValueError:  # on another drive
        return path.name


def is_named(path: Path, names: Iterable[str]) -> bool:
    """A user names a file by its own name, or by any spelling of its path."""
    return any(name == path.name or os.path.abspath(name) == os.path.abspath(path) for name in names)


def _case_files(folder: Path) -> Iterable[Path]:
    for path in sorted(folder.rglob("*")):
        parts = path.relative_to(folder).parts
        hidden = any(part.startswith(("_", ".")) for part in parts) or "site-packages" in parts
        if path.suffix.lower() == ".py" and not hidden and path.name != "conftest.py":
            yield path
