"""`export --precision` against the converters' defaults: python benchmarks/precision.py [NAME ...]

It downloads MiniLM and distilgpt2. The defaults' file is judged by the same rule. The search's cost is what
`--precision` adds to `export`, in units of that one check. For the script, half of `export` stands for a check.
"""

import os
import re
import shutil
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

from timing import timed

from harness.environments.build import ensure
from harness.environments.environment import worker_environ
from harness.environments.specs import named_spec

HERE = Path(__file__).parent
SMALL, SENTENCES = HERE.parent / "tests" / "precision" / "shrinkable.py", HERE / "sentences.py"
HARNESS = (sys.executable, "-m", "harness")
SCRIPT = """\
from transformers import AutoModelForCausalLM, AutoTokenizer

tokenizer = AutoTokenizer.from_pretrained("distilbert/distilgpt2")
model = AutoModelForCausalLM.from_pretrained("distilbert/distilgpt2")
tokens = model.generate(**tokenizer("The best thing about winter is", return_tensors="pt"), max_new_tokens=4)
print(tokenizer.decode(tokens[0]))
"""
DEFAULTS = """\
import sys
import numpy as np, onnx
from onnxruntime import quantization
from onnxruntime.transformers.float16 import convert_float_to_float16

class Images(quantization.CalibrationDataReader):
    images = iter(np.random.default_rng(0).random((6, 1, 3, 64, 64), np.float32))

    def get_next(self):
        return next(({"images": image} for image in self.images), None)

method, path = sys.argv[1:]
if method == "float16":
    onnx.save(convert_float_to_float16(onnx.load(path), keep_io_types=True), path)
elif method == "dynamic":
    quantization.quantize_dynamic(path, path)
else:
    quantization.quantize_static(path, path, Images())
"""


class Shown(NamedTuple):
    target: str  # a model function, or empty for the script
    method: str
    flags: tuple[str, ...]


SHOWN = {
    "minilm": Shown(
        f"{SENTENCES}:minilm_of_any_length",
        "dynamic",
        ("--with=transformers", f"--inputs={SENTENCES}:sentences", "--min-cosine=0.99"),
    ),
    "distilgpt2": Shown("", "float16", ("--with=transformers", "--runtime=ort:webgpu", "--probes=0", "--steps=0")),
    "boxes": Shown(f"{SMALL}:boxes_beside_scores", "static", (f"--inputs={SMALL}:images", "--min-snr=30")),
    "attention": Shown(f"{SMALL}:attention", "float16", ("--bound=x=-5..5",)),
}


def measure(name: str, shown: Shown, folder: Path) -> None:
    options = {"cwd": folder, "env": {**os.environ, "SENTENCES": "200"}}
    flags, precision = ("--torch=latest", *shown.flags), "float16" if shown.method == "float16" else "int8"
    (folder / "infer.py").write_text(SCRIPT)

    def file(of: str) -> Path:
        return folder / of / "model.onnx"

    def exported(to: str, *more: str):
        given = (shown.target, f"--out={file(to)}") if shown.target else ("--script=infer.py", f"--out={to}")
        return timed(
            *HARNESS, "export", *given, *flags, "--exporter=dynamo", "--no-cache", *more, worst_status=0, **options
        )

    wide, ours = exported("wide"), exported("ours", f"--precision={precision}")
    print(ours.out, file=sys.stderr)
    shutil.copytree(folder / "wide", folder / "defaults")
    converter = ensure(named_spec("converter")[0]).python
    timed(converter, "-c", DEFAULTS, shown.method, file("defaults"), worst_status=0, env=worker_environ(own=False))
    if shown.target:
        judging = ("check", shown.target, f"--onnx={file('defaults')}", "--no-workarounds", *flags)
    else:  # only the script's own calls are replayed, which is less than a check
        timed(*HARNESS, "record", "infer.py", "--out=calls", *flags[:2], worst_status=0, **options)
        judging = ("compare", "calls/model_with_past", file("defaults"), "--runtime=ort:webgpu")
    check = timed(*HARNESS, *judging, "--no-cache", **options)
    print(check.out, file=sys.stderr)
    verdict = re.findall(r'"status": ?"(\w+)"', (folder / "reports/latest/results.json").read_text())
    kept = re.findall(r"with (.*?) kept in float32", ours.out)[0]
    sizes = [f"{file(one).stat().st_size / file('wide').stat().st_size:.0%}" for one in ("ours", "defaults")]
    cost = (ours.cpu - wide.cpu) / (check.cpu if shown.target else wide.cpu / 2)
    print(
        f"| {name} | {precision} | {kept} | {sizes[0]} | {', '.join(sorted(set(verdict)))} | {sizes[1]} | {cost:.1f} |",
        flush=True,
    )


print(
    "| model | precision | in float32 | size | the defaults' file | its size | the search, in checks |\n"
    + "|---" * 7
    + "|"
)
for name in sys.argv[1:] or SHOWN:
    with tempfile.TemporaryDirectory() as temporary:
        measure(name, SHOWN[name], Path(temporary))
