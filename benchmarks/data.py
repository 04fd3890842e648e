"""`--inputs` against a plain loop, and `compare` against Polygraphy: python benchmarks/data.py [inputs] [compare]

It downloads MiniLM. Each side has first run once, which compiles bytecode.
"""

import json
import os
import statistics
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from msgspec.structs import replace
from timing import Cost, ratios, timed

from harness.environments.build import ensure
from harness.environments.environment import worker_environ
from harness.environments.matrix import matrix
from harness.environments.specs import constant_spec, torch_spec

HERE = Path(__file__).parent
DOWNLOAD = """
from huggingface_hub import hf_hub_download
print(hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model_quantized.onnx"))
"""
POLYGRAPHY = ("-c", "import sys; from polygraphy.tools._main import main; sys.exit(main())", "run", "--onnxrt")
EXPORT = """
import onnxruntime, resnets, torch
model, example = resnets.sound()
torch.onnx.export(model.eval(), (example,), "a.onnx", external_data=False, optimize=False)
options = onnxruntime.SessionOptions()
options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
options.optimized_model_filepath = "b.onnx"
onnxruntime.InferenceSession("a.onnx", options)
"""


class Bench:
    def __init__(self, folder: Path) -> None:
        runtime = next(pin for pin in constant_spec("ort").pins.split() if pin.startswith("onnxruntime=="))
        spec = replace(torch_spec(matrix().versions[-1]), added=(runtime, "polygraphy", "transformers"), locked=False)
        self._folder, self._rival = folder, ensure(spec)

    def rival(self, *arguments: str | Path, **more: str) -> Cost:
        environ = {
            **worker_environ(own=False),
            "PYTHONPATH": str(HERE),
            "PYTHONPYCACHEPREFIX": str(self._rival.bytecode),
        }
        return timed(self._rival.python, *arguments, worst_status=0, cwd=self._folder, env={**environ, **more})

    def ours(self, *arguments: str | Path, **more: str) -> Cost:
        environ = {**os.environ, "METER": str(self._folder / "meter.json"), **more}
        command = (sys.executable, HERE / "metered.py", *arguments, "--no-cache")
        return timed(*command, worst_status=0, cwd=self._folder, env=environ)

    @property
    def controller_peak(self) -> int:
        return int(json.loads((self._folder / "meter.json").read_text())["peak"])


def median(run: Callable[[], Cost]) -> Cost:
    return statistics.median_low([run() for _ in range(4)][1:])


def real_inputs(bench: Bench) -> None:
    file, source = bench.rival("-c", DOWNLOAD).out.strip(), HERE / "sentences.py"
    check = ("check", f"{source}:minilm", "--onnx", file, "--torch", "latest", "--with", "transformers")
    gate = (*check, "--inputs", f"{source}:sentences", "--min-cosine", "0.5")
    bench.rival(source, file, SENTENCES="10")
    bench.ours(*gate, SENTENCES="10")
    loop, once = bench.rival(source, file, SENTENCES="1000"), bench.ours(*gate, SENTENCES="1000")
    print(f"| 1,000 sentences / a plain loop | {ratios(once, loop)} |", flush=True)
    before = bench.controller_peak
    tenfold = bench.ours(*gate, SENTENCES="10000")
    print(f"| 10,000 sentences / 1,000 | {ratios(tenfold, once)} |")
    print(f"| the controller's peak then | {bench.controller_peak >> 20} MB / {before >> 20} MB | |")
    print(f"| the largest worker's | {tenfold.peak >> 20} MB / {once.peak >> 20} MB | |", flush=True)


def two_files(bench: Bench) -> None:
    def polygraphy() -> Cost:
        first = bench.rival(*POLYGRAPHY, "a.onnx", "--save-inputs", "in.json", "--save-outputs", "out.json")
        loading = ("--load-inputs", "in.json", "--load-outputs", "out.json", "--atol", "1e-4", "--rtol", "1e-4")
        second = bench.rival(*POLYGRAPHY, "b.onnx", *loading)
        return Cost(first.clock + second.clock, first.cpu + second.cpu)

    bench.rival("-c", EXPORT)
    ours = median(lambda: bench.ours("compare", "a.onnx", "b.onnx"))
    print(f"| compare of two ResNet-18 files / Polygraphy | {ratios(ours, median(polygraphy))} |", flush=True)


def main() -> None:
    print("| harness / rival | clock | CPU |\n|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(Path(folder))
        for name, part in (("inputs", real_inputs), ("compare", two_files)):
            if name in (sys.argv[1:] or [name]):
                part(bench)


if __name__ == "__main__":
    main()
