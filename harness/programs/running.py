"""One run of an inference script."""

import json
import os
import signal
import tempfile
from pathlib import Path

from msgspec import Struct

from harness import wire
from harness.environments.environment import Environment
from harness.errors import HarnessError, UsageError
from harness.facts import File
from harness.facts.auditing import LOG, ScriptCall
from harness.facts.programs import PRINTED, RUN, TENSORS, ProgramRun, Watching
from harness.judge.status import users_mistake
from harness.programs.script import Script
from harness.progress import say, working
from harness.runner.calls import call, workers
from harness.runner.pool import Role
from harness.runner.session import Session
from harness.runner.worker import WARM_UP_SECONDS

TIMEOUTS = 12  # a script may take this many times --timeout
SHOWN_LINES = 40  # of the end of what it printed
MOST_PASSED_OVER = 5


class Ran(Struct, frozen=True):
    """A finished run. Its files last as long as the session."""

    script: Script
    facts: ProgramRun
    folder: Path
    role: Role  # whose snapshot holds the modules, if the run was asked for that

    @property
    def tensors(self) -> Path:
        return self.folder / TENSORS

    @property
    def trouble(self) -> str | None:
        """Say how the script failed, if it did."""
        facts = self.facts
        if facts.obstacle:
            return f"could not be followed: {facts.obstacle}"
        if facts.failure:
            return f"failed: {users_mistake(facts.failure)}"
        if facts.code is None:
            return f"passed its deadline of {TIMEOUTS} times --timeout"
        if facts.code:
            how = f"died of {signal.Signals(-facts.code).name}" if facts.code < 0 else f"exited with {facts.code}"
            return how + "".join(f". It last printed: {text}" for text in (self.lines(LOG) or self.lines(PRINTED))[-1:])
        return None

    def lines(self, name: str) -> list[str]:
        path = self.folder / name
        return path.read_text(errors="replace").splitlines() if path.exists() else []


def run_script(
    session: Session, environment: Environment, script: Script, watching: Watching, title: str, *, is_private: bool
) -> Ran:
    """A private run changes no file of the user's, on a machine that allows that."""
    folder, seconds = Path(tempfile.mkdtemp(dir=session.store.scratch)), TIMEOUTS * session.settings.timeout
    shared = [str(path) for path in (session.store.root, environment.bytecode, *_model_caches()) if path.is_dir()]
    started = ScriptCall(str(script.path), False, script.arguments, str(folder), seconds, is_private, shared)
    warm_up = call(workers.programs.running.run, started, watching)
    role = Role(environment, warm_up, folder.name, None, seconds + WARM_UP_SECONDS)
    with working(title):
        outcome = session.job(role, call(workers.programs.running.has_run, File(str(script.path))))
    if not watching.holds:
        session.pool.retire(role)
    if not outcome.value:
        raise HarnessError(f"{script.name} did not run: {outcome.detail}")
    return Ran(script, wire.unpacked(json.loads((folder / RUN).read_text(encoding="utf-8"))), folder, role)


def show_output(ran: Ran) -> None:
    for text in ran.lines(PRINTED)[-SHOWN_LINES:] + (ran.lines(LOG)[-SHOWN_LINES:] if ran.trouble else []):
        say(f"  | {text}")


def require_calls(ran: Ran, wanted: str = "torch module") -> None:
    """Refuse a script that failed, or that made no call to follow."""
    if ran.trouble:
        raise UsageError(f"{ran.script.name} {ran.trouble}")
    if ran.facts.pieces:
        return
    passed_over = "; ".join(f"{one.module}, as {one.why}" for one in ran.facts.passed_over[:MOST_PASSED_OVER])
    if passed_over:
        raise UsageError(f"{ran.script.name} calls no {wanted} to take. Passed over: {passed_over}. See --module")
    raise UsageError(f"{ran.script.name} calls no {wanted}. A call in another process is not seen")


def _model_caches() -> list[Path]:
    """What a private run downloads is kept, or each run would download it again."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    places = {"HF_HOME": cache / "huggingface", "HF_HUB_CACHE": None, "TORCH_HOME": cache / "torch"}
    return [Path(place) for name, usual in places.items() if (place := os.environ.get(name) or usual)]
