"""Running a script again, with files in the place of its modules."""

import contextlib
import dataclasses
import shutil
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from harness.errors import HarnessError
from harness.facts.programs import Watching
from harness.files import file_digest
from harness.graphs.running import runtime_module, runtime_role
from harness.programs.pieces import Program
from harness.programs.running import Ran
from harness.runner.calls import call, workers


def run_on_files(program: Program, watching: Watching, runtime: str) -> Ran:
    """The graphs run in the runtime's own worker, which the script reaches through a socket."""
    session = program.session
    folder = Path(tempfile.mkdtemp(dir=session.store.scratch))
    address, stop = folder / "socket", folder / "stop"
    serving = call(workers.programs.serving.serve, runtime_module(session, runtime), str(address), str(stop))
    with ThreadPoolExecutor(1) as thread:
        served = thread.submit(session.long_job, runtime_role(session, runtime), serving, folder)
        try:
            while not (address.exists() or served.done()):
                time.sleep(0.01)
            if served.done():
                raise HarnessError(f"{runtime} did not start: {served.result().detail}")
            title = f"running {program.script.name} on the files, in {runtime}"
            return program.run(dataclasses.replace(watching, socket=str(address)), title)
        except BaseException:
            session.pool.stop()
            raise
        finally:
            stop.touch()


@contextlib.contextmanager
def files_kept(first: Ran, scratch: Path) -> Iterator[None]:
    """Where the machine gives no private view, put back what the first run wrote once the others are over."""
    folder = Path(tempfile.mkdtemp(dir=scratch))
    written = [] if first.facts.is_private else [one for one in first.facts.written if Path(one.path).is_file()]
    for one in written:
        shutil.copy2(one.path, folder / one.digest)
    try:
        yield
    finally:
        for one in written:
            if not Path(one.path).is_file() or file_digest(Path(one.path)) != one.digest:
                Path(one.path).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy2(folder / one.digest, one.path)
