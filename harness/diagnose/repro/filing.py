"""Running a script where its requirements are installed, and writing it out only if it fails as it should."""

import difflib
import json
import re
import tempfile
import threading
from pathlib import Path

from msgspec import Struct

from harness.diagnose.repro.markdown import Filing, issue_text
from harness.diagnose.repro.script import COMPARE, EXPORT, RUN, Script
from harness.diagnose.repro.user_source import user_source
from harness.engine.ledger import holds_users_code
from harness.engine.trial import Trial
from harness.environments.combined import telling_pins, with_runtime
from harness.environments.environment import Environment
from harness.environments.matrix import matrix
from harness.errors import BrokenEnvironmentError
from harness.facts import File
from harness.facts.explain import ScriptEnding
from harness.files import check_replaceable, check_writable, write_atomically
from harness.graphs.running import runtime_role
from harness.judge import status
from harness.judge.finding import MISFITS, Finding
from harness.judge.messages import root_cause, signature
from harness.judge.outcome import End, Outcome
from harness.results.explanation import Repro
from harness.results.vocabulary import Stage, Status
from harness.runner.calls import call, workers
from harness.runner.pool import Role
from harness.runner.releases import torch_role

FOLDER = "repro"
OUR_FILE = re.compile(r"`uv run .+\.py` exits non-zero while the bug is there\.")  # in a script, and in its text
_OUR_NAME = re.compile(r".+-[0-9a-f]{4,6}\.(py|md)")
LONGEST_SHOWN = 20_000  # characters of a script that the results hold
SAME_WORDING = 40  # characters in a row that two errors share if they are the same one


class Filed(Struct, frozen=True, kw_only=True):
    path: str = ""  # within --out. Empty if the script was not written
    text: str = ""
    problem: str = ""
    is_private: bool = False  # it holds the user's whole file

    @property
    def repro(self) -> Repro | None:
        """As the results hold it."""
        is_shown = len(self.text) <= LONGEST_SHOWN and not self.is_private
        return Repro(path=self.path, text=self.text if is_shown else "") if self.path else None


class Filer:
    """Safe to use from several threads, for one torch release after another."""

    def __init__(self) -> None:
        self._lock, self._started = threading.Lock(), dict[str, Environment]()

    def file(self, trial: Trial, script: Script, filing: Filing) -> Filed:
        role = self._role(trial, script)
        if not isinstance(role, Role):
            return Filed(problem=f"it could not be tried: {role}")
        pins = telling_pins(role.environment, matrix().runtime_named(script.runtime).packages if script.runtime else ())
        python = ".".join(role.environment.inventory.python.split(".")[:2])
        text = _header(python, pins, filing.stem) + script.body
        draft = Path(tempfile.mkdtemp(dir=trial.scratch)) / "repro.py"
        draft.write_text(text, encoding="utf-8")
        module = script.runtime and matrix().runtime_named(script.runtime).module
        outcome = trial.session.job(role, call(workers.diagnose.scripts.run, File(str(draft)), module), trial.scratch)
        said = _said(outcome)
        if not _as_it_should(script, outcome):
            return Filed(problem=f"run on its own, it does not fail as the cell does ({said.splitlines()[0]})")
        path = trial.session.settings.out / FOLDER / f"{filing.stem}.py"
        for target in (path, path.with_suffix(".md")):
            check_replaceable(target, OUR_FILE)
        write_atomically(path, text.encode())
        versions = [f"Python {role.environment.inventory.python} on {role.environment.inventory.platform}", *pins]
        issue = issue_text(script, filing, text, said, versions)
        write_atomically(path.with_suffix(".md"), issue.encode())
        holds_model_file = _holds_model_file(trial, text)
        return Filed(path=f"{FOLDER}/{path.name}", text=text, is_private=holds_model_file)

    def _role(self, trial: Trial, script: Script) -> Role | BrokenEnvironmentError:
        session, release, settings = trial.session, trial.release, trial.session.settings
        if script.exporter is None:
            assert script.runtime is not None
            return runtime_role(session, script.runtime)
        if script.runtime is None:
            return release.role(script.exporter)
        constant = matrix().runtime_named(script.runtime).environment
        if constant in matrix().constant and matrix().constant[constant].target:
            return BrokenEnvironmentError(f"no environment holds both torch and {script.runtime}")
        both = session.once(
            (FOLDER, release.environment.id, constant),
            lambda: with_runtime(
                release.environment, constant, settings.requirements, may_build=settings.build_for_scripts
            ),
        )
        if not isinstance(both, Environment):
            return both
        with self._lock:
            for key, earlier in list(self._started.items()):
                if earlier.torch != both.torch:
                    session.pool.release(self._started.pop(key))
            self._started[both.id] = both
        # A command that files many scripts would spend most of each on importing the runtime.
        module = matrix().runtime_named(script.runtime).module
        preloads = (f"harness.workers.runtimes.{module}",) if settings.bulk and module.isidentifier() else ()
        return torch_role(both, script.exporter, preloads)


def check_repro_folder(out: Path) -> None:
    """Before any work, refuse a file of the user's that has a name which a script could get."""
    check_writable(out / FOLDER)
    for path in (out / FOLDER).glob("*"):
        if _OUR_NAME.fullmatch(path.name):
            check_replaceable(path, OUR_FILE)


def _holds_model_file(trial: Trial, text: str) -> bool:
    """A script may have moved some of the file's lines."""
    if trial.case.given or not holds_users_code(trial):
        return False
    return all(line.strip() in text for line in user_source(trial.case).splitlines())


def _header(python: str, pins: list[str], stem: str) -> str:
    lines = ["/// script", f'requires-python = "=={python}.*"', "dependencies = ["]
    lines += [*(f"    {json.dumps(pin)}," for pin in pins), "]", "///"]
    return (
        "".join(f"# {line}\n" for line in lines)
        + f'"""`uv run {stem}.py` exits non-zero while the bug is there."""\n\n'
    )


def _as_it_should(script: Script, outcome: Outcome[ScriptEnding]) -> bool:
    finding, ending = script.finding, outcome.value
    if finding.status is Status.CRASH:
        return outcome.end is End.CRASH and outcome.detail in finding.said
    if ending is None or ending.failure is None:
        return False
    kind = ending.failure.chain[0].type
    if finding.status is Status.MISMATCH:
        return COMPARE in ending.functions and kind == "AssertionError"
    if finding.stage is Stage.EXPORT:
        return EXPORT in ending.functions and _essence(status.of_export_failure(ending.failure)) == _essence(finding)
    if finding.status is Status.UNSUPPORTED:
        return RUN in ending.functions and bool(ending.lacks)
    # The runtime may be an older release here, which words its errors otherwise. It calls a misfit a wrong argument.
    misfit = finding.kind in MISFITS and kind == "InvalidArgument"
    said = root_cause(ending.failure)
    shared = difflib.SequenceMatcher(None, said, finding.said, autojunk=False).find_longest_match().size
    return RUN in ending.functions and (misfit or shared >= min(len(said), SAME_WORDING))


def _essence(finding: Finding) -> object:
    return finding.kind, finding.operators, signature(finding.said)


def _said(outcome: Outcome[ScriptEnding]) -> str:
    failure = outcome.value and outcome.value.failure
    if not failure:
        return outcome.detail or "it finds no bug"
    link = failure.chain[0]
    return f"{link.type}: {link.message.strip()}" if link.type == "AssertionError" else root_cause(failure)
