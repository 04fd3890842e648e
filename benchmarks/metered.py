"""The `harness` command, which on leaving writes its own cost and the jobs it had done to the file $METER."""

import atexit
import collections
import json
import os
import resource
import sys
import time
from pathlib import Path

from harness.cli import main
from harness.facts import CaseFunction
from harness.runner.calls import Job
from harness.runner.worker import Reply, Worker

jobs: collections.Counter[str] = collections.Counter()
perform = Worker.perform


def counted(self: Worker, call: Job[object], folder: Path, timeout: float, memory: int) -> Reply:
    files = [Path(each.file.path).name for each in call.positional if isinstance(each, CaseFunction)]
    jobs[" ".join([call.handler, *files])] += 1
    return perform(self, call, folder, timeout, memory)


@atexit.register
def write() -> None:
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    Path(os.environ["METER"]).write_text(json.dumps({"cpu": time.process_time(), "peak": peak, "jobs": jobs}))


Worker.perform = counted
main()
