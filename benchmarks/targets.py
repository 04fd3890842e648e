"""What each target takes to set up, and what a default `check` costs in it: python benchmarks/targets.py [setup] [cost]

It downloads ResNet-18 and MiniLM.
"""

import os
import sys
import tempfile
from pathlib import Path

from timing import timed

EXAMPLES = Path(__file__).parent.parent / "examples"
TARGETS = ("ort-web", "ort:webgpu", "ort-arm64", "ort-avx2")
HARNESS = (sys.executable, "-m", "harness")


def set_up() -> None:
    print("| runtime | set-up from nothing | on disk |\n|---|---|---|")
    for runtime in TARGETS:
        with tempfile.TemporaryDirectory() as home:
            environ = {**os.environ, "HARNESS_HOME": home, "UV_NO_CACHE": "1"}
            cost = timed(*HARNESS, "env", "create", runtime, worst_status=0, env=environ)
            files = [path for path in Path(home, "environments").rglob("*") if path.is_file() and not path.is_symlink()]
            print(f"| `{runtime}` | {cost.clock:.0f} s | {sum(path.stat().st_size for path in files) / 1e9:.1f} GB |")


def cost() -> None:
    print("| model | runtime | on the clock | beside `ort` | in CPU time |\n|---|---|---|---|---|")
    timed(*HARNESS, "env", "create", *TARGETS, worst_status=0)
    for name, package in (("resnet", "timm"), ("minilm", "transformers")):
        with tempfile.TemporaryDirectory() as folder:
            check = (*HARNESS, "check", EXAMPLES / f"{name}.py", "--torch", "latest", "--with", package, "--no-cache")
            timed(*check, "--runtime", "ort", "--probes", "0", worst_status=0, cwd=folder)  # to compile bytecode
            costs = {
                runtime: timed(*check, "--runtime", runtime, worst_status=0, cwd=folder)
                for runtime in ("ort", *TARGETS)
            }
        for runtime, its in costs.items():
            clock, cpu = its.clock / costs["ort"].clock, its.cpu / costs["ort"].cpu
            print(f"| {name} | `{runtime}` | {its.clock:.0f} s | {clock:.1f} | {cpu:.1f} |")


for part, run in (("setup", set_up), ("cost", cost)):
    if part in (sys.argv[1:] or [part]):
        run()
