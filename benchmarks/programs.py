"""`export --script` against `export` of the same module: python benchmarks/programs.py

It downloads ResNet-18 and MiniLM. Each command runs once, after one run that builds the environment.
"""

import sys
import tempfile
from pathlib import Path

from timing import ratios, timed

EXAMPLES = Path(__file__).parent.parent / "examples"
SCRIPT = """\
import sys
import torch
sys.path.insert(0, {folder!r})
from {name} import {function}

model, *examples = {function}()
with torch.no_grad():
    for example in examples:
        result = model.eval()(example) if torch.is_tensor(example) else model.eval()(**example)
        print(result[0].argmax(-1).tolist())
"""

print("| model | `export --script` / `export`, on the clock | in CPU time |\n|---|---|---|")
for name, function, package in (("resnet", "resnet18", "timm"), ("minilm", "minilm", "transformers")):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "infer.py").write_text(SCRIPT.format(folder=str(EXAMPLES), name=name, function=function))
        harness, flags = (sys.executable, "-m", "harness"), ("--torch", "latest", "--with", package)
        timed(*harness, "record", "infer.py", "--out", "calls", *flags, worst_status=0, cwd=folder)
        export = (*harness, "export", *flags, "--no-cache")
        of_script = timed(*export, "--script", "infer.py", "--out", "files", worst_status=0, cwd=folder)
        of_function = timed(*export, EXAMPLES / f"{name}.py", "--out", "model.onnx", worst_status=0, cwd=folder)
        print(f"| {name} | {ratios(of_script, of_function)} |")
