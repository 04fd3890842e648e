"""A default `harness export` of pretrained models, over a plain script that exports and compares once.

python benchmarks/export.py [minilm] [distilbert] [resnet50]

Both sides have the newest torch, built environments, downloaded weights and compiled bytecode.
"""

import os
import sys
import tempfile
from pathlib import Path

from msgspec.structs import replace
from timing import ratios, timed

from harness.environments.build import ensure
from harness.environments.environment import worker_environ
from harness.environments.matrix import matrix
from harness.environments.specs import constant_spec, torch_spec

HERE = Path(__file__).resolve().parent
MODELS = ("minilm", "distilbert", "resnet50")


def main() -> None:
    if set(sys.argv[1:]) - set(MODELS):
        sys.exit(__doc__)
    runtime = next(pin for pin in constant_spec("ort").pins.split() if pin.startswith("onnxruntime=="))
    rival = ensure(
        replace(torch_spec(matrix().versions[-1]), added=(runtime, "polygraphy", "transformers"), locked=False)
    )
    # The script may use every core, as it would for a user.
    environ = {name: value for name, value in worker_environ(own=False).items() if "THREAD" not in name}
    environ |= {"PYTHONPATH": str(HERE), "PYTHONPYCACHEPREFIX": str(rival.bytecode)}
    with tempfile.TemporaryDirectory() as folder:
        compiled = {**os.environ, "PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": f"{folder}/bytecode"}
        print("| harness / script | clock | CPU |\n|---|---|---|")
        for name in sys.argv[1:] or MODELS:
            script = (rival.python, HERE / "rivals" / "export_once.py", name)
            plain = min(timed(*script, worst_status=0, cwd=folder, env=environ) for _ in range(2))
            words = ("export", f"{HERE / 'pretrained.py'}:{name}", "--with", "transformers", "--out", "ours.onnx")
            ours = timed(sys.executable, "-m", "harness", *words, worst_status=0, cwd=folder, env=compiled)
            print(f"| {name} | {ratios(ours, plain)} |", flush=True)


if __name__ == "__main__":
    main()
