"""How the report scales: building it, its size, and how soon Chromium shows and filters it.

python benchmarks/report.py [--cells 200000] [--keep DIR]

The results are invented, with the variety of real ones: 20 releases, faults that come and go,
error lines and wrong values that differ from case to case. They are measured at a quarter of the
size and in full, so that the ratio shows whether cost grows in proportion.
"""

import argparse
import random
import shutil
import tempfile
import time
import tracemalloc
from collections.abc import Iterator
from itertools import count, islice, product
from pathlib import Path

from playwright.sync_api import sync_playwright

from harness.environments.matrix import matrix
from harness.report.page import write_page
from harness.results.merge import merge
from harness.results.records import CaseRecord, Cell, Difference, EnvironmentRecord, Known, Results
from harness.results.vocabulary import ExportType, Mode, Stage, Status

RELEASES = matrix().versions
EXPORTERS = {"torchscript": RELEASES, "dynamo_export": RELEASES[4:11], "dynamo": RELEASES[8:]}
FAMILIES = ["pooling", "norm", "conv", "embedding", "scatter", "resize", "reduce", "attention", "rnn", "pad"]
OPERATORS = ["Add", "Mul", "Conv", "Reshape", "Gather", "Loop", "Slice", "Cast", "Where", "MaxPool", "Pad", "Shape"]
FAULTS = {
    Status.MISMATCH: (Stage.COMPARE, "wrong values", "{number} of 960 values are wrong in output 1"),
    Status.EXPORT_ERROR: (Stage.EXPORT, "Exporting the operator 'aten::{name}' is not supported", "at line {number}"),
    Status.UNSUPPORTED: (Stage.LOAD, "no converter for {operator}", "in node /{name}/{operator}_{number}"),
    Status.RUNTIME_ERROR: (Stage.RUN, "{operator} got an input of the wrong rank", "in node /{name}/{number}"),
}
ACTIONS = {
    "switch": "document.getElementById('switch-runtime-tvm').click()",
    "all settings": "location.hash = 'exporter=all&type=all&runtime=all&show=changing'",
    "search": "location.hash = 'q=MaxPool'",
    "pasted error": "location.hash = 'q=Traceback: tvm.error.OpNotImplemented: no converter for Loop, giving up'",
    "finding": "document.querySelector('.sentence').click()",
    "open a cell": "document.querySelector('#matrix td > button').click()",
}
PAINTED = "await new Promise((done) => setTimeout(() => requestAnimationFrame(() => setTimeout(done))))"


def invented_results(size: int) -> Results:
    cells = list(islice((cell for number in count() for cell in _case_cells(number)), size))
    packages = {f"package-{number}": f"1.{number}.0" for number in range(30)}
    environments = {
        release: EnvironmentRecord(
            python="3.11.7",
            platform="linux-x86_64",
            packages={"torch": release, **packages},
            torch=release,
            exporters=tuple(name for name, releases in EXPORTERS.items() if release in releases),
        )
        for release in RELEASES
    }
    cases = {
        cell.case_key: CaseRecord(source=f"def {cell.case}():\n" + "    x = f(x)\n" * 8, line=1, catalogue="builtin")
        for cell in cells
    }
    return Results(environments=environments, cases=cases, cells=cells)


def _case_cells(number: int) -> Iterator[Cell]:
    rng = random.Random(number)
    family = FAMILIES[number // 3 % len(FAMILIES)]
    name = f"{family}_{number // 3}"
    for (exporter, releases), runtime in product(EXPORTERS.items(), ("ort", "tvm")):
        fault = rng.choice(list(FAULTS))
        first = rng.choice([0, rng.randrange(len(releases))])
        broken = releases[first : first + rng.randint(1, 20)] if rng.random() < 0.3 else []
        stage, cause, particular = FAULTS[fault]
        words = {"name": name, "operator": rng.choice(OPERATORS)}
        for index, release in enumerate(releases):
            if index % 4 == 0:
                operators = {operator: rng.randint(1, 9) for operator in rng.sample(OPERATORS, 5)}
                difference = _difference(rng)
                detail = f"{cause} {particular}".format(number=rng.randrange(960), **words)
            for export_type in [ExportType.ONNX] if exporter == "dynamo_export" else ExportType:
                wants_aten = export_type is ExportType.ONNX_ATEN
                has_aten = wants_aten and exporter == "torchscript" and release != "1.12.0"
                fails = release in broken and not has_aten
                refusal = "ATen is not a registered function/op" if has_aten else ""
                yield Cell(
                    file=f"cases/{family}.py",
                    case=f"{name}[size={number % 3}]",
                    torch=release,
                    variant=None,
                    exporter=exporter,
                    export_type=export_type,
                    runtime=runtime,
                    opset_requested=None,
                    opset=17,
                    status=fault if fails else Status.UNSUPPORTED if has_aten else Status.PASS,
                    stage=stage if fails else Stage.LOAD if has_aten else None,
                    detail=detail if fails else refusal,
                    cause=cause.format(**words) if fails else refusal,
                    mode=Mode.IGNORED if wants_aten and not has_aten else Mode.HONOURED,
                    aten_ops=(name,) if has_aten else (),
                    cached=False,
                    environments=(release,),
                    operators={f"aten::{name}": 1} if has_aten else operators,
                    call=f"torch.onnx.export(model, args, path, operator_export_type={export_type})  # {exporter}",
                    difference=difference if fails and fault is Status.MISMATCH else None,
                    known=Known(f"{name} is known to fail in {runtime}") if fails else None,
                )


def _difference(rng: random.Random) -> Difference:
    expected, actual = (tuple(f"{rng.gauss(0, 1):.7g}" for _ in range(8)) for _ in range(2))
    return Difference(
        example=1,
        output=1,
        shape=(2, 15, 32),
        dtype="float32",
        wrong=rng.randrange(1, 960),
        index=(0, 0, 3),
        expected=expected[3],
        actual=actual[3],
        tolerance="1e-05",
        window_start=0,
        expected_window=expected,
        actual_window=actual,
        picture=tuple("".join(rng.choices("0000059", k=32)) for _ in range(16)),
    )


def measure(size: int, folder: Path) -> dict[str, float]:
    results = invented_results(size)
    start = time.perf_counter()
    results = merge([results])
    merged = time.perf_counter()
    path = write_page(results, folder)
    figures = {"merge (s)": merged - start, "build (s)": time.perf_counter() - merged}
    tracemalloc.start()
    write_page(results, folder)
    figures |= {"build, peak (MB)": tracemalloc.get_traced_memory()[1] / 1e6, "file (MB)": path.stat().st_size / 1e6}
    tracemalloc.stop()
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1440, "height": 900})
        page.goto(path.resolve().as_uri())
        page.wait_for_selector("main:not([aria-busy])")
        figures["first view (s)"] = page.evaluate(f"async () => {{ {PAINTED}; return performance.now() }}") / 1000
        for name, action in ACTIONS.items():
            timed = f"const start = performance.now(); {action}; {PAINTED}; return performance.now() - start"
            figures[f"{name} (s)"] = page.evaluate(f"async () => {{ {timed} }}") / 1000
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--cells", type=int, default=200_000)
    parser.add_argument("--keep", type=Path, metavar="DIR", help="leave the full-size page here")
    arguments = parser.parse_args()
    sizes = arguments.cells // 4, arguments.cells
    with tempfile.TemporaryDirectory() as scratch:
        small, large = (measure(size, arguments.keep or Path(scratch)) for size in sizes)
    print(f"{'cells':<18}{sizes[0]:>10,}{sizes[1]:>10,}{'ratio':>8}")
    for name in large:
        print(f"{name:<18}{small[name]:>10.2f}{large[name]:>10.2f}{large[name] / small[name]:>8.1f}")


if __name__ == "__main__":
    main()
