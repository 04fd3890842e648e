"""`harness run` against a plain pytest-xdist harness, and `harness check` against Polygraphy, side by side.

python benchmarks/speed.py [run] [check] [scale]

The cells are the founding families on the newest torch: both exporters, four export types, ORT and TVM.
Everything has 2 workers, built environments and compiled bytecode. `scale` takes ten times as long as `run`.
"""

import json
import os
import re
import shutil
import statistics
import sys
import tempfile
from pathlib import Path
from typing import Any

from msgspec.structs import replace
from timing import Cost, ratios, timed

from harness.environments.build import ensure
from harness.environments.environment import worker_environ
from harness.environments.matrix import matrix
from harness.environments.specs import constant_spec, torch_spec
from harness.home import home
from harness.models.catalogue import builtin_folder
from harness.results.storage import PLAIN, load

HERE = Path(__file__).resolve().parent
FAMILIES = ("adaptive_pool", "embedding_bag", "group_norm", "max_pool")
CHECKS = 3


class Bench:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        pins = [pin for name in ("ort", "tvm") for pin in constant_spec(name).pins.split()]
        runtimes = [pin for pin in pins if pin.startswith(("onnxruntime==", "apache-tvm=="))]
        spec = torch_spec(matrix().versions[-1])
        rival = ensure(replace(spec, added=(*runtimes, "polygraphy", "pytest-xdist"), locked=False))
        self._python = rival.python
        self._environ = {
            **worker_environ(own=False),
            "FAMILIES": ",".join(FAMILIES),
            "PYTHONPATH": os.pathsep.join(map(str, (HERE, HERE.parent))),
            "PYTHONPYCACHEPREFIX": str(rival.bytecode),
        }

    def rival(self, *arguments: str | Path, worst_status: int = 0) -> Cost:
        return timed(self._python, *arguments, worst_status=worst_status, cwd=self.folder, env=self._environ)

    def plain(self, *flags: str) -> Cost:
        quiet = ("-q", "--tb=no", "-c", os.devnull, "--noconftest", "-p", "no:cacheprovider", "-W", "ignore")
        return self.rival("-m", "pytest", HERE / "rivals" / "plain.py", "-n", "2", *quiet, *flags, worst_status=1)

    def ours(self, store: str, *arguments: str | Path) -> tuple[Cost, dict[str, Any]]:
        own, meter = self.folder / store, self.folder / "meter.json"
        if not own.exists():
            own.mkdir()
            (own / "environments").symlink_to(home() / "environments", target_is_directory=True)
        compiled = {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": str(self.folder / "bytecode")}
        environ = {**os.environ, **compiled, "HARNESS_HOME": str(own), "METER": str(meter)}
        command = (sys.executable, HERE / "metered.py", *arguments, "--torch", "latest", "-j", "2", "--out", "out")
        cost = timed(*command, worst_status=0, cwd=self.folder, env=environ)
        return cost, {**json.loads(meter.read_text()), "cells": len(load(self.folder / "out" / PLAIN).cells)}

    def run(self, catalogue: str, *patterns: str) -> tuple[Cost, dict[str, Any]]:
        return self.ours(f"{catalogue}-store", "run", *patterns, "--cases", catalogue, "--opset", "default")

    def copy_catalogue(self, name: str, copies: int = 1) -> None:
        """Each copy draws other data, so that the store cannot answer one copy's runs from another's."""
        (self.folder / name).mkdir()
        for shared in ("__init__.py", "_data.py", "_all.toml", "_issues.toml"):
            shutil.copy(builtin_folder() / shared, self.folder / name)
        for family in FAMILIES:
            source = builtin_folder() / f"{family}.py"
            for copy in range(copies):
                target = self.folder / name / f"{family}{copy or ''}.py"
                other_data = f"\n_randn = randn\nrandn = lambda *shape: _randn(*shape) * {1 + copy / 64}\n"
                target.write_text(source.read_text() + other_data * bool(copy))
                shutil.copy(source.with_suffix(".toml"), target.with_suffix(".toml"))


def compare_runs(bench: Bench) -> tuple[Cost, dict[str, Any]]:
    bench.copy_catalogue("warm")
    bench.run("warm", "group_norm_dynamic")
    bench.plain("-k", "group_norm_dynamic")
    bench.copy_catalogue("once")
    plain, (empty, meter), (unchanged, idle) = bench.plain(), bench.run("once"), bench.run("once")
    tests = sum(map(int, re.findall(r"(\d+) (?:passed|failed)", plain.out.splitlines()[-1])))
    if tests * 2 != meter["cells"] or idle["jobs"]:
        sys.exit(f"the plain harness ran {tests} tests for {meter['cells']} cells, and a rerun did {idle['jobs']}")
    print(f"| plain harness / empty store, {meter['cells']} cells | {ratios(plain, empty)} |")
    print(f"| plain harness / nothing changed | {ratios(plain, unchanged)} |")
    print(f"| the controller's share, empty store | | {meter['cpu'] / empty.cpu:.1%} |")
    edited = bench.folder / "once" / "group_norm.py"
    edited.write_text(edited.read_text().replace("eps=0.1", "eps=0.2"))
    print(f"| jobs with an empty store | {_jobs(meter)} | |")
    print(f"| jobs after one case is edited | {_jobs(bench.run('once')[1])} | |", flush=True)
    return empty, meter


def _jobs(meter: dict[str, Any]) -> str:
    exports = {name.split()[1]: count for name, count in meter["jobs"].items() if "exporting.export " in name}
    runs = meter["jobs"]["harness.workers.onnx.running.run"]
    return f"{sum(exports.values())} exports (of {', '.join(sorted(exports))}), {runs} runs"


def compare_checks(bench: Bench) -> None:
    loading = ("--load-inputs", "inputs.json", "--load-outputs", "eager.json", "--atol", "1e-4", "--rtol", "1e-4")
    polygraphy = ("-c", "import sys; from polygraphy.tools._main import main; sys.exit(main())", "run", "model.onnx")
    for exporter in ("dynamo", "torchscript"):
        theirs, ours = [], []
        for attempt in range(1 + CHECKS):  # the first compiles bytecode
            script = bench.rival(HERE / "rivals" / "for_polygraphy.py", exporter)
            comparator = bench.rival(*polygraphy, "--onnxrt", *loading)
            theirs.append(Cost(script.clock + comparator.clock, script.cpu + comparator.cpu))
            flags = ("--exporter", exporter, "--runtime", "ort", "--probes", "0")
            ours.append(bench.ours(f"{exporter}{attempt}", "check", f"{HERE / 'resnets.py'}:sound", *flags)[0])
        medians = [statistics.median_low(costs[1:]) for costs in (theirs, ours)]
        print(f"| script and Polygraphy / check, {exporter} | {ratios(*medians)} |", flush=True)
    theirs, ours = [], []
    for attempt in range(CHECKS):
        script, comparator = (
            bench.rival(HERE / "rivals" / "for_polygraphy.py"),
            bench.rival(*polygraphy, "--onnxrt", *loading),
        )
        theirs.append(Cost(script.clock + comparator.clock, script.cpu + comparator.cpu))
        flags = ("--onnx", "model.onnx", "--probes", "0", "--runtime", "ort")
        ours.append(bench.ours(f"file{attempt}", "check", f"{HERE / 'resnets.py'}:sound", *flags)[0])
    print(f"| eager's outputs and Polygraphy / check --onnx | {ratios(*map(statistics.median_low, (theirs, ours)))} |")


def compare_sizes(bench: Bench, once: Cost, meter: dict[str, Any]) -> None:
    bench.copy_catalogue("tenfold", 10)
    tenfold, grown = bench.run("tenfold")
    print(f"| {grown['cells']} cells / {meter['cells']} cells | {ratios(tenfold, once)} |")
    print(f"| the controller's peak at those sizes | {grown['peak'] / 1e6:.0f} MB and {meter['peak'] / 1e6:.0f} MB | |")


def main() -> None:
    parts = set(sys.argv[1:]) or {"run", "check", "scale"}
    if parts - {"run", "check", "scale"}:
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(Path(folder))
        print("| comparison | clock | CPU |\n|---|---|---|")
        if "check" in parts:
            compare_checks(bench)
        if parts & {"run", "scale"}:
            once = compare_runs(bench)
        if "scale" in parts:
            compare_sizes(bench, *once)


if __name__ == "__main__":
    main()
