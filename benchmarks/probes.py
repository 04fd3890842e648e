"""What the default probes cost `harness check` in ONNX Runtime: python benchmarks/probes.py [FLAGS]

Both sides ignore stored results. Memory is the peak of the largest process, and a ratio counts only if all cells pass.
"""

import sys
import tempfile
from pathlib import Path

from timing import ratios, timed

EXAMPLES = Path(__file__).parent.parent / "examples"
MODELS = {"ResNet-18": ("resnet.py", "timm"), "MiniLM": ("minilm.py", "transformers")}


def main() -> None:
    print("| model | with probes / without, clock | CPU | peak memory |\n|---|---|---|---|")
    for name, (file, package) in MODELS.items():
        with tempfile.TemporaryDirectory() as out:
            flags = ["--torch", "latest", "--runtime", "ort", "--with", package, "--no-cache", "--out", out]
            check = [sys.executable, "-m", "harness", "check", EXAMPLES / file, *flags, *sys.argv[1:]]
            _, without, probed = (timed(*check, *more, worst_status=0) for more in (["--probes=0"], ["--probes=0"], []))
        print(f"| {name} | {ratios(probed, without)} | {probed.peak >> 20} MB / {without.peak >> 20} MB |", flush=True)


if __name__ == "__main__":
    main()
