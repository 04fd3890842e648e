"""Running a script in each torch release, and then the cells of what it exported."""

import signal
import tempfile
from collections.abc import Sequence
from pathlib import Path

from harness.auditing.cases import AuditedScript, ScriptCases
from harness.auditing.publishing import publish
from harness.engine.ledger import Ledger
from harness.engine.run import each_release, run_cases
from harness.environments.combined import with_runtime
from harness.environments.environment import Environment
from harness.environments.specs import constant_spec
from harness.errors import UsageError, unknown
from harness.expectations.accepting import Acceptances
from harness.facts import File
from harness.facts.auditing import LEFT, LOG, ScriptCall, ScriptRun
from harness.judge.status import users_mistake
from harness.models.catalogue import Selection
from harness.progress import say, working
from harness.runner.calls import call, workers
from harness.runner.forks import can_fork
from harness.runner.pool import Role
from harness.runner.releases import Release, open_release, wanted_releases
from harness.runner.session import Session
from harness.runner.worker import WARM_UP_SECONDS

TIMEOUTS = 12  # a script may take this many times --timeout
SHOWN_LINES = 200  # of the end of what it printed
_NO_VIEW = (
    "with several torches the script runs in a private view of the file system, so that it replaces none of your "
    "files, and this machine refuses one ({cause}). Docker's default profile and Ubuntu's AppArmor forbid the user "
    "namespace that it needs. Audit one torch at a time, which lets the script write as it always does"
)


def audit(session: Session, script: AuditedScript, ledger: Ledger) -> None:
    """Fill the ledger. A script that exports nothing, or that fails outside an export, is one of its problems."""
    if not can_fork():
        raise UsageError(
            "`harness audit` holds each model in a fork of the script, and so needs Linux. "
            "Run the script, and then `harness check --onnx`"
        )
    acceptances = Acceptances({script.name: script.known_file}, whole={script.name})
    left: dict[str, Path] = {}
    try:
        _audit_each(session, script, ledger, left, acceptances)
        acceptances.review(ledger)
    finally:  # only now, so that no run sees the files of an earlier one
        for version, folder in left.items():
            say(f"The files of torch {version} are in {publish(folder, session.settings.out, version)}.")


def _audit_each(
    session: Session, script: AuditedScript, ledger: Ledger, left: dict[str, Path], acceptances: Acceptances
) -> None:
    """Put in `left`, by the version of torch, the folder of what each run wrote in a private view."""
    several = len(wanted_releases(session.settings)) > 1
    names: set[str] = set()

    def opened(wanted: str | Path) -> tuple[Release, Environment]:
        """Scripts often check or quantise their file, so an ONNX Runtime that --with names goes beside torch too."""
        release, requirements = open_release(session, wanted), session.settings.requirements
        if not (release.environment.folder and constant_spec("ort", requirements).added):
            return release, release.environment
        both = with_runtime(release.environment, "ort", requirements)
        if not isinstance(both, Environment):
            raise both
        return release, both

    for release, environment in each_release(session, Selection(()), ledger, opened):
        folder, seconds = Path(tempfile.mkdtemp(dir=session.store.scratch)), TIMEOUTS * session.settings.timeout
        shared = [str(path) for path in (session.store.root, environment.bytecode) if path.is_dir()]
        started = ScriptCall(script.target, script.is_module, script.arguments, str(folder), seconds, several, shared)
        role = Role(
            environment, call(workers.auditing.script.run, started), folder.name, None, seconds + WARM_UP_SECONDS
        )
        with working(f"torch {release.version}: running {script.name}"):
            outcome = session.job(role, call(workers.auditing.script.outcome, File(script.target)))
        printed = (folder / LOG).read_text(errors="replace").splitlines() if (folder / LOG).exists() else []
        for text in printed[-SHOWN_LINES:]:
            say(f"  | {text}")
        if outcome.value is None:
            ledger.problems.append(f"{script.name} did not run on torch {release.version}: {outcome.detail}")
            continue
        if outcome.value.refused:
            raise UsageError(_NO_VIEW.format(cause=outcome.value.refused))
        if (folder / LEFT).exists():
            left[release.version] = folder / LEFT
        found = ScriptCases(session, script, role, outcome.value)
        try:
            ledger.problems += _problems(script, release, outcome.value, printed)
            run_cases(session, release, found.cases(ledger.problems), ledger, [acceptances.judge_the_rest])
        finally:
            session.pool.release(environment)
        names |= found.names_in_files
    if names:
        for name in sorted(script.bindings.keys() - names):
            ledger.problems.append(f"--bind: {unknown('input or output of any file', name, sorted(names))}")


def _problems(script: AuditedScript, release: Release, run: ScriptRun, printed: Sequence[str]) -> list[str]:
    """A failure inside an export is no problem of the run: it is that export's cell."""
    about = f"{script.name} on torch {release.version}"
    if run.ended_by_export or (run.exports and not run.exports[-1].returned):
        return []
    when = "after its last export" if run.exports else "before it exported anything"
    if run.failure:
        return [f"{about} failed {when}: {users_mistake(run.failure)}"]
    if run.code is None:
        return [f"{about} passed its deadline of {TIMEOUTS} times --timeout {when}"]
    if run.code:
        how = f"died of {signal.Signals(-run.code).name}" if run.code < 0 else f"exited with {run.code}"
        return [f"{about} {how} {when}" + "".join(f". It last printed: {text}" for text in printed[-1:])]
    unseen = "it never called torch.onnx.export. An export in another process is not seen, so audit that one"
    return [] if run.exports else [f"{about} exported nothing: {unseen}"]
