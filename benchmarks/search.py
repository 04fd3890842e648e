"""`harness search graphs` beside NNSmith: the same torch, exporter, ONNX Runtime and CPU time, for three seeds.

python benchmarks/search.py FOLDER [SECONDS]

Each search has SECONDS (by default 120) on 2 workers, and NNSmith then gets the CPU time that the search used.
Both sides' findings are listed and kept in FOLDER. Which of them share a root cause is for the reader to decide.
"""

import collections
import json
import os
import re
import sys
from pathlib import Path

from msgspec.structs import replace
from timing import timed

from harness.environments.build import ensure
from harness.environments.environment import worker_environ
from harness.environments.matrix import matrix
from harness.environments.specs import constant_spec, torch_spec
from harness.home import home

HERE = Path(__file__).resolve().parent
SEEDS = (1, 2, 3)


def ours(folder: Path, seed: int, seconds: str) -> float:
    """Search with an empty store, list the findings, and return the CPU time."""
    own = folder / f"home{seed}"
    own.mkdir(parents=True)
    (own / "environments").symlink_to(home() / "environments", target_is_directory=True)
    targets = ("--torch", "latest", "--exporter", "torchscript", "--runtime", "ort,ort-noopt", "-j", "2")
    search = ("search", "graphs", *targets, "--seed", str(seed), "--budget", seconds, "--out", f"harness{seed}")
    environ = {**os.environ, "HARNESS_HOME": str(own), "COLUMNS": "400"}
    cost = timed(sys.executable, "-m", "harness", *search, cwd=folder, env=environ)
    graphs = int(re.findall(r"in ([\d,]+) draws\. ", cost.out)[-1].replace(",", ""))
    _heading("harness", seed, graphs, cost.cpu)
    for finding in re.findall(r"^graphs: (.*)", cost.out, re.MULTILINE):
        print(f"- {finding}")
    return cost.cpu


def theirs(folder: Path, seed: int, seconds: float) -> None:
    [ort] = [pin for pin in constant_spec("ort").pins.split() if pin.startswith("onnxruntime==")]
    rival = ensure(replace(torch_spec(matrix().versions[-1]), added=(ort, "nnsmith==0.1.0"), locked=False))
    script = (HERE / "rivals" / "for_nnsmith.py", str(seed), str(seconds), f"nnsmith{seed}")
    environ = {**worker_environ(own=False), "XDG_CACHE_HOME": str(folder)}
    found = json.loads(timed(rival.python, *script, worst_status=0, cwd=folder, env=environ).out.splitlines()[-1])
    _heading("NNSmith", seed, found["graphs"], seconds)
    for error, count in collections.Counter(found["errors"]).items():
        print(f"- {error}: {count}")
    sorting = (HERE / "rivals" / "nnsmith_causes.py", f"nnsmith{seed}")
    print(timed(rival.python, *sorting, worst_status=0, cwd=folder, env=environ).out)


def _heading(tool: str, seed: int, graphs: int, cpu: float) -> None:
    print(f"\n{tool}, seed {seed}: {graphs} graphs in {cpu:.0f} s of CPU time, or {60 * graphs / cpu:.0f} a minute\n")


def main(folder: str, seconds: str = "120") -> None:
    for seed in SEEDS:
        theirs(Path(folder).resolve(), seed, ours(Path(folder).resolve(), seed, seconds))
        sys.stdout.flush()


if __name__ == "__main__":
    main(*sys.argv[1:]) if len(sys.argv) in (2, 3) else sys.exit(__doc__)
